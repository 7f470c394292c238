/* Job control's side of signals: stopping every thread of a process, continuing them, and telling the parent. */
#include "sentry/signal/internal.h"
#include "sentry/signal/tracee.h"
#include "sentry/task/session.h"

static siginfo_t child_info(int signo, int code, int status, struct cpu_time used)
{
    siginfo_t info = signal_info(signo, code);

    info.si_status = status;
    info.si_utime = used.user / NS_PER_TICK;
    info.si_stime = used.system / NS_PER_TICK;
    return info;
}

bool signal_notify_exit(struct process *parent, const struct process *child, int signo, int code, int status)
{
    if (!signal_is_valid(signo) || !parent->signals.handlers)
        return false;
    const struct signal_action *action = action_of(parent, SIGCHLD);
    if (signo == SIGCHLD && action->handler == HANDLER_IGNORE)
        return true;

    struct cpu_time used = { child->final_usage.user_ns, child->final_usage.system_ns };
    siginfo_t info = child_info(signo, code, status, used);
    info.si_pid = child->pid;
    info.si_uid = child->leader->cred->uid.real;
    signal_send_process(parent, &info);
    return signo == SIGCHLD && (action->flags & SA_NOCLDWAIT);
}

void signal_notify_change(struct process *receiver, const struct task *child, int code, int status)
{
    if (!receiver || !receiver->signals.handlers)
        return;
    const struct signal_action *action = action_of(receiver, SIGCHLD);
    bool is_stop = code == CLD_STOPPED || code == CLD_CONTINUED || code == CLD_TRAPPED;
    if (action->handler == HANDLER_IGNORE || (is_stop && (action->flags & SA_NOCLDSTOP)))
        return;

    if (receiver->signals.queue.pending & SIGNAL_BIT(SIGCHLD))
        return;
    /* A tracer hears of every syscall, and reading the CPU time costs three host calls. */
    struct cpu_time used = { 0 };
    if (code != CLD_TRAPPED)
        used = process_cpu_time(child->process);
    siginfo_t info = child_info(SIGCHLD, code, status, used);
    info.si_pid = child->tid;
    info.si_uid = child->cred->uid.real;
    signal_send_process(receiver, &info);
}

/* Records it for wait(), and wakes the parent. */
static void report_change(struct process *process, int stop_signal, bool continued)
{
    process->unreported_stop = stop_signal;
    process->unreported_continue = continued;
    if (process->parent)
        wait_queue_wake(&process->parent->child_events, WAIT_ANY);
}

/* A parent that is also the tracer hears of a stop in that role. */
static bool parent_traces(const struct process *process)
{
    const struct task *tracer = ptrace_tracer(process->leader);

    return tracer && tracer->process == process->parent;
}

void group_stop_begin(struct process *process, int signo)
{
    if (!process->signals.stop_signal)
        process->signals.stop_signal = signo;
    list_for_each(task, &process->tasks, struct task, process_link) {
        if (!task->signals.exiting && !task->signals.stopped) {
            task->signals.must_stop = true;
            signal_interrupt(task);
        }
    }
}

static bool every_thread_has_stopped(const struct process *process)
{
    list_for_each(task, &process->tasks, struct task, process_link) {
        if (task->signals.must_stop)
            return false;
    }
    return true;
}

void group_stop_leave_queue(struct task *task)
{
    struct process *process = task->process;

    if (!task->signals.must_stop)
        return;
    task->signals.must_stop = false;
    if (process->signals.stopped || !process->signals.stop_signal || !every_thread_has_stopped(process))
        return;
    process->signals.stopped = true;
    if (parent_traces(process))
        return;
    report_change(process, process->signals.stop_signal, false);
    const struct session *session = process_session(process);
    if (session->tty)
        session->tell_tty_of_stop(session->tty);
    signal_notify_change(process->parent, process->leader, CLD_STOPPED, process->signals.stop_signal);
}

void ptrace_resume(struct ptrace_state *state, enum resume_mode mode, int signo)
{
    struct ptrace_stop *stop = TAKE(state->stop);

    state->mode = mode;
    if (!stop)
        return;
    stop->signo = signo;
    stop->resumed = true;
    fiber_wake(state->task->fiber);
}

void ptrace_request_trap(struct ptrace_state *state)
{
    if (state->stop && state->stop->listening)
        ptrace_resume(state, state->mode, 0);
    state->trap_is_due = true;
    signal_interrupt(state->task);
}

void group_stop_end(struct process *process)
{
    process->signals.continuations++;
    if (!process->signals.stop_signal)
        return;
    process->signals.stop_signal = 0;
    process->signals.stopped = false;
    list_for_each(task, &process->tasks, struct task, process_link) {
        bool was_stopped = task->signals.stopped;
        task->signals.must_stop = task->signals.stopped = false;
        if (was_stopped)
            task_wake(task);
        if (task->ptrace && task->ptrace->seized && !task->must_exit)
            ptrace_request_trap(task->ptrace);
    }
    report_change(process, 0, true);
    signal_notify_change(process->parent, process->leader, CLD_CONTINUED, SIGCONT);
}
