/* What the files of sentry/ptrace/ share, and what the life of a process needs of them. */
#pragma once

#include "sentry/ptrace/ptrace.h"
#include "sentry/signal/tracee.h"

#define SYSCALL_STOP_MARK 0x80
#define MESSAGE_SYSCALL_ENTRY 1
#define MESSAGE_SYSCALL_EXIT 2

/* inspect.c: the requests that read or change a stopped tracee and leave it stopped. */

/* May park. Returns -EIO for any other request. */
long ptrace_inspect(struct ptrace_state *state, long request, uint64_t address, uint64_t data);

/* tie.c */

/* Returns 0 or -ENOMEM. */
MUST_USE int ptrace_tie(struct task *tracer, struct task *tracee, bool seized, uint32_t options);
/* Frees the tie, and lets the tracee go on, with `signo` if it is stopped for a signal. */
void ptrace_untie(struct ptrace_state *state, int signo);
void ptrace_tell_tracer(const struct ptrace_state *state, int code, int status);

/* stop.c */

/* Stops for a PTRACE_EVENT_* if the tracer has asked for that one, and returns whether it has. */
bool ptrace_event(struct task *task, int event, uint64_t message);
