/*
 * --memory and --cpus without a cgroup: the sentry samples what its guests use, ends them when that is too much memory,
 * and holds them still when it is too much CPU time. Nothing here parks.
 */
#pragma once

#include "base/loop.h"
#include "sentry/core/wait.h"

struct kernel;

/* Embedded in the process table. Both start zeroed. */
struct memory_watch {
    struct kernel *kernel;
    struct loop_timer timer;
    uint64_t used, peak;
};

struct cpu_throttle {
    struct kernel *kernel;
    struct loop_timer timer;
    int64_t checked_at, used_ns; /* when the use was last read, and what it was */
    int64_t resume_at;           /* when the use so far will have been earned */
    bool is_paused;
    struct wait_queue resumed;
};

void memory_watch_start(struct memory_watch *watch, struct kernel *kernel);
void cpu_throttle_start(struct cpu_throttle *throttle, struct kernel *kernel);

/* Holds every guest still, or lets them go on. A command that starts meanwhile is loaded, and then held too. */
void limits_set_paused(struct kernel *kernel, bool is_paused);
/* Holds this task before its guest next runs, if the sandbox is paused or in debt. */
void limits_hold(struct task *task);

/* The bytes that count against --memory, as last sampled. */
uint64_t limits_memory_in_use(const struct kernel *kernel);
/* The most that was sampled, or the peak resident size of one process that has ended, if that is more. */
uint64_t limits_peak_memory(const struct kernel *kernel);
