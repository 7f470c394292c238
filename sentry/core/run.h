/* The life of a task's fiber: run the guest, serve its trap, deliver its signals, and again. */
#pragma once

#include "base/list.h"
#include "platform/platform.h"
#include "sentry/core/loan.h"

struct task;

/* Something that only a task's own fiber can do, such as a platform_call. */
struct task_work {
    struct list link;
    void (*run)(struct task *task, struct task_work *work); /* may park, and may free `work` */
};

/* Embedded in struct task as `core`. Starts zeroed. */
struct task_core {
    struct list work;
    bool waiting;     /* parked in task_wait */
    bool woken;       /* since it last was */
    bool interrupted; /* since it last looked at its signals and work */
    bool host_died;   /* the host killed its process */
    long call;        /* the number of the call that it is in, or -1 */
    uint64_t call_count, wait_count;
    struct task_loan loan;
    struct {
        long call;
        int64_t deadline;
        bool valid; /* whoever runs a signal handler clears this */
    } restart;
};

/* The body of a task's fiber, once it has a thread with a program. Each turn it runs pending work, then
 * `signal_deliver(task)`, then the guest. It returns as soon as `task_must_exit(task)` holds, and the caller then ends
 * the task. A fault goes to `signal_force(task, info)`, a host signal to `signal_from_host(task, info)`, and death on
 * the host to the latter as SIGKILL. */
void task_run(struct task *task);

/* Queues work, unless it is queued, and interrupts the task. It runs before the guest does, or in task_wait. */
void task_add_work(struct task *task, struct task_work *work);
/* Also call it when a task exits, so that no work is lost. */
void task_run_work(struct task *task);
