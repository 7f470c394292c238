/* What the files of sentry/process/ share with each other only. */
#pragma once

#include "base/macros.h"
#include "sentry/task/account.h"

struct kernel;
struct process;
struct task;
struct wait_report;
struct wait_request;

/*
 * A process with a leader and ids, in the table, as a child of `parent` (which may be NULL). It copies what it inherits
 * from `model`; without one it starts a session, as the policy says. The table holds the task's reference.
 */
MUST_USE int process_create(struct kernel *kernel, struct process *parent, struct task *model, uint64_t clone_flags,
                            struct task **leader);
/* One more task in the process of `model`. */
MUST_USE int thread_create(struct task *model, uint64_t clone_flags, struct task **task);

/* Starts the task's fiber. `body` must end by calling task_finish(). */
MUST_USE int task_start(struct task *task, MAY_WAIT void (*body)(void *argument), void *argument);
/* Parks. Tears down a task that has been told to exit, or never ran. The task may be freed. */
void task_finish(struct task *task);
/* Never parks. The same for a leader that nothing has seen, and that has no host thread. */
void task_discard(struct task *task);
/* Gives up the id of a task that has ended, and the table's reference. */
void task_release(struct task *task);
void task_free_vfork_parent(struct task *task);

/* Hands a zombie to its parent, or reaps it if nobody will wait for it. */
void process_notify_parent(struct process *process);
/* Removes a zombie from the table. The process may be freed. */
void process_reap(struct process *process);

/* tracees.c. Each is cheap for a task that is not traced. The first three may park until a tracer lets it go on. */

/* Before the child first runs. */
void ptrace_cloned(struct task *parent, struct task *child, uint64_t clone_flags, int exit_signal);
void ptrace_vfork_done(struct task *parent, int child_id);
/* While it still has its thread and its memory. Also lets go of those that it traces. */
void ptrace_task_exiting(struct task *task);
/* As it gives up its id. */
void ptrace_task_released(struct task *task);
/* Whether a tracer must hear of this zombie before its parent. If so, process_notify_parent() is called afterwards. */
bool ptrace_withholds_exit(struct process *process);
/* wait()'s search among tracees. Returns 1 with a report, 0 if one may have a report later, or -ECHILD. */
int ptrace_collect(struct task *waiter, const struct wait_request *request, struct wait_report *report);

/* For a new process. One that has a model joins its account by itself. */
void process_join_account(struct process *process, struct account *account);
