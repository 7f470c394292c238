/* Takes the host's edits from the gofer. Each expires what the cache knew, and reaches the guest's inotify watches. */
#include <limits.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/host/cache.h"
#include "sentry/vfs/notify.h"

#define ENTRY_CHANGES (IN_CREATE | IN_DELETE | IN_MOVE)
/* A flood of edits on the host must not starve the guests. */
#define BATCHES_PER_ROUND 16
/* Tearing watches down costs the host some milliseconds, which a short run would notice. */
#define AGE_FOR_WATCHING NS_PER_SECOND

struct host_event {
    int watch;
    uint32_t mask, cookie;
    const char *name;
};

static uint32_t guest_cookie(struct host_cache *cache, uint32_t host_cookie)
{
    if (host_cookie && host_cookie != cache->host_cookie) {
        cache->host_cookie = host_cookie;
        cache->guest_cookie = notify_new_cookie(cache->kernel);
    }
    return host_cookie ? cache->guest_cookie : 0;
}

static void tell_guest(struct host_node *directory, const struct host_node *child, const struct host_event *event)
{
    struct host_tree *tree = directory->tree;
    struct inode *inode = child ? child->inode : NULL;

    if (!directory->inode || (tree->is_shadowed && tree->is_shadowed(directory->inode, event->name)))
        return;
    notify_inode(directory->inode, event->mask, event->name, guest_cookie(tree->cache, event->cookie));
    if (!inode || !inode->watches)
        return;
    if (!(event->mask & ENTRY_CHANGES)) {
        notify_inode(inode, event->mask, NULL, 0);
    } else if (event->mask & IN_MOVED_FROM) {
        notify_inode(inode, IN_MOVE_SELF, NULL, 0);
    } else if (event->mask & (IN_DELETE | IN_MOVED_TO)) {
        /* Its watches may hold the last reference. */
        AUTO_INODE struct inode *held = inode_get(inode);
        notify_inode(held, IN_ATTRIB, NULL, 0);
        notify_deleted(held);
    }
}

static void forget_watch(struct host_directory *directory)
{
    hash_remove(&directory->node->tree->cache->watches, &directory->in_watches);
    directory->watch = 0;
}

static void apply_event(struct host_node *directory, const struct host_event *event)
{
    directory->tree->changed_at = monotonic_now();
    if (event->mask & IN_IGNORED)
        forget_watch(directory->directory);
    if (directory->inode)
        inode_note_entry_change(directory->inode, event->name);
    if (!event->name[0]) {
        directory->checked_at = 0;
        return;
    }
    struct host_node *child = host_node_find(directory, event->name);
    if (child)
        child->checked_at = 0;
    if (child && child->echo_round == directory->tree->cache->event_round)
        return;
    if (event->mask & ENTRY_CHANGES) {
        directory->directory->listed_at = 0;
        directory->checked_at = 0;
    }
    tell_guest(directory, child, event);
}

static struct host_directory *next_with_watch(struct host_cache *cache, const struct host_directory *after, int watch)
{
    struct host_directory *directory = (struct host_directory *)after;

    do {
        directory = hash_next_match(&cache->watches, directory ? &directory->in_watches : NULL,
                                    hash_integer((uint32_t)watch), offsetof(struct host_directory, in_watches));
    } while (directory && directory->watch != watch);
    return directory;
}

/* Two mounts may show one host directory, and then share its watch. */
static void dispatch_event(struct host_cache *cache, const struct host_event *event)
{
    struct host_directory *directory = next_with_watch(cache, NULL, event->watch);

    if (event->mask & IN_Q_OVERFLOW)
        kernel_refresh_host_files(cache->kernel);
    if (directory)
        host_node_get(directory->node);
    while (directory) {
        struct host_directory *next = next_with_watch(cache, directory, event->watch);
        if (next)
            host_node_get(next->node);
        apply_event(directory->node, event);
        host_node_put(directory->node);
        directory = next;
    }
}

static int take_batch(struct host_cache *cache)
{
    AUTO_REPLY struct gofer_reply reply = { 0 };

    gofer_request(&cache->gofer, FILE_EVENTS);
    int result = gofer_call(&cache->gofer, &reply);
    if (result < 0)
        return result;
    /* Acting on an event may send notices, and their reply would overwrite the reply. */
    AUTO_FREE void *copy = mem_copy(reply.fields.data, reply.fields.size);
    if (!copy) {
        kernel_refresh_host_files(cache->kernel);
        return -ENOMEM;
    }
    reply.fields.data = copy;
    while (read_has_more(&reply.fields)) {
        struct host_event event = { .watch = (int)read_u32(&reply.fields) };
        event.mask = read_u32(&reply.fields);
        event.cookie = read_u32(&reply.fields);
        event.name = read_string(&reply.fields, NAME_MAX);
        dispatch_event(cache, &event);
    }
    return 0;
}

static void take_events(struct loop_watch *doorbell, uint32_t events)
{
    struct host_cache *cache = container_of(doorbell, struct host_cache, doorbell);
    int result = 0;

    for (int i = 0; result == 0 && i < BATCHES_PER_ROUND; i++)
        result = take_batch(cache);
    cache->event_round++;
    if (result == -EIO)
        host_events_stop(cache);
}

static int request_watch(struct host_node *directory)
{
    struct host_cache *cache = directory->tree->cache;
    AUTO_REPLY struct gofer_reply reply = { 0 };
    int result;

    if (!host_slot_request(directory, FILE_WATCH, &result) || (result = host_call(directory, &reply)) < 0)
        return result;
    int watch = (int)read_u32(&reply.fields);
    if (cache->doorbell.active)
        return watch;

    AUTO_CLOSE int fd = gofer_reply_take_fd(&reply, 0);
    cache->doorbell.ready = take_events;
    if (fd < 0 || loop_watch(cache->kernel->loop, &cache->doorbell, fd, EPOLLIN) < 0)
        return -ENOSPC;
    take_fd(&fd);
    return watch;
}

void host_watch_directory(struct host_node *directory)
{
    struct host_cache *cache = directory->tree->cache;
    const struct policy_mount *mount = directory->tree->mount;

    if (!mount->live || mount->public_only || cache->watches_ran_out || !host_node_directory(directory) ||
        directory->directory->watch)
        return;
    int watch = request_watch(directory);
    cache->watches_ran_out = watch == -ENOSPC || watch == -EMFILE;
    if (watch <= 0)
        return;
    directory->directory->watch = watch;
    directory->directory->watched_since = monotonic_now();
    hash_insert(&cache->watches, &directory->directory->in_watches, hash_integer((uint32_t)watch));
}

void host_consider_watching(struct host_node *directory)
{
    /* The host learns of few edits to a remote one, and asking for the watch could stall. */
    if (!directory->is_remote && monotonic_now() - directory->tree->cache->kernel->boot_time > AGE_FOR_WATCHING)
        host_watch_directory(directory);
}

void host_watch_node(struct host_node *node)
{
    if (S_ISDIR(node->attributes.mode))
        host_watch_directory(node);
    if (node->is_attached)
        host_watch_directory(node->parent);
}

void host_unwatch_directory(struct host_directory *directory)
{
    struct host_cache *cache = directory->node->tree->cache;
    int watch = directory->watch;

    if (!watch)
        return;
    forget_watch(directory);
    if (!cache->doorbell.active || next_with_watch(cache, NULL, watch))
        return;
    write_u32(gofer_notice(&cache->gofer, FILE_UNWATCH), (uint32_t)watch);
    cache->watches_ran_out = false;
}

void host_expect_echo(struct host_node *node)
{
    if (!node)
        return;
    node->tree->changed_at = monotonic_now();
    if (node->is_attached && node->parent->directory->watch)
        node->echo_round = node->tree->cache->event_round;
}

void host_events_stop(struct host_cache *cache)
{
    cache->watches_ran_out = true;
    if (!cache->doorbell.active)
        return;
    int fd = cache->doorbell.fd;
    loop_unwatch(cache->kernel->loop, &cache->doorbell);
    close_variable(&fd);
}
