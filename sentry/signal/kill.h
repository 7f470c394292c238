/* Signals from one guest to another. These check the number and the permission, and signal 0 does only that. */
#pragma once

#include "sentry/signal/signal.h"

/* Each returns 0, -EINVAL, -EPERM or -EAGAIN. */
int signal_kill_process(struct task *sender, struct process *target, const siginfo_t *info);
int signal_kill_task(struct task *sender, struct task *target, const siginfo_t *info);
/* kill(), with its four meanings of `pid`. Also -ESRCH. */
int signal_kill(struct task *sender, int pid, const siginfo_t *info);

/* Copies in the part of a siginfo that Linux keeps, and clears the rest. Returns 0 or -EFAULT. */
MUST_USE int signal_info_from_guest(struct task *task, siginfo_t *info, guest_addr from);
/* Whether it claims to come from the kernel, kill() or tgkill(), which a task may tell only itself. */
bool signal_info_is_reserved(const siginfo_t *info);
