/* Structures that carry their own size, so that Linux can extend them. */
#pragma once

#include "sentry/task/guest.h"

/*
 * Reads `guest_size` bytes, a page at most, into a structure of `size`. What the guest lacks is zeroed. Returns 0,
 * -EFAULT, or -E2BIG if the guest sets a field that we do not know.
 */
MUST_USE int copy_extensible_from_guest(struct task *task, void *to, size_t size, guest_addr from, size_t guest_size);
