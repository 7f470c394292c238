/* What the files of sentry/ptrace/ share. */
#pragma once

#include <sys/ptrace.h>

#include "sentry/ptrace/ptrace.h"
#include "sentry/task/task.h"

enum resume_mode {
    RESUME_CONTINUE,
    RESUME_TO_SYSCALL,
    RESUME_TO_SKIPPED_SYSCALL, /* PTRACE_SYSEMU */
    RESUME_ONE_STEP,
};

#define SYSCALL_STOP_MARK 0x80
#define MESSAGE_SYSCALL_ENTRY 1
#define MESSAGE_SYSCALL_EXIT 2

/* One stop, on the stack of the tracee's fiber, since it must outlast a detach. */
struct ptrace_stop {
    int code; /* what wait() shows above 0x7f: a signal, with an event above it */
    uint64_t message;
    siginfo_t *info; /* NULL in a group stop of a tracee that was not seized */
    bool reported;
    bool listening;
    bool resumed;
    bool inspected; /* the tracer is in a request, which may park, so the thread must stay */
    int signo;      /* what the tracer resumed it with */
};

/* The tie between a tracee and its tracer. It holds a reference to the tracee. */
struct ptrace_state {
    struct task *task;
    struct task *tracer;
    struct list link; /* in tracer->process->tracees */
    struct ptrace_stop *stop;
    enum resume_mode mode;
    uint32_t options;
    int known_id; /* the tracee's id before an exec made it the leader */
    int group_id; /* of its process group, once it has begun to exit */
    bool seized;
    bool trap_is_due;
    bool exited_as_leader;
    bool ended; /* only its exit is left to report */
};

/* relation.c */

/* Returns 0 or -ENOMEM. */
MUST_USE int ptrace_tie(struct task *tracer, struct task *tracee, bool seized, uint32_t options);
/* Frees the tie, and lets the tracee go on, with `signo` if it is stopped for a signal. */
void ptrace_untie(struct ptrace_state *state, int signo);
void ptrace_tell_tracer(const struct ptrace_state *state, int code, int status);

/* stop.c */

void ptrace_resume(struct ptrace_state *state, enum resume_mode mode, int signo);
/* Asks a seized tracee for a PTRACE_EVENT_STOP. */
void ptrace_request_trap(struct ptrace_state *state);
/* Stops for a PTRACE_EVENT_* if the tracer has asked for that one, and returns whether it has. */
bool ptrace_event(struct task *task, int event, uint64_t message);
/* Stops as for a SIGTRAP whose wait status is `code`. Returns the signal that the tracer resumed it with. */
int ptrace_trap(struct task *task, int code, uint64_t message);
