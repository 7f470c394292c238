/* The timers that a process embeds. It starts zeroed: a child inherits none. */
#pragma once

#include "base/list.h"

#define INTERVAL_TIMER_COUNT 3

struct process_timers {
    struct process_timer *interval[INTERVAL_TIMER_COUNT]; /* by ITIMER_*, made on first use */
    struct process_timer *cpu_limit;                      /* while RLIMIT_CPU is finite */
    struct list posix;
    unsigned posix_count;
    int next_posix_id;
};
