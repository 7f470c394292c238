/*
 * An interest waits on its file's queue, and a wake-up moves it to the list of candidates. Only candidates are asked
 * whether they are ready. A level-triggered one stays a candidate until it says no.
 */
#include "sentry/poll/epoll.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/memory.h"
#include "sentry/poll/poll.h"
#include "sentry/task/task.h"

/* The longest chain of epolls that watch one another, in links. */
#define NESTING_MAX 4
#define BATCH_EVENTS 128
#define MODE_BITS (EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE | EPOLLWAKEUP)
#define ALLOWED_WITH_EXCLUSIVE (EPOLLIN | EPOLLOUT | EPOLLERR | EPOLLHUP | EPOLLET | EPOLLEXCLUSIVE | EPOLLWAKEUP)

struct epoll {
    struct file file;
    struct hash_table interests;
    struct list candidates;
    struct wait_queue queue;
    struct {
        uint64_t search; /* `depth` is known if this is the current search */
        int depth;
    } nesting;
};

/* It holds no reference to the file, and ends with it. */
struct interest {
    struct epoll *epoll;
    struct file *file;
    int fd;
    struct epoll_event event;
    struct hash_node in_table;
    struct list in_candidates;
    struct waiter waiter;
    struct file_observer observer;
};

static struct epoll *epoll_of(struct file *file)
{
    return container_of(file, struct epoll, file);
}

static uint64_t hash_key(const struct file *file, int fd)
{
    return hash_integer((uintptr_t)file + hash_integer((unsigned)fd));
}

static struct interest *find_interest(const struct epoll *epoll, const struct file *file, int fd)
{
    hash_for_each_match(interest, &epoll->interests, hash_key(file, fd), struct interest, in_table)
        if (interest->file == file && interest->fd == fd)
            return interest;
    return NULL;
}

static uint32_t events_of(struct task *task, const struct interest *interest)
{
    return file_ready(task, interest->file) & interest->event.events & ~MODE_BITS;
}

static void nominate(struct interest *interest)
{
    if (!list_is_linked(&interest->in_candidates))
        list_append(&interest->epoll->candidates, &interest->in_candidates);
    else if (file_is_epoll(interest->file))
        return; /* or a lattice of epolls would pass on one event along each of its many paths */
    wait_queue_wake(&interest->epoll->queue, POLLIN | POLLRDNORM);
}

static void on_wake(struct waiter *waiter, uint32_t events)
{
    struct interest *interest = container_of(waiter, struct interest, waiter);

    if (interest->event.events & ~MODE_BITS)
        nominate(interest);
}

static void remove_interest(struct interest *interest)
{
    hash_remove(&interest->epoll->interests, &interest->in_table);
    list_remove(&interest->in_candidates);
    list_remove(&interest->observer.node);
    wait_queue_remove(&interest->waiter);
    mem_free(interest);
}

static void on_closing(struct file_observer *observer)
{
    remove_interest(container_of(observer, struct interest, observer));
}

static void arm(struct task *task, struct interest *interest, const struct epoll_event *event)
{
    interest->event = *event;
    interest->event.events |= EPOLLERR | EPOLLHUP;
    interest->waiter.events = interest->event.events & ~MODE_BITS;
    if (events_of(task, interest))
        nominate(interest);
}

/* The longest chain beneath `epoll`, or more than NESTING_MAX if it leads to `top`. */
static int depth_below(struct epoll *epoll, const struct epoll *top, uint64_t search)
{
    if (epoll == top)
        return NESTING_MAX + 1;
    if (epoll->nesting.search == search)
        return epoll->nesting.depth;

    int depth = 0;
    hash_for_each(interest, &epoll->interests, struct interest, in_table) {
        int through = file_is_epoll(interest->file) ? 1 + depth_below(epoll_of(interest->file), top, search) : 0;
        depth = MAX(depth, through);
    }
    epoll->nesting.search = search;
    return epoll->nesting.depth = depth;
}

static int depth_above(struct epoll *epoll, uint64_t search)
{
    if (epoll->nesting.search == search)
        return epoll->nesting.depth;

    int depth = 0;
    list_for_each(observer, &epoll->file.observers, struct file_observer, node) {
        if (observer->closing != on_closing)
            continue;
        int through = 1 + depth_above(container_of(observer, struct interest, observer)->epoll, search);
        depth = MAX(depth, through);
    }
    epoll->nesting.search = search;
    return epoll->nesting.depth = depth;
}

static bool may_nest(struct kernel *kernel, struct epoll *outer, struct epoll *inner)
{
    int above = depth_above(outer, kernel_unique_id(kernel));
    return above + 1 + depth_below(inner, outer, kernel_unique_id(kernel)) <= NESTING_MAX;
}

static int add_interest(struct task *task, struct epoll *epoll, int fd, struct file *target,
                        const struct epoll_event *event)
{
    if (file_is_epoll(target) && !may_nest(task->kernel, epoll, epoll_of(target)))
        return -ELOOP;
    struct interest *interest = NEW(struct interest);
    if (!interest)
        return -ENOMEM;

    interest->epoll = epoll;
    interest->file = target;
    interest->fd = fd;
    interest->waiter.wake = on_wake;
    interest->observer.closing = on_closing;
    hash_insert(&epoll->interests, &interest->in_table, hash_key(target, fd));
    list_append(&target->observers, &interest->observer.node);
    struct wait_queue *queue = file_queue(target);
    if (queue)
        wait_queue_add(queue, &interest->waiter);
    arm(task, interest, event);
    return 0;
}

static bool misuses_exclusive(int operation, const struct file *target, const struct epoll_event *event)
{
    if (operation == EPOLL_CTL_DEL || !(event->events & EPOLLEXCLUSIVE))
        return false;
    return operation == EPOLL_CTL_MOD || file_is_epoll(target) || (event->events & ~ALLOWED_WITH_EXCLUSIVE);
}

int epoll_control(struct task *task, struct file *file, int operation, int fd, struct file *target,
                  const struct epoll_event *event)
{
    if (!target->ops->ready)
        return -EPERM;
    if (file == target || !file_is_epoll(file) || misuses_exclusive(operation, target, event))
        return -EINVAL;

    struct interest *interest = find_interest(epoll_of(file), target, fd);
    if (operation == EPOLL_CTL_ADD)
        return interest ? -EEXIST : add_interest(task, epoll_of(file), fd, target, event);
    if (operation != EPOLL_CTL_MOD && operation != EPOLL_CTL_DEL)
        return -EINVAL;
    if (!interest)
        return -ENOENT;
    if (operation == EPOLL_CTL_DEL)
        remove_interest(interest);
    else if (interest->event.events & EPOLLEXCLUSIVE)
        return -EINVAL;
    else
        arm(task, interest, event);
    return 0;
}

/* Reports the first `most` of `unasked` that are ready, and only then takes them off it, so a fault loses nothing. */
static long report_batch(struct task *task, struct list *unasked, guest_addr to, size_t most)
{
    struct epoll_event events[BATCH_EVENTS];
    size_t count = 0;

    list_for_each_safe(interest, unasked, struct interest, in_candidates) {
        uint32_t ready = events_of(task, interest);
        if (ready)
            events[count++] = (struct epoll_event){ .events = ready, .data = interest->event.data };
        else
            list_remove(&interest->in_candidates);
        if (count == MIN(most, BATCH_EVENTS))
            break;
    }
    if (count && copy_to_guest(task, to, events, count * sizeof(events[0])) < 0)
        return -EFAULT;

    for (size_t i = 0; i < count; i++) {
        struct interest *interest = container_of(unasked->next, struct interest, in_candidates);
        list_remove(&interest->in_candidates);
        if (interest->event.events & EPOLLONESHOT)
            interest->event.events &= MODE_BITS;
        else if (!(interest->event.events & EPOLLET))
            list_append(&interest->epoll->candidates, &interest->in_candidates);
    }
    return (long)count;
}

static long report(struct task *task, struct epoll *epoll, guest_addr to, long most)
{
    struct list unasked = { 0 };
    long total = 0, count = 0;

    list_splice(&unasked, &epoll->candidates);
    while (count >= 0 && total < most && !list_is_empty(&unasked)) {
        count = report_batch(task, &unasked, guest_add(to, total * sizeof(struct epoll_event)), most - total);
        total += MAX(count, 0);
    }
    /* Those that had no turn go first next time. */
    list_splice(&unasked, &epoll->candidates);
    list_splice(&epoll->candidates, &unasked);
    return total ? total : count;
}

long epoll_collect(struct task *task, struct file *file, guest_addr events, int most, int64_t deadline)
{
    struct epoll *epoll = epoll_of(file);

    for (;;) {
        long count = report(task, epoll, events, most);
        if (count || deadline == POLL_AT_ONCE)
            return count;
        int result = task_wait(task, &epoll->queue, POLLIN, deadline);
        if (result < 0)
            return result == -ETIMEDOUT ? 0 : -EINTR;
    }
}

static unsigned epoll_ready(struct task *task, struct file *file)
{
    list_for_each_safe(interest, &epoll_of(file)->candidates, struct interest, in_candidates) {
        if (events_of(task, interest))
            return POLLIN | POLLRDNORM;
        list_remove(&interest->in_candidates);
    }
    return 0;
}

static void epoll_describe(struct file *file, struct buffer *text)
{
    hash_for_each(interest, &epoll_of(file)->interests, struct interest, in_table) {
        const struct attributes *attributes = &interest->file->inode->attributes;
        buffer_format(text,
                      "tfd: %8d events: %8x data: %16" PRIx64 "  pos:%" PRId64 " ino:%" PRIx64 " sdev:%" PRIx64 "\n",
                      interest->fd, interest->event.events, interest->event.data.u64, interest->file->position,
                      attributes->ino, attributes->dev);
    }
}

static void epoll_destroy(struct file *file)
{
    struct epoll *epoll = epoll_of(file);

    hash_for_each(interest, &epoll->interests, struct interest, in_table)
        remove_interest(interest);
    hash_destroy(&epoll->interests);
}

static const struct file_ops epoll_ops = {
    .ready = epoll_ready,
    .describe = epoll_describe,
    .destroy = epoll_destroy,
};

static bool has_candidates(struct wait_queue *queue)
{
    return !list_is_empty(&container_of(queue, struct epoll, queue)->candidates);
}

struct file *epoll_new(struct kernel *kernel)
{
    struct epoll *epoll = NEW(struct epoll);
    if (!epoll)
        return NULL;
    file_init_anonymous(&epoll->file, &epoll_ops, kernel, "anon_inode:[eventpoll]", O_RDWR);
    epoll->queue.has_input = has_candidates;
    epoll->file.queue = &epoll->queue;
    return &epoll->file;
}

bool file_is_epoll(const struct file *file)
{
    return file->ops == &epoll_ops;
}
