/* Time, as the rest of the kernel sees it. The clocks are the host's; timers are the sentry's. Nothing here parks. */
#pragma once

#include "platform/platform.h"

struct process;
struct task;

/* Reads a guest's timespec as nanoseconds, saturating. Returns 0, -EFAULT, or -EINVAL if it is negative or
 * malformed. */
MUST_USE int copy_duration_from_guest(struct task *task, int64_t *ns, guest_addr from);
MUST_USE int copy_duration_to_guest(struct task *task, guest_addr to, int64_t ns);

/* Call when a process starts and whenever its RLIMIT_CPU changes. Returns 0 or -ENOMEM. */
int timers_apply_cpu_limit(struct process *process);
/* Deletes the POSIX timers. Interval timers survive an exec. */
void timers_exec(struct process *process);
/* Call when the last thread exits. Safe to call twice. */
void timers_destroy(struct process *process);
