/* What the loop, its timers and its fibers share. */
#pragma once

#include <poll.h>

#include "base/fiber.h"

#define LOOP_HOT_WATCHES 2
#define LOOP_EVENT_BATCH 64

struct fiber_context {
    void *stack_pointer;
    const void *stack; /* with stack_size, for AddressSanitizer */
    size_t stack_size;
};

struct loop {
    bool stopped;

    struct pollfd polled[1 + LOOP_HOT_WATCHES]; /* the first is the epoll descriptor */
    struct loop_watch *hot[LOOP_HOT_WATCHES];
    size_t hot_count;
    struct epoll_event events[LOOP_EVENT_BATCH];
    int event_count;

    struct list chores;
    struct loop_prelude *prelude;
    struct loop_spinner *spinner;
    unsigned unpolled_spins;

    struct loop_timer *earliest; /* the root of a pairing heap */
    struct loop_watch alarm;     /* a timerfd */
    int64_t alarm_deadline;

    struct fiber_context context;
    struct fiber *running;
    struct list runnable, spare_fibers;
    size_t spare_count;
};

MUST_USE int loop_timers_init(struct loop *loop);
/* Makes sure that the host wakes the loop for its earliest timer. */
void loop_timers_arm(struct loop *loop);

/* Gives a turn to each fiber that is queued now. */
void loop_fibers_run(struct loop *loop);
void loop_fibers_free(struct loop *loop);

/* The processor's part. Returns a stack pointer from which fiber_switch_stacks calls `entry(argument)`. */
void *fiber_prepare_stack(void *top, void (*entry)(void *), void *argument);
void fiber_switch_stacks(void **save, void *resume);
