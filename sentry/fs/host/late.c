/*
 * Requests that the gofer has set aside. The call that made one waits for the reply, and is given that when it comes to
 * make the same request again. Other calls wait with it rather than ask too, since each would take a thread of the
 * gofer's.
 */
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/host/cache.h"
#include "sentry/task/task.h"

/* A call blocks instead once it has had this many replies that a change had overtaken. */
#define OVERTAKEN_MAX 3
/* The longest request that may be late has a name and an attribute's name. */
#define KEY_BYTES_MAX KIB

/* A request without its slot, for which the node stands. */
struct key {
    struct host_node *node;
    size_t size;
    uint8_t bytes[KEY_BYTES_MAX];
};

struct late_request {
    struct list in_cache;
    struct attempt_gain gain;
    const struct attempt *owner; /* NULL once its call has ended */
    struct gofer_pending pending;
    int64_t asked_at;
    struct key key; /* a reference on its node */
};

static bool has_come(const struct late_request *late)
{
    return !list_is_linked(&late->pending.in_client);
}

static void free_request(struct late_request *late)
{
    struct host_cache *cache = late->key.node->tree->cache;

    list_remove(&late->in_cache);
    gofer_pending_destroy(&late->pending);
    host_node_put(late->key.node);
    mem_free(late);
    if (list_is_empty(&cache->late_requests))
        loop_unwatch(cache->kernel->loop, &cache->late_watch);
}

static void free_unwanted(struct host_cache *cache)
{
    list_for_each_safe(late, &cache->late_requests, struct late_request, in_cache) {
        if (!late->owner && has_come(late))
            free_request(late);
    }
}

void host_late_cancel(struct host_tree *tree)
{
    list_for_each_safe(late, &tree->cache->late_requests, struct late_request, in_cache) {
        if (late->key.node->tree == tree && !late->owner)
            free_request(late);
    }
}

static void release(struct attempt_gain *gain)
{
    struct late_request *late = container_of(gain, struct late_request, gain);

    late->owner = NULL;
    free_unwanted(late->key.node->tree->cache);
}

static void take_replies(struct loop_watch *watch, uint32_t events)
{
    struct host_cache *cache = container_of(watch, struct host_cache, late_watch);

    if (!gofer_poll(&cache->gofer))
        loop_unwatch(cache->kernel->loop, watch);
    free_unwanted(cache);
}

static bool is_awaited(const struct gofer_client *gofer, uint32_t ticket)
{
    list_for_each(pending, &gofer->late, struct gofer_pending, in_client) {
        if (pending->ticket == ticket)
            return true;
    }
    return false;
}

static int wait_for_reply(struct task *task, void *subject)
{
    const struct awaited_reply *reply = subject;

    while (is_awaited(reply->gofer, reply->ticket)) {
        if (task_wait_as(task, WAIT_KILLABLE, &reply->gofer->late_queue, POLLIN, NO_DEADLINE) < 0)
            return -EINTR;
    }
    return 0;
}

/* Another call's request may be freed meanwhile, so this keeps only its ticket. */
static int defer(struct attempt *attempt, const struct late_request *late, struct attempt_gain *gain)
{
    attempt->reply = (struct awaited_reply){ &late->key.node->tree->cache->gofer, late->pending.ticket };
    return attempt_defer(attempt, gain, wait_for_reply, &attempt->reply);
}

static void make_key(struct key *key, struct host_node *node, struct wire_reader request)
{
    size_t slot_at = sizeof(uint32_t) * (read_u32(&request) == FILE_LIST ? 2 : 1);

    INVARIANT(request.size <= KEY_BYTES_MAX && slot_at + sizeof(uint32_t) <= request.size);
    key->node = node;
    key->size = request.size;
    memcpy(key->bytes, request.data, request.size);
    memset(key->bytes + slot_at, 0, sizeof(uint32_t));
}

static bool is_same_key(const struct key *left, const struct key *right)
{
    return left->node == right->node && left->size == right->size && !memcmp(left->bytes, right->bytes, left->size);
}

static int give_reply(struct late_request *late, struct gofer_reply *reply)
{
    *reply = late->pending.reply;
    /* A reply with descriptors can be given only once. */
    if (late->pending.reply.fds.count)
        late->key.size = 0;
    late->pending.reply.fds.count = 0;
    return late->pending.result;
}

/* The call's own request, unless a change has overtaken it; or one whose reply is yet to come. */
static struct late_request *find_request(const struct attempt *attempt, const struct key *key, unsigned *overtaken)
{
    list_for_each(late, &key->node->tree->cache->late_requests, struct late_request, in_cache) {
        if (!is_same_key(&late->key, key))
            continue;
        if (!has_come(late) || (late->owner == attempt && host_tree_is_as_at(key->node->tree, late->asked_at)))
            return late;
        *overtaken += late->owner == attempt;
    }
    return NULL;
}

static int keep_request(struct attempt *attempt, const struct key *key, int64_t asked_at)
{
    struct host_cache *cache = key->node->tree->cache;
    struct late_request *late = NEW(struct late_request);

    cache->late_watch.ready = take_replies;
    if (!late || loop_watch(cache->kernel->loop, &cache->late_watch, cache->gofer.socket, EPOLLIN) < 0) {
        mem_free(late);
        return -ENOMEM;
    }
    *late = (struct late_request){ .gain.release = release, .owner = attempt, .asked_at = asked_at, .key = *key };
    host_node_get(key->node);
    list_append(&cache->late_requests, &late->in_cache);
    gofer_expect_late(&cache->gofer, &late->pending);
    attempt->began_at = attempt->began_at ?: asked_at;
    return defer(attempt, late, &late->gain);
}

static bool changes_something(struct wire_reader request)
{
    uint32_t operation = read_u32(&request);

    if (operation != FILE_OPEN)
        return operation >= FILE_CREATE;
    read_u32(&request);
    read_string(&request, NAME_MAX);
    return read_u32(&request) != O_RDONLY;
}

int host_call_or_defer(struct host_node *node, struct gofer_reply *reply)
{
    struct host_cache *cache = node->tree->cache;
    struct wire_reader request = gofer_written_request(&cache->gofer), start = request;
    unsigned overtaken = 0;
    struct key key;

    if (changes_something(request))
        attempt_commit(cache->kernel);
    struct attempt *attempt = attempt_allowing(cache->kernel, ATTEMPT_ASKS);
    if (!attempt || !file_request_may_be_late(read_u32(&start)))
        return gofer_call(&cache->gofer, reply);

    make_key(&key, node, request);
    struct late_request *late = find_request(attempt, &key, &overtaken);
    if (late) {
        gofer_drop_message(&cache->gofer);
        return has_come(late) ? give_reply(late, reply) : defer(attempt, late, NULL);
    }
    if (overtaken >= OVERTAKEN_MAX)
        return gofer_call(&cache->gofer, reply);
    int64_t asked_at = monotonic_now();
    int result = gofer_try(&cache->gofer, reply);
    return result == -FILE_ERROR_SET_ASIDE ? keep_request(attempt, &key, asked_at) : result;
}
