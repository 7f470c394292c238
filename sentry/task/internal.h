/* What the files of sentry/task/ share with each other only. */
#pragma once

#include "base/macros.h"

struct kernel;
struct process;
struct process_group;
struct task;

/*
 * A process with a leader and ids, in the table, as a child of `parent` (which may be NULL). It copies what it inherits
 * from `model`; without one it starts a session, as the policy says. The table holds the task's reference.
 */
MUST_USE int process_create(struct kernel *kernel, struct process *parent, struct task *model, uint64_t clone_flags,
                            struct task **leader);
/* One more task in the process of `model`. */
MUST_USE int thread_create(struct task *model, uint64_t clone_flags, struct task **task);

/* Starts the task's fiber. `body` must end by calling task_finish(). */
MUST_USE int task_start(struct task *task, void (*body)(void *argument), void *argument);
/* Parks. Tears down a task that has been told to exit, or never ran. The task may be freed. */
void task_finish(struct task *task);
/* Gives up the id of a task that has ended, and the table's reference. */
void task_release(struct task *task);
void task_free_vfork_parent(struct task *task);
void kernel_stop_if_empty(struct kernel *kernel);

/* Moves the process to `group`, or with NULL out of any. */
void process_join_group(struct process *process, struct process_group *group);
/* Whether a member with this parent keeps the group from being orphaned. */
bool process_anchors_group(const struct process *parent, const struct process_group *group);
/* Hangs up and continues a group that is orphaned and has a stopped member. */
void group_hang_up_if_stranded(struct process_group *group);

enum host_setting {
    HOST_RLIMITS = 1 << 0,
    HOST_AFFINITY = 1 << 1,
    HOST_NICE = 1 << 2,
};

/* Has the task pass a setting on to its host thread before its guest next runs. */
void task_update_host(struct task *task, enum host_setting setting);
void rlimits_apply_on_host(struct task *task);
