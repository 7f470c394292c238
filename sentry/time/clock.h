/* The clocks that a guest can name: the host's wall clocks, and the CPU time of its processes and threads. */
#pragma once

#include "base/clock.h"
#include "sentry/task/usage.h"

struct process;
struct task;

struct guest_clock {
    clockid_t wall;          /* unless it has a `process` */
    struct process *process; /* a reference: whose CPU time it is */
    struct task *task;       /* a reference, if it counts only this thread of the process */
    enum cpu_measure measure;
    bool wakes_machine; /* one of the alarm clocks */
};

/* Finds the clock that `task` means by `id`. Returns 0 or -EINVAL; guest_clock_release is safe after either. */
MUST_USE int guest_clock_find(struct task *task, clockid_t id, struct guest_clock *clock);
struct guest_clock guest_clock_of_process(struct process *process, enum cpu_measure measure);
void guest_clock_release(struct guest_clock *clock);
#define AUTO_CLOCK CLEANUP(guest_clock_release)

/* Whether `task` may sleep or set a timer on it: 0, -EOPNOTSUPP or -EPERM. */
int guest_clock_check_timers(const struct task *task, const struct guest_clock *clock);

/* Never parks. Negative once its thread has gone. A running thread's time may be a scheduler tick old. */
int64_t guest_clock_now(const struct guest_clock *clock);
/* Exact, for the task that found the clock. May park. */
int64_t guest_clock_read(struct task *task, const struct guest_clock *clock);
int64_t guest_clock_resolution(const struct guest_clock *clock);
