/* Fibers: straight-line code on a stack of its own, run by a loop. One runs until it parks. */
#pragma once

#include "base/loop.h"

/* Keep frames under some 32 KiB, and bound every recursion. */
#define FIBER_STACK_BYTES (512 * KIB)

struct fiber;

/* The fiber first runs when its maker parks or returns to the loop. It is freed when `body` returns. */
MUST_USE struct fiber *fiber_start(struct loop *loop, MAY_WAIT void (*body)(void *argument), void *argument);
/* See struct loop_prelude. */
void fiber_set_tag(struct fiber *fiber, void *tag);
/* NULL in a callback of the loop. */
struct fiber *fiber_current(struct loop *loop);

/* Parks the running fiber until fiber_wake. Anyone may wake it, so park in a loop on a condition. */
void fiber_park(struct loop *loop);
/* The same, but no later than the deadline. Returns false if that has passed. */
bool fiber_park_until(struct loop *loop, int64_t deadline);
/* Lets events and other fibers run. */
void fiber_yield(struct loop *loop);
/* Only queues the fiber. Does nothing to one that is running or queued. */
void fiber_wake(struct fiber *fiber);

/* For the rare operation that parks halfway. A zeroed mutex is free. */
struct fiber_mutex {
    bool held;
    struct list waiters;
};

void fiber_mutex_lock(struct loop *loop, struct fiber_mutex *mutex);
void fiber_mutex_unlock(struct fiber_mutex *mutex);
