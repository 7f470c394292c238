/* Time as signed nanoseconds. A deadline is a moment on CLOCK_MONOTONIC. */
#pragma once

#include <sys/time.h>
#include <time.h>

#include "base/macros.h"

#define NS_PER_US 1000L
#define NS_PER_MS 1000000L
#define NS_PER_SECOND 1000000000L
#define NS_PER_TICK (NS_PER_SECOND / 100) /* of clock_t */
#define NO_DEADLINE INT64_MAX

/* Saturates rather than overflows. */
static inline int64_t time_add(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? (b > 0 ? INT64_MAX : INT64_MIN) : sum;
}

static inline bool timespec_is_valid(struct timespec time)
{
    return time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < NS_PER_SECOND;
}

/* Saturates rather than overflows. */
static inline int64_t timespec_to_ns(struct timespec time)
{
    int64_t whole;
    if (__builtin_mul_overflow(time.tv_sec, NS_PER_SECOND, &whole))
        return time.tv_sec > 0 ? INT64_MAX : INT64_MIN;
    return time_add(whole, time.tv_nsec);
}

static inline struct timespec ns_to_timespec(int64_t ns)
{
    int64_t rest = ns % NS_PER_SECOND;
    return (struct timespec){ ns / NS_PER_SECOND - (rest < 0), rest < 0 ? rest + NS_PER_SECOND : rest };
}

static inline bool timespec_is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* For a time that is not negative. */
static inline struct timeval ns_to_timeval(int64_t ns)
{
    return (struct timeval){ ns / NS_PER_SECOND, ns % NS_PER_SECOND / NS_PER_US };
}

static inline int64_t clock_now(clockid_t clock)
{
    struct timespec now = { 0 };
    clock_gettime(clock, &now);
    return timespec_to_ns(now);
}

static inline int64_t monotonic_now(void)
{
    return clock_now(CLOCK_MONOTONIC);
}

static inline int64_t deadline_after(int64_t ns)
{
    return time_add(monotonic_now(), ns);
}
