/* What a task has asked of the scheduler. The host schedules; the affinity and a raised nice value are passed on to it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct task;

#define CPU_MASK_BITS 1024
#define NICE_MIN (-20)
#define NICE_MAX 19
#define REALTIME_PRIORITY_MAX 99
#define DEFAULT_TIMER_SLACK_NS 50000

/* In the host's numbering, which the vDSO's getcpu() gives away. */
struct cpu_mask {
    uint64_t words[CPU_MASK_BITS / 64];
};

struct task_sched {
    struct cpu_mask affinity;
    int policy;   /* SCHED_* */
    int priority; /* real-time */
    int nice;
    int io_priority;
    bool reset_on_fork;
    uint64_t timer_slack_ns;
};

static inline bool cpu_mask_has(const struct cpu_mask *mask, unsigned cpu)
{
    return (mask->words[cpu / 64] >> (cpu % 64) & 1) != 0;
}

unsigned cpu_mask_count(const struct cpu_mask *mask);

/* `parent` is NULL for a process started from nothing. */
void task_sched_init(struct task *task, const struct task *parent);

/* Narrows `mask` to the sandbox's CPUs and applies it. Returns 0, or -EINVAL if none is left. */
int task_set_affinity(struct task *task, const struct cpu_mask *mask);

/* Whether `caller` may change how `target` is scheduled. */
bool task_may_schedule(const struct task *caller, const struct task *target);

/* setpriority() for one task. Returns 0, -EPERM or -EACCES. */
int task_set_nice(const struct task *caller, struct task *target, int nice);

struct sched_request {
    int policy;
    int priority;
    int nice; /* within NICE_MIN and NICE_MAX */
    bool reset_on_fork;
};

bool sched_policy_is_known(int policy);
bool sched_policy_is_realtime(int policy);

/* sched_setscheduler() and its kin. Returns 0, -EINVAL or -EPERM. */
int task_set_scheduler(const struct task *caller, struct task *target, const struct sched_request *request);

enum host_setting {
    HOST_RLIMITS = 1 << 0,
    HOST_AFFINITY = 1 << 1,
    HOST_NICE = 1 << 2,
};

/* Has the task pass a setting on to its host thread before its guest next runs. */
void task_update_host(struct task *task, enum host_setting setting);
