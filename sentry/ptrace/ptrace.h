/*
 * Guests tracing guests, for debuggers, strace and LeakSanitizer. No request reaches the host as a ptrace call of the
 * guest's: a tracee stops by parking its fiber, and its tracer works on it through the platform.
 *
 * These are the points at which the rest of the kernel lets a tracer in. Unless it says otherwise, each runs on the
 * task's own fiber and may park there until the tracer lets it go on.
 */
#pragma once

#include "platform/platform.h"

struct task;

/* The run loop's, for a task whose `ptrace` is set. */

enum run_mode ptrace_run_mode(struct task *task);
/* The tracer may change the call in `trap`. Returns false if the call is to be skipped, with its result untouched. */
bool ptrace_syscall_entry(struct task *task, struct platform_trap *trap);
/* Once the result is set. A successful exec is reported from here. */
void ptrace_syscall_exit(struct task *task, long number);

/* SECCOMP_RET_TRACE, for any task. Returns as ptrace_syscall_entry does; with no tracer to ask, the result is set to
 * ENOSYS. */
bool ptrace_seccomp_event(struct task *task, uint16_t data, struct platform_trap *trap);

/* Signal delivery's, for a task whose `ptrace` is set. */

/* Shows the tracer a signal, which it may replace. Returns false if it has taken the signal away. */
bool ptrace_offer_signal(struct task *task, siginfo_t *info);
/* A tracee takes part in a group stop by stopping for its tracer. */
void ptrace_group_stop(struct task *task, int signo);
void ptrace_handler_entered(struct task *task);
void ptrace_take_trap(struct task *task);
