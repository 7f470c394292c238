/* The three timers of setitimer() and alarm(). `which` is an ITIMER_* number, already checked. */
#pragma once

#include "sentry/time/timer.h"

struct timer_setting interval_timer_get(const struct process *process, int which);
/* Returns 0 or -ENOMEM. */
MUST_USE int interval_timer_set(struct process *process, int which, struct timer_setting setting);
