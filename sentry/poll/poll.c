#include "sentry/poll/poll.h"

#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

/* The reference keeps the queue alive, should another thread close the descriptor. */
struct subscription {
    struct file *file;
    struct waiter waiter;
};

static long scan(struct task *task, struct pollfd *entries, size_t count, unsigned always)
{
    long ready = 0;

    for (struct pollfd *entry = entries; entry < entries + count; entry++) {
        entry->revents = 0;
        if (entry->fd < 0)
            continue;
        struct file *file = fd_table_peek(task->fds, entry->fd);
        if (file && !(file->flags & O_PATH))
            entry->revents = (short)(file_ready(task, file) & ((uint16_t)entry->events | always));
        else
            entry->revents = POLLNVAL;
        ready += entry->revents != 0;
    }
    return ready;
}

static void subscribe(struct task *task, struct subscription *subscription, const struct pollfd *entry)
{
    subscription->file = entry->fd < 0 ? NULL : fd_table_get(task->fds, entry->fd);
    struct wait_queue *queue = subscription->file ? file_queue(subscription->file) : NULL;
    if (!queue)
        return;
    subscription->waiter = waiter_for_task(task, (uint16_t)entry->events);
    wait_queue_add(queue, &subscription->waiter);
}

static long wait_and_scan(struct task *task, struct pollfd *entries, size_t count, unsigned always, int64_t deadline)
{
    for (;;) {
        int result = task_wait(task, NULL, 0, deadline);
        long ready = scan(task, entries, count, always);
        if (ready || result == -ETIMEDOUT)
            return ready;
        if (result < 0)
            return -ERESTARTNOHAND;
    }
}

long poll_descriptors(struct task *task, struct pollfd *entries, size_t count, unsigned always, int64_t deadline)
{
    long ready = scan(task, entries, count, always);
    if (ready)
        return ready;
    if (deadline == POLL_AT_ONCE)
        return signal_pending(task) ? -ERESTARTNOHAND : 0;

    AUTO_FREE struct subscription *subscriptions = mem_alloc_array(MAX(count, 1), sizeof(*subscriptions));
    if (!subscriptions)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        subscribe(task, &subscriptions[i], &entries[i]);
    ready = wait_and_scan(task, entries, count, always, deadline);
    for (size_t i = 0; i < count; i++) {
        wait_queue_remove(&subscriptions[i].waiter);
        file_put(subscriptions[i].file);
    }
    return ready;
}
