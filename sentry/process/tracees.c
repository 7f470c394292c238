/* A tracer as a second parent: ties pass on to children and end with a task, and wait() hears from tracees. */
#include <linux/sched.h>
#include <stdlib.h>

#include "sentry/process/child_wait.h"
#include "sentry/process/internal.h"
#include "sentry/ptrace/internal.h"
#include "sentry/signal/internal.h"
#include "sentry/task/exit.h"
#include "sentry/task/session.h"

#define STATUS_STOPPED 0x7f

/* A leader's end that was withheld now goes to its parent. */
static void let_go(struct ptrace_state *state, int signo)
{
    AUTO_TASK struct task *task = task_get(state->task);
    bool parent_is_waiting = state->ended && state->exited_as_leader;

    ptrace_untie(state, signo);
    if (parent_is_waiting)
        process_notify_parent(task->process);
}

static int event_of_clone(uint64_t flags, int exit_signal)
{
    if (flags & CLONE_VFORK)
        return PTRACE_EVENT_VFORK;
    return exit_signal == SIGCHLD ? PTRACE_EVENT_FORK : PTRACE_EVENT_CLONE;
}

static void trace_child(const struct ptrace_state *parent, struct task *child)
{
    if (ptrace_tie(parent->tracer, child, parent->seized, parent->options)) {
        process_begin_exit(child->process, SIGKILL); /* rather than let it run unseen */
    } else if (parent->seized) {
        ptrace_request_trap(child->ptrace);
    } else {
        child->signals.queue.pending |= SIGNAL_BIT(SIGSTOP);
        child->signals.interrupted = true;
    }
}

void ptrace_cloned(struct task *parent, struct task *child, uint64_t clone_flags, int exit_signal)
{
    if (!parent->ptrace)
        return;
    int event = event_of_clone(clone_flags, exit_signal);
    bool followed = !(clone_flags & CLONE_UNTRACED) && (parent->ptrace->options & 1U << event);
    if (!child->ptrace && (followed || (clone_flags & CLONE_PTRACE)))
        trace_child(parent->ptrace, child);
    if (followed)
        ptrace_event(parent, event, child->tid);
}

void ptrace_vfork_done(struct task *parent, int child_id)
{
    ptrace_event(parent, PTRACE_EVENT_VFORK_DONE, child_id);
}

static void release_tracees(struct task *tracer)
{
    list_for_each_safe(state, &tracer->process->tracees, struct ptrace_state, link) {
        if (state->tracer != tracer)
            continue;
        if (state->options & PTRACE_O_EXITKILL)
            signal_raise_process(state->task->process, SIGKILL);
        /* A signal that the tracer never saw is not lost. */
        bool unseen = state->stop && !state->stop->reported && state->stop->code <= SIGNAL_MAX;
        let_go(state, unseen ? state->stop->code : 0);
    }
}

/* Its tracees go first. So a task that waits here has a tracer that is not exiting, and none can wait in a circle. */
void ptrace_task_exiting(struct task *task)
{
    release_tracees(task);
    ptrace_event(task, PTRACE_EVENT_EXIT, task->exit_status);
    if (task->ptrace) {
        task->ptrace->exited_as_leader = task_is_leader(task);
        task->ptrace->group_id = task->process->group->id;
    }
}

static int final_status(const struct ptrace_state *state)
{
    return state->exited_as_leader ? state->task->process->exit_status : state->task->exit_status;
}

static void report_end(struct ptrace_state *state)
{
    int status = final_status(state);

    state->ended = true;
    ptrace_tell_tracer(state, exit_status_code(status), exit_status_value(status));
}

void ptrace_task_released(struct task *task)
{
    if (!task->ptrace)
        return;
    if (task->ptrace->exited_as_leader)
        let_go(task->ptrace, 0); /* a sibling's exec has taken its place */
    else
        report_end(task->ptrace);
}

bool ptrace_withholds_exit(struct process *process)
{
    struct ptrace_state *state = process->leader->ptrace;

    if (!state || state->ended)
        return state != NULL;
    if (state->tracer->process == process->parent)
        let_go(state, 0); /* it need hear only once */
    else
        report_end(state);
    return process->leader->ptrace != NULL;
}

static bool is_wanted(const struct ptrace_state *state, const struct task *waiter, const struct wait_request *request)
{
    const struct task *task = state->task;

    if (request->pid && request->pid != task->tid)
        return false;
    if (request->pgid && request->pgid != (state->ended ? state->group_id : task->process->group->id))
        return false;
    return !(request->options & __WNOTHREAD) || state->tracer == waiter;
}

static struct wait_report report_of(const struct task *task, const struct wait_request *request, int status)
{
    struct wait_report report = { .pid = task->tid, .uid = task->cred->uid.real, .status = status };

    if (request->wants_usage) {
        report.usage = process_usage(task->process);
        usage_add(&report.usage, &task->process->children_usage);
    }
    return report;
}

static void collect_stop(struct ptrace_state *state, const struct wait_request *request, struct wait_report *report)
{
    *report = report_of(state->task, request, state->stop->code << 8 | STATUS_STOPPED);
    report->code = CLD_TRAPPED;
    report->value = state->stop->code;
    state->stop->reported = !(request->options & WNOWAIT);
    /* To the back, so that a busy tracee cannot starve the others. */
    list_move_to_end(&state->tracer->process->tracees, &state->link);
}

static void collect_end(struct ptrace_state *state, const struct wait_request *request, struct wait_report *report)
{
    int status = final_status(state);

    *report = report_of(state->task, request, status);
    report->code = exit_status_code(status);
    report->value = exit_status_value(status);
    if (!(request->options & WNOWAIT))
        let_go(state, 0);
}

/* As in Linux, the end of a process comes after the ends of all its threads. */
static bool has_unreported_threads(const struct ptrace_state *leader)
{
    list_for_each(state, &leader->tracer->process->tracees, struct ptrace_state, link) {
        if (state != leader && state->task->process == leader->task->process)
            return true;
    }
    return false;
}

int ptrace_collect(struct task *waiter, const struct wait_request *request, struct wait_report *report)
{
    int result = -ECHILD;

    list_for_each(state, &waiter->process->tracees, struct ptrace_state, link) {
        if (!is_wanted(state, waiter, request) || (state->ended && !(request->options & WEXITED)))
            continue;
        if (state->ended && !(state->exited_as_leader && !request->pid && has_unreported_threads(state))) {
            collect_end(state, request, report);
            return 1;
        }
        if (ptrace_is_stopped(state->task) && !state->stop->reported) {
            collect_stop(state, request, report);
            return 1;
        }
        result = 0;
    }
    return result;
}
