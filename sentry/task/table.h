/*
 * The process table: ids, and what a sandbox has one of (its names, its CPUs). Guests see only these ids.
 * Look-ups take constant time, return borrowed pointers, and find zombies too.
 */
#pragma once

#include "base/list.h"
#include "sentry/task/sched.h"
#include "sentry/task/usage.h"
#include "sentry/task/wait.h"

struct kernel;
struct process;
struct process_group;
struct task;

#define PID_LIMIT 262144 /* kernel.pid_max */
#define IDS_PER_PAGE 256
#define UTS_NAME_SIZE 65

#define KERNEL_RELEASE "6.8.0-agentsentry"
#define KERNEL_VERSION "#1 SMP PREEMPT_DYNAMIC"

struct tasks {
    struct list processes; /* struct process.kernel_link: all that have not been reaped, oldest first */
    struct process *init;  /* process 1 */
    unsigned task_count;   /* tasks that hold an id, zombies included */
    unsigned task_limit;
    int last_id;
    uint64_t tasks_created;
    struct cpu_mask cpus;     /* that the sandbox may run on */
    struct usage ended_usage; /* of the processes that have ended */
    struct usage cpu_shown;   /* the most that sandbox_cpu_usage() has given */
    struct list accounts;     /* struct account.link */
    struct account *acting;   /* see account_switch() */
    uint64_t heap_at_switch;
    char hostname[UTS_NAME_SIZE];
    char domain_name[UTS_NAME_SIZE];
    struct seccomp_filter *profile; /* the policy's, or NULL */
    unsigned fiber_count;
    bool is_ending;           /* since kernel_end_all_tasks() */
    struct wait_queue ending; /* woken by that */
    struct id_page *id_pages[PID_LIMIT / IDS_PER_PAGE];
};

/* Each returns NULL if there is none. */
struct task *task_find(const struct kernel *kernel, int tid);
struct process *process_find(const struct kernel *kernel, int pid);
struct process_group *group_find(const struct kernel *kernel, int pgid);
