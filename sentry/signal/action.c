/* Dispositions: what each signal does, and how fork and exec pass that on. */
#include <linux/sched.h>

#include "base/memory.h"
#include "sentry/signal/calls.h"
#include "sentry/signal/internal.h"
#include "sentry/signal/stack.h"

#define HARMLESS_SIGNALS (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

static enum signal_effect effect_of_action(const struct signal_action *action, int signo)
{
    if (action->handler != HANDLER_DEFAULT)
        return action->handler == HANDLER_IGNORE ? EFFECT_NONE : EFFECT_HANDLER;
    if (SIGNAL_BIT(signo) & HARMLESS_SIGNALS)
        return EFFECT_NONE;
    return SIGNAL_BIT(signo) & STOP_SIGNALS ? EFFECT_STOP : EFFECT_TERMINATE;
}

enum signal_effect signal_effect(const struct process *process, const siginfo_t *info)
{
    enum signal_effect effect = effect_of_action(action_of(process, info->si_signo), info->si_signo);
    bool from_outside = info->si_code == SI_KERNEL && (SIGNAL_BIT(info->si_signo) & UNBLOCKABLE_SIGNALS);

    /* Process 1 gets only what it has asked for. */
    return process->pid == 1 && effect != EFFECT_HANDLER && !from_outside ? EFFECT_NONE : effect;
}

int signal_change_action(struct process *process, int signo, const struct signal_action *new_action,
                         struct signal_action *old_action)
{
    if (!signal_is_valid(signo) || (new_action && (SIGNAL_BIT(signo) & UNBLOCKABLE_SIGNALS)))
        return -EINVAL;
    struct signal_action *action = action_of(process, signo);
    if (old_action)
        *old_action = *action;
    if (!new_action)
        return 0;
    *action = *new_action;
    action->flags &= SIGNAL_KNOWN_ACTION_FLAGS;
    action->mask &= ~UNBLOCKABLE_SIGNALS;
    if (effect_of_action(action, signo) == EFFECT_NONE)
        signal_discard_everywhere(process, SIGNAL_BIT(signo));
    return 0;
}

bool signal_blocked_or_ignored(const struct task *task, int signo)
{
    return (task->signals.blocked & SIGNAL_BIT(signo)) || action_of(task->process, signo)->handler == HANDLER_IGNORE;
}

static signal_set signals_with_handler(const struct process *process, uint64_t lowest, uint64_t highest)
{
    signal_set set = 0;

    for (int signo = 1; process->signals.handlers && signo <= SIGNAL_MAX; signo++) {
        uint64_t handler = action_of(process, signo)->handler;
        if (handler >= lowest && handler <= highest)
            set |= SIGNAL_BIT(signo);
    }
    return set;
}

signal_set signal_ignored_set(const struct process *process)
{
    return signals_with_handler(process, HANDLER_IGNORE, HANDLER_IGNORE);
}

signal_set signal_caught_set(const struct process *process)
{
    return signals_with_handler(process, HANDLER_IGNORE + 1, UINT64_MAX);
}

static struct signal_handlers *handlers_copy(const struct signal_handlers *original)
{
    struct signal_handlers *handlers = original ? mem_copy(original, sizeof(*original)) : NEW(struct signal_handlers);

    if (handlers)
        handlers->references = 1;
    return handlers;
}

/* Only the fact that a signal is ignored means anything to a new program. */
static void handlers_reset(struct signal_handlers *handlers)
{
    for (int i = 0; i < SIGNAL_MAX; i++) {
        bool ignored = handlers->actions[i].handler == HANDLER_IGNORE;
        handlers->actions[i] = (struct signal_action){ .handler = ignored ? HANDLER_IGNORE : HANDLER_DEFAULT };
    }
}

int process_signals_init(struct process *process, const struct process *parent, uint64_t clone_flags)
{
    struct signal_handlers *inherited = parent ? parent->signals.handlers : NULL;

    if (inherited && (clone_flags & CLONE_SIGHAND)) {
        inherited->references++;
        process->signals.handlers = inherited;
        return 0;
    }
    process->signals.handlers = handlers_copy(inherited);
    if (!process->signals.handlers)
        return -ENOMEM;
    if (clone_flags & CLONE_CLEAR_SIGHAND)
        handlers_reset(process->signals.handlers);
    return 0;
}

void process_signals_destroy(struct process *process)
{
    struct signal_handlers *handlers = TAKE(process->signals.handlers);

    signal_queue_discard(process, &process->signals.queue, ALL_SIGNALS);
    if (handlers && --handlers->references == 0)
        mem_free(handlers);
}

void task_signals_init(struct task *task, const struct task *parent, uint64_t clone_flags)
{
    struct task_signals *signals = &task->signals;
    bool needs_own_stack = (clone_flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM;

    *signals = (struct task_signals){ .stack = SIGNAL_STACK_DISABLED };
    if (!parent)
        return;
    signals->blocked = parent->signals.blocked;
    if (!needs_own_stack)
        signals->stack = parent->signals.stack;
    if (clone_flags & CLONE_THREAD)
        signals->must_stop = signals->interrupted = parent->process->signals.stop_signal != 0;
}

void signal_task_exit(struct task *task)
{
    task->signals.exiting = true;
    task->signals.interrupted = false;
    signal_queue_discard(task->process, &task->signals.queue, ALL_SIGNALS);
    if (task->process->is_exiting)
        return;
    signal_hand_over(task, ~task->signals.blocked);
    group_stop_leave_queue(task);
}

int signal_exec(struct task *task)
{
    struct process_signals *shared = &task->process->signals;

    if (shared->handlers->references > 1) {
        struct signal_handlers *own = handlers_copy(shared->handlers);
        if (!own)
            return -ENOMEM;
        shared->handlers->references--;
        shared->handlers = own;
    }
    handlers_reset(shared->handlers);
    task->signals.stack = SIGNAL_STACK_DISABLED;
    signal_recalculate(task);
    return 0;
}
