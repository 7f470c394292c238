/* timerfd: a timer whose expiries are counted, and read from a file. */
#pragma once

#include "sentry/time/timer.h"
#include "sentry/vfs/file.h"

/* Takes over the clock. `flags` is 0 or O_NONBLOCK. NULL when out of memory. */
struct file *timerfd_new(struct kernel *kernel, struct guest_clock *clock, int flags);

/* Both return 0, or -EINVAL for another kind of file. `flags` are TFD_TIMER_*. */
MUST_USE int timerfd_set(struct file *file, struct timer_setting setting, int flags);
MUST_USE int timerfd_get(struct file *file, struct timer_setting *setting);
