#include "sentry/run/deliver.h"

#include "sentry/ptrace/ptrace.h"
#include "sentry/signal/calls.h"
#include "sentry/signal/internal.h"
#include "sentry/signal/stack.h"
#include "sentry/signal/tracee.h"
#include "sentry/signal/x86_64/frame.h"
#include "sentry/task/exit.h"
#include "sentry/task/session.h"

/* A frame that cannot be written or read is a fault of its own. */
static void frame_failed(struct task *task, int signo)
{
    siginfo_t info = signal_info(SIGSEGV, SI_KERNEL);

    if (signo == SIGSEGV)
        action_of(task->process, SIGSEGV)->handler = HANDLER_DEFAULT;
    signal_force(task, &info);
}

static void run_handler(struct task *task, const siginfo_t *info)
{
    struct task_signals *signals = &task->signals;
    int signo = info->si_signo;
    /* A copy, since building the frame parks and a sibling may change the disposition meanwhile. */
    struct signal_action action = *action_of(task->process, signo);

    if (action.flags & SA_RESETHAND)
        action_of(task->process, signo)->handler = HANDLER_DEFAULT;
    task->core.restart.valid = false;
    if (frame_push(task, &action, info, signals->mask_is_temporary ? signals->saved_mask : signals->blocked) < 0) {
        frame_failed(task, signo);
        return;
    }
    if (signals->stack.flags & SIGNAL_STACK_AUTO_DISARM)
        signals->stack = SIGNAL_STACK_DISABLED;
    signals->mask_is_temporary = false;
    signal_set_mask(task, signals->blocked | action.mask | (action.flags & SA_NODEFER ? 0 : SIGNAL_BIT(signo)));
    if (task->ptrace)
        ptrace_handler_entered(task);
}

static void act_on(struct task *task, siginfo_t *info)
{
    struct process *process = task->process;
    unsigned continuations = process->signals.continuations;

    if (task->ptrace && !ptrace_offer_signal(task, info))
        return;
    switch (signal_effect(process, info)) {
    case EFFECT_NONE:
        break;
    case EFFECT_HANDLER:
        run_handler(task, info);
        break;
    case EFFECT_STOP:
        if (process->signals.continuations != continuations)
            break; /* SIGCONT came while the tracer was thinking */
        /* Nobody is left to continue an orphaned group, so the terminal's signals do not stop it. */
        if (info->si_signo == SIGSTOP || !group_is_orphaned(process->group))
            group_stop_begin(process, info->si_signo);
        break;
    case EFFECT_TERMINATE:
        process_begin_exit(task->process, info->si_signo);
        break;
    }
}

/* Parks until the process is continued or killed. */
static void group_stop_join(struct task *task)
{
    group_stop_leave_queue(task);
    if (task->ptrace) {
        ptrace_group_stop(task, task->process->signals.stop_signal);
        return;
    }
    task->signals.stopped = true;
    while (task->signals.stopped && task_wait_as(task, WAIT_KILLABLE, NULL, 0, NO_DEADLINE) == 0)
        continue;
    task->signals.stopped = false;
}

/* Returns false once there is nothing left to do. */
static bool deliver_one(struct task *task)
{
    siginfo_t info;

    if (task->signals.must_stop) {
        group_stop_join(task);
    } else if (ptrace_trap_is_due(task)) {
        ptrace_take_trap(task);
    } else if (signal_take(task, ~task->signals.blocked, &info)) {
        act_on(task, &info);
    } else if (task->signals.mask_is_temporary) {
        signal_end_temporary_mask(task, 0);
    } else {
        return false;
    }
    return true;
}

void signal_deliver(struct task *task)
{
    if (!task->signals.interrupted && !task->signals.mask_is_temporary)
        return;
    while (!task_must_exit(task) && deliver_one(task))
        continue;
}

long signal_return(struct task *task)
{
    signal_set mask;

    task->core.restart.valid = false;
    if (frame_pop(task, &mask) < 0) {
        frame_failed(task, 0);
        return 0;
    }
    signal_set_mask(task, mask);
    return frame_result(task);
}
