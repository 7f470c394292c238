/* Wait queues, and the one function that waits. Objects never wait: they return -EAGAIN and wake a queue. */
#pragma once

#include <poll.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/list.h"
#include "platform/platform.h"

#define POLL_READABLE (POLLIN | POLLRDNORM)
#define POLL_WRITABLE (POLLOUT | POLLWRNORM)

struct task;
struct task_work;

/* A zeroed queue is empty. */
struct wait_queue {
    struct list waiters;
    /*
     * For an object that a crowd of tasks may wait to read: whether any of them could succeed now. If it is set, new
     * input wakes only the first, and each wakes the next while there is more, so a wake-up does not cost a crowd.
     */
    bool (*has_input)(struct wait_queue *queue);
    struct list readers; /* those tasks, in the order in which they came */
    uint64_t inputs;     /* how often it has been woken for them */
};

struct waiter {
    struct list link;
    uint32_t events; /* POLL* bits of interest; POLLERR and POLLHUP always count */
    /* Must not park. It may remove its own waiter from the queue, and no other. */
    void (*wake)(struct waiter *waiter, uint32_t events);
    struct task *task;    /* for waiter_for_task */
    uint64_t inputs_seen; /* for one of `readers` */
};

#undef WAIT_ANY /* <sys/wait.h> has one for waitpid */
#define WAIT_ANY UINT32_MAX

void wait_queue_add(struct wait_queue *queue, struct waiter *waiter);
/* Does nothing to a waiter that is on no queue. */
void wait_queue_remove(struct waiter *waiter);
/* Tells every waiter with an interest in `events`. Never parks. */
void wait_queue_wake(struct wait_queue *queue, uint32_t events);

/* A waiter that ends the task's task_wait, for waiting on several queues at once. */
struct waiter waiter_for_task(struct task *task, uint32_t events);

enum wait_mode {
    WAIT_INTERRUPTIBLE, /* any signal or stop ends it: signal_pending(task) */
    WAIT_KILLABLE,      /* only death does: task_must_exit(task) */
};

/* Parks until `queue` (which may be NULL) has `events`, or task_wake. Returns 0 when woken, perhaps for nothing, so
 * check the condition and call it in a loop; -ERESTARTSYS, without parking, if a signal is pending; -ETIMEDOUT,
 * without parking, once the deadline has passed. It runs the task's pending work. */
MUST_USE int task_wait_as(struct task *task, enum wait_mode mode, struct wait_queue *queue, uint32_t events,
                          int64_t deadline);

MUST_USE static inline int task_wait(struct task *task, struct wait_queue *queue, uint32_t events, int64_t deadline)
{
    return task_wait_as(task, WAIT_INTERRUPTIBLE, queue, events, deadline);
}

/* Ends a task_wait. */
void task_wake(struct task *task);
/* Makes the task look at its signals and work soon, wherever it is: in a wait, in a native sleep or running. */
void task_interrupt(struct task *task);

/* The deadline `timeout` nanoseconds from now; NO_DEADLINE if that is negative. If the call returns -ERESTARTNOHAND
 * and runs again because no handler ran (a stop, a debugger), it gets the same deadline again. */
int64_t task_deadline(struct task *task, int64_t timeout);

/* Queues work, unless it is queued, and interrupts the task. It runs before the guest does, or in task_wait. */
void task_add_work(struct task *task, struct task_work *work);
/* Also call it when a task exits, so that no work is lost. */
void task_run_work(struct task *task);
