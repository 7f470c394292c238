/* A tracer's side. Both may park. */
#pragma once

#include "sentry/task/guest.h"

/* ptrace(), with the kernel's conventions: a PEEK stores its word at `data`. */
long ptrace_request(struct task *task, long request, int id, uint64_t address, uint64_t data);

/* Moves bytes between two guests' buffers until either ends or faults. Returns how many, or -EFAULT or -ENOMEM. */
long copy_between_guests(struct guest_io *to, struct guest_io *from);
