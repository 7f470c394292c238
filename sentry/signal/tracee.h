/* A traced task. A stop for its tracer is one of the ways in which signals hold a task, so its state is kept here.
 * sentry/ptrace/ enters such stops. Nothing here parks. */
#pragma once

#include <sys/ptrace.h>

#include "sentry/task/task.h"

#define EVENT_CODE(event, signo) ((event) << 8 | (signo))

enum resume_mode {
    RESUME_CONTINUE,
    RESUME_TO_SYSCALL,
    RESUME_TO_SKIPPED_SYSCALL, /* PTRACE_SYSEMU */
    RESUME_ONE_STEP,
};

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

/* Death ends every stop but the one that tells of it. */
static inline bool stop_is_over(const struct task *task, const struct ptrace_stop *stop)
{
    return stop->resumed || (task->must_exit && stop->code != EVENT_CODE(PTRACE_EVENT_EXIT, SIGTRAP));
}

static inline bool ptrace_is_stopped(const struct task *task)
{
    return task->ptrace && task->ptrace->stop && !stop_is_over(task, task->ptrace->stop);
}

/* Whether PTRACE_INTERRUPT or the like awaits ptrace_take_trap(). */
static inline bool ptrace_trap_is_due(const struct task *task)
{
    return task->ptrace && task->ptrace->trap_is_due;
}

/* Borrowed; NULL if it is not traced. */
static inline struct task *ptrace_tracer(const struct task *task)
{
    return task->ptrace ? task->ptrace->tracer : NULL;
}

void ptrace_resume(struct ptrace_state *state, enum resume_mode mode, int signo);
/* Asks a seized tracee for a PTRACE_EVENT_STOP. */
void ptrace_request_trap(struct ptrace_state *state);
