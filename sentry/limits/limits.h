/*
 * --memory and --cpus without a cgroup: the sentry samples what its guests use, kills a command when that is too much
 * memory, and holds them all still when it is too much CPU time. Nothing here parks.
 */
#pragma once

#include "base/error.h"
#include "base/loop.h"
#include "sentry/limits/machine.h"
#include "sentry/task/wait.h"

struct kernel;

struct memory_watch {
    struct kernel *kernel;
    struct loop_timer timer;
    uint64_t used, peak;
    uint64_t stored;           /* the part of `used` that may outlive every process: memory files and the heap */
    uint64_t grace;            /* by how much the limit may be passed, for what killed commands have left stored */
    uint64_t stored_by_others; /* what was stored apart from that */
};

struct cpu_throttle {
    struct kernel *kernel;
    struct loop_timer timer;
    int64_t checked_at, used_ns; /* when the use was last read, and what it was */
    int64_t resume_at;           /* when the use so far will have been earned */
    bool is_paused;
    struct wait_queue resumed;
};

/* What kernel->limits points to. It starts zeroed. */
struct limits {
    struct memory_watch memory_watch;
    struct cpu_throttle cpu_throttle;
    struct machine_state machine;
    uint64_t output_bytes; /* sent to the host's standard streams and terminal so far */
    uint64_t disk_bytes;   /* by which files on disk have grown, less what was given back */
};

int limits_init(struct kernel *kernel, struct error *error);
void limits_destroy(struct kernel *kernel);

void memory_watch_start(struct memory_watch *watch, struct kernel *kernel);
void cpu_throttle_start(struct cpu_throttle *throttle, struct kernel *kernel);

/* Holds every guest still, or lets them go on. A command that starts meanwhile is loaded, and then held too. */
void limits_set_paused(struct kernel *kernel, bool is_paused);
/* For a new task: holds it before its guest first runs. */
void limits_hold_if_paused(struct task *task);

/* For a command's first process: should the host run out of memory, it kills a guest rather than the sentry. */
void limits_offer_to_host(const struct task *task);

/* The bytes that count against --memory, as last sampled. */
uint64_t limits_memory_in_use(const struct kernel *kernel);
/* The same, measured now and exactly. It costs a walk of each process's page tables. */
uint64_t limits_measure_memory(struct kernel *kernel);
/* The most that was sampled, or the peak resident size of one process that has ended, if that is more. */
uint64_t limits_peak_memory(const struct kernel *kernel);

/* How many of `size` more bytes --output-limit allows. */
size_t limits_output_allowance(const struct kernel *kernel, size_t size);
/* Counts `size` bytes against --output-limit, and returns how many of them may go out. Reports the limit once hit. */
size_t limits_charge_output(struct kernel *kernel, size_t size);
