/* The timers of timer_create(). Each belongs to a process, and has at most one signal pending. */
#pragma once

#include <signal.h>

#include "sentry/time/timer.h"

struct posix_timer;

/* Takes over the clock. `event` is NULL for the default. Returns the id, -EINVAL or -EAGAIN. */
int posix_timer_create(struct process *process, struct guest_clock *clock, const struct sigevent *event);
/* Borrowed until the task next parks; NULL if there is none. */
struct posix_timer *posix_timer_find(const struct process *process, int id);

/* Both of these withdraw a signal that is still pending, as Linux has since 6.13. */
void posix_timer_set(struct posix_timer *timer, struct timer_setting setting, bool absolute);
void posix_timer_delete(struct posix_timer *timer);

struct timer_setting posix_timer_get(const struct posix_timer *timer);
/* The expiries that the last signal taken stood for, beyond the first. */
int posix_timer_overrun(const struct posix_timer *timer);
