/*
 * Masks, and which thread looks at a pending signal. A signal for the whole process interrupts only one thread, so a
 * thread that blocks it or exits before taking it must pass the duty on.
 */
#include "sentry/signal/calls.h"
#include "sentry/signal/internal.h"
#include "sentry/signal/tracee.h"

signal_set signal_pending_set(const struct task *task)
{
    return task->signals.queue.pending | task->process->signals.queue.pending;
}

void signal_interrupt(struct task *task)
{
    task->signals.interrupted = true;
    task_interrupt(task);
}

void signal_recalculate(struct task *task)
{
    task->signals.interrupted =
        task->signals.must_stop || ptrace_trap_is_due(task) || (signal_pending_set(task) & ~task->signals.blocked);
}

void signal_hand_over(struct task *task, signal_set signals)
{
    signal_set orphaned = task->process->signals.queue.pending & signals;

    list_for_each(sibling, &task->process->tasks, struct task, process_link) {
        if (!orphaned)
            return;
        if (sibling == task || sibling->signals.exiting || !(orphaned & ~sibling->signals.blocked))
            continue;
        orphaned &= sibling->signals.blocked;
        signal_interrupt(sibling);
    }
}

void signal_discard_everywhere(struct process *process, signal_set signals)
{
    signal_queue_discard(process, &process->signals.queue, signals);
    list_for_each(task, &process->tasks, struct task, process_link)
        signal_queue_discard(process, &task->signals.queue, signals);
}

void signal_set_mask(struct task *task, signal_set mask)
{
    mask &= ~UNBLOCKABLE_SIGNALS;
    if (task->signals.interrupted)
        signal_hand_over(task, mask & ~task->signals.blocked);
    task->signals.blocked = mask;
    signal_recalculate(task);
}

void signal_change_mask_of_running(struct task *task, signal_set mask)
{
    signal_set_mask(task, mask);
    if (task->signals.interrupted)
        task_interrupt(task);
}

void signal_begin_temporary_mask(struct task *task, signal_set mask)
{
    task->signals.saved_mask = task->signals.blocked;
    task->signals.mask_is_temporary = true;
    signal_set_mask(task, mask);
}

long signal_end_temporary_mask(struct task *task, long result)
{
    bool interrupted = result == -EINTR || result == -ERESTARTNOHAND || result == -ERESTARTSYS;

    if (task->signals.mask_is_temporary && !interrupted) {
        task->signals.mask_is_temporary = false;
        signal_set_mask(task, task->signals.saved_mask);
    }
    return result;
}

int signal_take(struct task *task, signal_set wanted, siginfo_t *info)
{
    struct process *process = task->process;
    int signo = signal_queue_take(process, &task->signals.queue, wanted, info);

    if (!signo)
        signo = signal_queue_take(process, &process->signals.queue, wanted, info);
    signal_recalculate(task);
    return signo;
}

static int wait_for_any_signal(struct task *task, int64_t deadline)
{
    int error;

    do
        error = task_wait(task, NULL, 0, deadline);
    while (!error);
    return error;
}

long signal_pause(struct task *task)
{
    wait_for_any_signal(task, NO_DEADLINE);
    return -ERESTARTNOHAND;
}

int signal_await(struct task *task, signal_set wanted, siginfo_t *info, int64_t deadline)
{
    signal_set blocked = task->signals.blocked;

    wanted &= ~UNBLOCKABLE_SIGNALS;
    int signo = signal_take(task, wanted, info);
    if (signo)
        return signo;
    if (deadline <= monotonic_now())
        return -EAGAIN;

    task->signals.awaited = blocked & wanted;
    signal_set_mask(task, blocked & ~wanted);
    int error = wait_for_any_signal(task, deadline);
    signo = signal_take(task, wanted, info);
    task->signals.awaited = 0;
    signal_set_mask(task, blocked);
    if (signo)
        return signo;
    return error == -ETIMEDOUT ? -EAGAIN : -EINTR;
}
