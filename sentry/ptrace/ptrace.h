/*
 * Guests tracing guests, for debuggers, strace and LeakSanitizer. No request reaches the host as a ptrace call of the
 * guest's: a tracee stops by parking its fiber, and its tracer works on it through the platform.
 *
 * These are the points at which the rest of the kernel lets a tracer in. Unless it says otherwise, each runs on the
 * task's own fiber and may park there until the tracer lets it go on.
 */
#pragma once

#include "platform/platform.h"

struct process;
struct task;
struct wait_report;
struct wait_request;

/* The run loop's, for a task whose `ptrace` is set. */

enum run_mode ptrace_run_mode(struct task *task);
/* The tracer may change the call in `trap`. Returns false if the call is to be skipped, with its result untouched. */
bool ptrace_syscall_entry(struct task *task, struct platform_trap *trap);
/* Once the result is set. A successful exec is reported from here. */
void ptrace_syscall_exit(struct task *task, long number);

/* For any task, and cheap for one that is not traced. */

/* SECCOMP_RET_TRACE. Returns as ptrace_syscall_entry does; with no tracer to ask, the result is set to ENOSYS. */
bool ptrace_seccomp_event(struct task *task, uint16_t data, struct platform_trap *trap);
/* Before the child first runs. */
void ptrace_cloned(struct task *parent, struct task *child, uint64_t clone_flags, int exit_signal);
void ptrace_vfork_done(struct task *parent, int child_id);
/* While it still has its thread and its memory. Also lets go of those that it traces. */
void ptrace_task_exiting(struct task *task);

/* These never park. */

/* As it gives up its id. */
void ptrace_task_released(struct task *task);
/* Whether a tracer must hear of this zombie before its parent. If so, process_notify_parent() is called afterwards. */
bool ptrace_withholds_exit(struct process *process);
/* wait()'s search among tracees. Returns 1 with a report, 0 if one may have a report later, or -ECHILD. */
int ptrace_collect(struct task *waiter, const struct wait_request *request, struct wait_report *report);
bool ptrace_is_stopped(const struct task *task);
/* Borrowed; NULL if it is not traced. */
struct task *ptrace_tracer(const struct task *task);

/* Signal delivery's, for a task whose `ptrace` is set. */

/* Shows the tracer a signal, which it may replace. Returns false if it has taken the signal away. */
bool ptrace_offer_signal(struct task *task, siginfo_t *info);
/* A tracee takes part in a group stop by stopping for its tracer. */
void ptrace_group_stop(struct task *task, int signo);
void ptrace_handler_entered(struct task *task);
/* Makes a seized tracee tell of a SIGCONT. Never parks; from any fiber. */
void ptrace_group_continued(struct task *task);
/* Whether PTRACE_INTERRUPT or the like awaits ptrace_take_trap(). */
bool ptrace_trap_is_due(const struct task *task);
void ptrace_take_trap(struct task *task);
