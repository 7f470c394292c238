/*
 * Requests that go ahead of a guest, so that the gofer works while the guest does. A reply lies unread until a caller
 * that can bear a change to the cache asks for it. It is dropped if the tree has changed meanwhile.
 */
#include "base/memory.h"
#include "sentry/fs/host/cache.h"

/* A tree that has just changed is likely to change again before a reply is read. */
#define QUIET_PERIOD (2 * NS_PER_MS)

struct errand {
    struct list in_cache;
    struct gofer_pending pending;
    enum errand_kind kind;
    int64_t asked_at;
    size_t count;
    struct host_node *nodes[FILE_BATCH_MAX]; /* references */
};

bool host_errands_pay(const struct host_tree *tree)
{
    return !tree->cache->gofer.late_count && monotonic_now() - tree->changed_at > QUIET_PERIOD;
}

/* The node whose slot names it. */
static struct host_node *holder_of(enum errand_kind kind, struct host_node *node)
{
    return kind == ERRAND_LIST ? node : node->parent;
}

static void write_request(struct gofer_client *gofer, const struct errand *errand)
{
    struct wire_writer *request = gofer_request(gofer, errand->kind == ERRAND_LIST ? FILE_LIST : FILE_OPEN_BATCH);

    write_u32(request, (uint32_t)errand->count);
    for (size_t i = 0; i < errand->count; i++) {
        struct host_node *node = errand->nodes[i];

        write_u32(request, (uint32_t)holder_of(errand->kind, node)->slot);
        if (errand->kind == ERRAND_LIST)
            write_u64(request, node->directory->cookie);
        else
            write_string(request, node->name);
    }
}

void host_errand_send(enum errand_kind kind, struct host_node **nodes, size_t count)
{
    struct errand *errand = count ? NEW(struct errand) : NULL;

    if (!errand)
        return;
    struct host_cache *cache = nodes[0]->tree->cache;
    for (size_t i = 0; kind == ERRAND_LIST && i < count; i++)
        host_listing_prepare(nodes[i]->directory);
    for (size_t i = 0; i < count; i++)
        host_node_bind_ahead(holder_of(kind, nodes[i]));
    /* Where few slots are free, one may have been taken for a later node. */
    for (size_t i = 0; i < count; i++) {
        if (holder_of(kind, nodes[i])->slot != NO_SLOT) {
            errand->nodes[errand->count++] = host_node_get(nodes[i]);
            nodes[i]->is_asked = true;
        }
    }
    errand->kind = kind;
    errand->asked_at = monotonic_now();
    write_request(&cache->gofer, errand);
    gofer_send(&cache->gofer, &errand->pending);
    list_append(&cache->errands[kind], &errand->in_cache);
}

static void let_go(struct errand *errand)
{
    while (errand->count > 0) {
        struct host_node *node = errand->nodes[--errand->count];
        node->is_asked = false;
        host_node_put(node);
    }
}

static void free_errand(struct errand *errand)
{
    list_remove(&errand->in_cache);
    let_go(errand);
    gofer_pending_destroy(&errand->pending);
    mem_free(errand);
}

static void take_file(struct errand *errand, struct host_node *node, size_t *next_fd)
{
    struct gofer_reply *reply = &errand->pending.reply;
    struct file_attributes attributes;

    if (read_u32(&reply->fields) != 0)
        return;
    read_fixed(&reply->fields, &attributes, sizeof attributes);
    int fd = reply->fields.failed ? -EIO : gofer_reply_take_fd(reply, (*next_fd)++);
    if (fd >= 0)
        host_node_offer_descriptor(node, fd, &attributes, errand->asked_at);
}

static void finish(struct errand *errand)
{
    struct wire_reader *fields = &errand->pending.reply.fields;
    bool counts =
        errand->pending.result == 0 && errand->count && host_tree_is_as_at(errand->nodes[0]->tree, errand->asked_at);
    size_t next_fd = 0;

    for (size_t i = 0; i < errand->count; i++) {
        struct host_node *node = errand->nodes[i];
        bool is_answered = counts && read_has_more(fields);

        if (is_answered && errand->kind == ERRAND_OPEN)
            take_file(errand, node, &next_fd);
        else if (is_answered)
            host_listing_take(node, fields, errand->asked_at);
        else if (errand->kind == ERRAND_LIST)
            node->directory->is_ahead = false;
    }
    free_errand(errand);
}

size_t host_errands_collect(struct host_cache *cache, enum errand_kind kind)
{
    size_t left = 0;

    list_for_each_safe(errand, &cache->errands[kind], struct errand, in_cache) {
        if (!left && gofer_collect(&cache->gofer, &errand->pending, false))
            finish(errand);
        else
            left++;
    }
    return left;
}

void host_errands_await(struct host_node *node, enum errand_kind kind)
{
    struct host_cache *cache = node->tree->cache;

    list_for_each_safe(errand, &cache->errands[kind], struct errand, in_cache) {
        if (node->is_asked && gofer_collect(&cache->gofer, &errand->pending, true))
            finish(errand);
    }
}

void host_errands_cancel(struct host_tree *tree)
{
    for (int kind = 0; kind < ERRAND_KIND_COUNT; kind++) {
        list_for_each(errand, &tree->cache->errands[kind], struct errand, in_cache) {
            if (errand->count && errand->nodes[0]->tree == tree)
                let_go(errand);
        }
    }
}

void host_errands_destroy(struct host_cache *cache)
{
    for (int kind = 0; kind < ERRAND_KIND_COUNT; kind++) {
        list_for_each_safe(errand, &cache->errands[kind], struct errand, in_cache)
            free_errand(errand);
    }
}
