/* What a task does to its own signals, through syscalls. */
#pragma once

#include "sentry/signal/signal.h"

/* sigaction(). Either pointer may be NULL. Returns 0 or -EINVAL. */
int signal_change_action(struct process *process, int signo, const struct signal_action *new_action,
                         struct signal_action *old_action);

/* For a task that has set its mask without entering the sentry. */
void signal_change_mask_of_running(struct task *task, signal_set mask);

/* The task's own pending signals, and its process's. */
signal_set signal_pending_set(const struct task *task);
/* Takes one of the `wanted` signals, blocked or not. Returns its number, or 0. */
int signal_take(struct task *task, signal_set wanted, siginfo_t *info);
/* sigtimedwait(). Parks. Returns the signal, -EAGAIN at the deadline, or -EINTR. */
int signal_await(struct task *task, signal_set wanted, siginfo_t *info, int64_t deadline);
/* Parks until signal_deliver has something to do, and returns -ERESTARTNOHAND. */
long signal_pause(struct task *task);
