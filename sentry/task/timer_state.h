/* The timers that a process embeds. It starts zeroed: a child inherits none. */
#pragma once

#include "base/hash.h"

#define INTERVAL_TIMER_COUNT 3

struct process_timers {
    struct process_timer *interval[INTERVAL_TIMER_COUNT]; /* by ITIMER_*, made on first use */
    struct process_timer *cpu_limit;                      /* while RLIMIT_CPU is finite */
    struct hash_table posix;                              /* by id */
    int next_posix_id;
};

/* What a thread embeds for cpu_signal.c. It starts zeroed. */
struct cpu_sampling {
    int64_t seen;    /* its CPU time when last read */
    int64_t sampled; /* the part of that for which it has had signals */
    unsigned rest;   /* expiries to let pass before the next reading */
};
