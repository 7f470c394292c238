/* Waiting for any of several descriptors: what poll and select have in common. */
#pragma once

#include "sentry/vfs/file.h"

/* As a deadline: look once and do not wait. */
#define POLL_AT_ONCE 0

/*
 * Sets each entry's `revents` to those of its `events` and of `always` that hold, or to POLLNVAL if its descriptor is
 * closed, and waits until one is not zero. Negative descriptors are skipped. Returns the number of such entries, 0 at
 * the deadline, -ERESTARTNOHAND or -ENOMEM.
 */
long poll_descriptors(struct task *task, struct pollfd *entries, size_t count, unsigned always, int64_t deadline);
