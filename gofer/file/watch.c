/*
 * Passes the host's edits on. The sentry never holds the inotify descriptor, which would show it hidden names. It gets
 * an epoll descriptor that tells only that something waits.
 */
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "gofer/file/server.h"

/* Watches count against a quota that the user's other programs share. */
#define WATCHES_MAX 16384
#define EVENT_BATCH_BYTES (32 * KIB)
#define WATCHED_EVENTS \
    (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE | IN_ONLYDIR | IN_EXCL_UNLINK)

struct watch {
    struct hash_node in_table;
    int descriptor;
    char place[];
};

static struct watch *find_watch(const struct server *server, int descriptor)
{
    hash_for_each_match(watch, &server->watches, hash_integer((uint32_t)descriptor), struct watch, in_table) {
        if (watch->descriptor == descriptor)
            return watch;
    }
    return NULL;
}

static void remove_watch(struct server *server, struct watch *watch)
{
    hash_remove(&server->watches, &watch->in_table);
    mem_free(watch);
}

static int start_inotify(struct server *server, struct exchange *exchange)
{
    AUTO_CLOSE int inotify = (int)host_result(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (inotify < 0)
        return inotify;
    int doorbell = (int)host_result(epoll_create1(EPOLL_CLOEXEC));
    int result = reply_with_fd(exchange, doorbell);
    if (result < 0)
        return result;
    if (epoll_ctl(doorbell, EPOLL_CTL_ADD, inotify, &(struct epoll_event){ .events = EPOLLIN }) < 0)
        return -errno;
    server->inotify = take_fd(&inotify);
    return 0;
}

static int add_watch(struct server *server, const struct slot *slot)
{
    AUTO_FREE struct watch *watch = NEW_WITH_TEXT(struct watch, place, slot->place);

    if (!watch)
        return -ENOMEM;
    int descriptor = inotify_add_watch(server->inotify, fd_name_of(slot->fd).text, WATCHED_EVENTS);
    if (descriptor < 0)
        return -errno;
    if (find_watch(server, descriptor))
        return descriptor;
    watch->descriptor = descriptor;
    hash_insert(&server->watches, &TAKE(watch)->in_table, hash_integer((uint32_t)descriptor));
    return descriptor;
}

int serve_watch(struct server *server, struct exchange *exchange)
{
    const struct slot *slot = read_slot(server, &exchange->request);

    if (!read_finished(&exchange->request))
        return -BREACH;
    if (slot->fd < 0)
        return slot->fd;
    if (!slot->mount->live || slot->mount->public_only)
        return -EOPNOTSUPP;
    if (server->watches.count >= WATCHES_MAX)
        return -ENOSPC;

    bool is_first = server->inotify < 0;
    int result = is_first ? start_inotify(server, exchange) : 0;
    if (result == 0)
        result = add_watch(server, slot);
    if (result < 0 && is_first)
        close_variable(&server->inotify);
    write_u32(&exchange->reply, (uint32_t)result);
    return MIN(result, 0);
}

int serve_unwatch(struct server *server, struct exchange *exchange)
{
    int descriptor = (int)read_u32(&exchange->request);
    struct watch *watch = server->is_replaced ? NULL : find_watch(server, descriptor);

    if (exchange->request.failed)
        return -BREACH;
    if (!watch)
        return -EINVAL;
    inotify_rm_watch(server->inotify, watch->descriptor);
    remove_watch(server, watch);
    return 0;
}

static void pass_event(struct server *server, struct exchange *exchange, const struct inotify_event *event)
{
    struct watch *watch = find_watch(server, event->wd);
    const char *name = event->len ? event->name : "";

    if (!watch && !(event->mask & IN_Q_OVERFLOW))
        return;
    if (watch && name[0] && is_hidden_entry(server, watch->place, name))
        return;
    write_u32(&exchange->reply, (uint32_t)event->wd);
    write_u32(&exchange->reply, event->mask);
    write_u32(&exchange->reply, event->cookie);
    write_string(&exchange->reply, name);
    if (watch && (event->mask & IN_IGNORED))
        remove_watch(server, watch);
}

int serve_events(struct server *server, struct exchange *exchange)
{
    if (!read_finished(&exchange->request))
        return -BREACH;
    if (server->inotify < 0)
        return -EAGAIN;
    ssize_t size = read(server->inotify, server->scratch, EVENT_BATCH_BYTES);
    if (size < 0)
        return -errno;
    for (ssize_t position = 0; position < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(server->scratch + position);
        pass_event(server, exchange, event);
        position += (ssize_t)(sizeof *event + event->len);
    }
    return 0;
}

void forget_watches(struct server *server)
{
    hash_free_all(&server->watches, offsetof(struct watch, in_table));
    close_variable(&server->inotify);
}
