/* Resource limits. Each is enforced by whatever owns the resource; the host enforces those on the address space. */
#pragma once

#include <stdint.h>
#include <sys/resource.h>

struct policy_limits;
struct process;
struct kernel;
struct task;

#define RLIMIT_COUNT 16
#define RLIMIT_UNLIMITED UINT64_MAX
#define RLIMIT_MAX_FILES 1048576 /* fs.nr_open */

/* Laid out as the guest's struct rlimit64. */
struct rlimit_pair {
    uint64_t soft, hard;
};

/* The soft limit on a RLIMIT_* resource. */
uint64_t task_rlimit(const struct task *task, int resource);

/* The limits of a process started from nothing. */
void rlimits_init(struct rlimit_pair limits[RLIMIT_COUNT], const struct policy_limits *policy);

/* Parks. Passes on those that the host enforces. */
void rlimits_apply_on_host(struct task *task);
/* Parks. The same for a new command, which still has the limits that the sentry had at rlimits_note_inherited(). */
void rlimits_start_on_host(struct task *task);
void rlimits_note_inherited(struct kernel *kernel);
