#include "sentry/task/wait.h"

#include "sentry/task/account.h"
#include "sentry/task/task.h"

void wait_queue_add(struct wait_queue *queue, struct waiter *waiter)
{
    list_append(&queue->waiters, &waiter->link);
}

void wait_queue_remove(struct waiter *waiter)
{
    list_remove(&waiter->link);
}

/* One that has come since the last input has seen that it is of no use, as have all behind it. */
static void wake_first_reader(struct wait_queue *queue)
{
    const struct waiter *first = list_first(&queue->readers, struct waiter, link);

    if (first && first->inputs_seen != queue->inputs)
        task_wake(first->task);
}

void wait_queue_wake(struct wait_queue *queue, uint32_t events)
{
    list_for_each_safe(waiter, &queue->waiters, struct waiter, link) {
        if (events & (waiter->events | POLLERR | POLLHUP))
            waiter->wake(waiter, events);
    }
    if (events & (POLLERR | POLLHUP)) {
        list_for_each(reader, &queue->readers, struct waiter, link)
            task_wake(reader->task);
    } else if (events & POLLIN) {
        queue->inputs++;
        wake_first_reader(queue);
    }
}

static void wake_waiting_task(struct waiter *waiter, uint32_t events)
{
    task_wake(waiter->task);
}

struct waiter waiter_for_task(struct task *task, uint32_t events)
{
    return (struct waiter){ .events = events, .wake = wake_waiting_task, .task = task };
}

static void park(struct task *task, struct wait_queue *queue, uint32_t events, int64_t deadline)
{
    struct waiter waiter = waiter_for_task(task, events);
    bool takes_turns = queue && queue->has_input && (events & (POLLIN | POLLOUT)) == POLLIN;

    if (takes_turns) {
        waiter.inputs_seen = queue->inputs;
        list_append(&queue->readers, &waiter.link);
    } else if (queue) {
        wait_queue_add(queue, &waiter);
    }
    task->core.waiting = true;
    account_switch(task->kernel, NULL);
    fiber_park_until(task->kernel->loop, deadline);
    account_switch(task->kernel, task->process->account);
    task->core.waiting = false;
    wait_queue_remove(&waiter);
    /* Now, as this task may leave without reading. The next runs after it, and stops there if nothing is left. */
    if (takes_turns && queue->has_input(queue))
        wake_first_reader(queue);
}

int task_wait_as(struct task *task, enum wait_mode mode, struct wait_queue *queue, uint32_t events, int64_t deadline)
{
    if (mode == WAIT_KILLABLE ? task_must_exit(task) : signal_pending(task))
        return -ERESTARTSYS;
    if (deadline != NO_DEADLINE && deadline <= monotonic_now())
        return -ETIMEDOUT;
    /* Work may park, after which the caller's condition is stale. */
    if (!list_is_empty(&task->core.work))
        task_run_work(task);
    else if (!task->core.woken)
        park(task, queue, events, deadline);
    task->core.woken = false;
    return 0;
}

void task_wake(struct task *task)
{
    task->core.woken = true;
    if (task->core.waiting)
        fiber_wake(task->fiber);
}

void task_interrupt(struct task *task)
{
    task->core.interrupted = true;
    task_wake(task);
    if (task->thread)
        platform_interrupt(task->thread);
}

void task_add_work(struct task *task, struct task_work *work)
{
    if (!list_is_linked(&work->link))
        list_append(&task->core.work, &work->link);
    task_interrupt(task);
}

void task_run_work(struct task *task)
{
    struct task_work *work;

    while ((work = list_first(&task->core.work, struct task_work, link))) {
        list_remove(&work->link);
        work->run(task, work);
    }
}

int64_t task_deadline(struct task *task, int64_t timeout)
{
    struct task_core *core = &task->core;

    if (timeout < 0)
        return NO_DEADLINE;
    if (!core->restart.valid || core->restart.call != core->call)
        core->restart.deadline = deadline_after(timeout);
    core->restart.call = core->call;
    core->restart.valid = true;
    return core->restart.deadline;
}
