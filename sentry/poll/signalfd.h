/* signalfd: a file from which each task reads its own pending signals. */
#pragma once

#include "sentry/task/signal_state.h"
#include "sentry/vfs/file.h"

/* `flags` is 0 or O_NONBLOCK. NULL when out of memory. */
struct file *signalfd_new(struct kernel *kernel, signal_set mask, int flags);
/* Returns 0, or -EINVAL for another kind of file. */
int signalfd_set_mask(struct file *file, signal_set mask);
