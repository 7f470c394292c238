/* A timer on any guest clock. Interval timers, POSIX timers, timerfds, sleeps and RLIMIT_CPU are all made of it. */
#pragma once

#include "base/loop.h"
#include "sentry/time/clock.h"

/* In nanoseconds. A `value` of 0 means disarmed. */
struct timer_setting {
    int64_t value, interval;
};

struct timer {
    struct loop *loop;
    struct loop_timer wakeup;
    struct guest_clock clock;
    /* Called from the loop. The timer then rests, even if it has an interval, until timer_advance or timer_set. */
    void (*expired)(struct timer *timer);
    bool armed;
    bool is_relative;
    int64_t expiry, interval;
    int64_t last_reading, last_wait; /* of a CPU clock */
};

/* Takes over the clock's references, and leaves `clock` empty. */
void timer_init(struct timer *timer, struct loop *loop, struct guest_clock *clock, void (*expired)(struct timer *));
void timer_destroy(struct timer *timer);

/* `setting.value` is a moment on the clock if `absolute`, and otherwise the time from now. */
void timer_set(struct timer *timer, struct timer_setting setting, bool absolute);
/* The time to the next expiry, and the interval. */
struct timer_setting timer_get(const struct timer *timer);
bool timer_is_due(const struct timer *timer);
/* Moves past every expiry that is due, and returns how many there were. A timer with no interval is then disarmed. */
uint64_t timer_advance(struct timer *timer);

/* clock_nanosleep(), taking over the clock. Parks. Returns 0, or -ERESTARTNOHAND with the time that is `left`. */
long timer_sleep(struct task *task, struct guest_clock *clock, int64_t time, bool absolute, int64_t *left);
