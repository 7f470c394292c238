/* What the files of sentry/signal/ share, and what delivery and a debugger's half of the kernel need of them. */
#pragma once

#include "sentry/signal/queue.h"
#include "sentry/signal/signal.h"
#include "sentry/task/task.h"

#define ALL_SIGNALS UINT64_MAX
#define UNBLOCKABLE_SIGNALS (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
#define STOP_SIGNALS (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE 1

enum signal_effect {
    EFFECT_NONE,
    EFFECT_HANDLER,
    EFFECT_STOP,
    EFFECT_TERMINATE,
};

static inline struct signal_action *action_of(const struct process *process, int signo)
{
    return &process->signals.handlers->actions[signo - 1];
}

/* action.c: what the signal would do to the process now. */
enum signal_effect signal_effect(const struct process *process, const siginfo_t *info);

/* mask.c */

/* Marks the task as having something for signal_deliver, and gets its attention. */
void signal_interrupt(struct task *task);
/* Sets `interrupted` from the task's queues and mask. Only on its own fiber, or while it is stopped. */
void signal_recalculate(struct task *task);
/* Tells other threads of the shared signals among `signals`, which this one will no longer take. */
void signal_hand_over(struct task *task, signal_set signals);
/* Discards from the process's queue and from each of its threads'. */
void signal_discard_everywhere(struct process *process, signal_set signals);

/* stop.c */

/* Has every thread stop. The caller then joins in, as they do, through `must_stop`. */
void group_stop_begin(struct process *process, int signo);
/* Counts the task as stopped, or gone, and tells the parent if it was the last. */
void group_stop_leave_queue(struct task *task);
/* What sending SIGCONT does at once, whatever its disposition. */
void group_stop_end(struct process *process);
/* Sends SIGCHLD with a CLD_* code about one thread, unless the receiver has asked not to hear of such things. */
void signal_notify_change(struct process *receiver, const struct task *child, int code, int status);
