/* A counter that tasks add to and wait on. */
#pragma once

#include "sentry/vfs/file.h"

/* `flags` may hold EFD_NONBLOCK and EFD_SEMAPHORE. NULL when out of memory. */
struct file *eventfd_new(struct kernel *kernel, uint32_t count, int flags);

bool file_is_eventfd(const struct file *file);

/* Adds one on the kernel's behalf, unless the counter is full. */
void eventfd_signal(struct file *file);
