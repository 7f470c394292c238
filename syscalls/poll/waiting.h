/* The time-out and signal mask arguments that the waiting calls share. */
#pragma once

#include "sentry/task/guest.h"

/* Deadlines are for poll_descriptors() and epoll_collect(). A negative time-out means none. */
int64_t deadline_of_timeout(struct task *task, int64_t ns);
/* Reads a timespec, or takes a null pointer as no deadline. */
MUST_USE int copy_deadline_from_guest(struct task *task, int64_t *deadline, guest_addr timeout);
/* Whether a call with this deadline writes the time that is left back to its argument. */
bool deadline_counts_down(int64_t deadline);
int64_t time_until(int64_t deadline);

/* Blocks the guest's `mask`, unless it is null, until signal_end_temporary_mask(). */
MUST_USE int begin_mask_from_guest(struct task *task, guest_addr mask, uint64_t size);
/* The same, for a call that is short of arguments: `pair`, unless null, points to the two. */
MUST_USE int begin_packed_mask_from_guest(struct task *task, guest_addr pair);

/* The end of ppoll and pselect6: restores the mask, updates the timespec, and returns `result`. */
long finish_masked_wait(struct task *task, long result, guest_addr timeout, int64_t deadline);
