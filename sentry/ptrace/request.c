/* ptrace(): who may trace whom, and the requests that start, resume and end tracing. */
#include "sentry/ptrace/request.h"

#include "base/fiber.h"
#include "sentry/ptrace/internal.h"
#include "sentry/signal/internal.h"
#include "sentry/task/table.h"

/* PTRACE_O_SUSPEND_SECCOMP is left out: nothing in the sandbox may lift a filter. */
#define KNOWN_OPTIONS (0xffUL | PTRACE_O_EXITKILL)

static int be_traced_by_parent(struct task *task)
{
    struct task *parent = task->process->creator;

    if (task->ptrace || !parent || !parent->thread || parent->must_exit)
        return -EPERM;
    return ptrace_tie(parent, task, false, 0);
}

static int attach(struct task *tracer, struct task *tracee, bool seize, uint32_t options)
{
    if (tracee->process == tracer->process || tracee->ptrace || !tracee->thread || tracee->must_exit ||
        !task_may_inspect(tracer, tracee, INSPECT_BY_REAL_IDS))
        return -EPERM;
    int error = ptrace_tie(tracer, tracee, seize, options);
    if (error)
        return error;
    if (tracee->signals.stopped) {
        /* It leaves the group stop, and joins it again as a tracee. */
        tracee->signals.stopped = false;
        tracee->signals.must_stop = true;
        signal_interrupt(tracee);
    }
    if (!seize) {
        siginfo_t info = signal_info(SIGSTOP, SI_KERNEL);
        signal_send_task(tracee, &info);
    }
    return 0;
}

static int resume(struct ptrace_state *state, enum resume_mode mode, uint64_t signo)
{
    if (signo > SIGNAL_MAX)
        return -EIO;
    ptrace_resume(state, mode, (int)signo);
    return 0;
}

static int listen_for_change(struct ptrace_state *state)
{
    if (!state->seized || state->stop->code >> 8 != PTRACE_EVENT_STOP)
        return -EIO;
    state->stop->listening = state->stop->reported = true;
    if (state->trap_is_due)
        ptrace_request_trap(state);
    return 0;
}

static long inspect(struct ptrace_state *state, long request, uint64_t address, uint64_t data)
{
    struct ptrace_stop *stop = state->stop;

    stop->inspected = true;
    long result = ptrace_inspect(state, request, address, data);
    stop->inspected = false;
    if (state->task->must_exit || list_is_linked(&state->task->remapping.work.link))
        fiber_wake(state->task->fiber);
    return result;
}

static long serve_stopped(struct ptrace_state *state, long request, uint64_t address, uint64_t data)
{
    switch (request) {
    case PTRACE_CONT:
        return resume(state, RESUME_CONTINUE, data);
    case PTRACE_SYSCALL:
        return resume(state, RESUME_TO_SYSCALL, data);
    case PTRACE_SYSEMU:
        return resume(state, RESUME_TO_SKIPPED_SYSCALL, data);
    case PTRACE_SINGLESTEP:
        return resume(state, RESUME_ONE_STEP, data);
    case PTRACE_LISTEN:
        return listen_for_change(state);
    case PTRACE_DETACH:
        if (data > SIGNAL_MAX)
            return -EIO;
        ptrace_untie(state, (int)data);
        return 0;
    case PTRACE_SETOPTIONS:
        if (data & ~KNOWN_OPTIONS)
            return -EINVAL;
        state->options = data;
        return 0;
    default:
        return inspect(state, request, address, data);
    }
}

static long serve_tracee(struct ptrace_state *state, long request, uint64_t address, uint64_t data)
{
    switch (request) {
    case PTRACE_KILL:
        signal_raise_process(state->task->process, SIGKILL);
        return 0;
    case PTRACE_INTERRUPT:
        if (!state->seized)
            return -EIO;
        ptrace_request_trap(state);
        return 0;
    default:
        if (!ptrace_is_stopped(state->task) || state->stop->listening)
            return -ESRCH;
        return serve_stopped(state, request, address, data);
    }
}

/* A task that is moving its mappings uses its host thread, even in a stop. */
static struct task *find_when_idle(struct task *task, int id)
{
    struct task *found;

    while ((found = task_find(task->kernel, id)) && ptrace_tracer(found) == task && found->remapping.is_under_way) {
        if (task_wait_as(task, WAIT_KILLABLE, NULL, 0, deadline_after(NS_PER_MS)) == -ERESTARTSYS)
            return NULL;
    }
    return found;
}

long ptrace_request(struct task *task, long request, int id, uint64_t address, uint64_t data)
{
    if (request == PTRACE_TRACEME)
        return be_traced_by_parent(task);
    struct task *tracee = find_when_idle(task, id);
    if (!tracee)
        return -ESRCH;
    if (request == PTRACE_ATTACH)
        return attach(task, tracee, false, 0);
    if (request == PTRACE_SEIZE)
        return address || (data & ~KNOWN_OPTIONS) ? -EIO : attach(task, tracee, true, data);
    return ptrace_tracer(tracee) == task ? serve_tracee(tracee->ptrace, request, address, data) : -ESRCH;
}
