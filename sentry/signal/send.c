/* Sending a signal: its effects on a stop, whether it is worth queueing, and which thread is to take it. */
#include <string.h>

#include "sentry/signal/internal.h"
#include "sentry/signal/tracee.h"
#include "sentry/signal/x86_64/frame.h"
#include "sentry/task/exit.h"
#include "sentry/task/session.h"

siginfo_t signal_info(int signo, int code)
{
    siginfo_t info;

    memset(&info, 0, sizeof(info));
    info.si_signo = signo;
    info.si_code = code;
    return info;
}

siginfo_t signal_info_from(const struct task *sender, int signo, int code)
{
    siginfo_t info = signal_info(signo, code);

    info.si_pid = sender->process->pid;
    info.si_uid = sender->cred->uid.real;
    return info;
}

static bool blocks(const struct task *task, int signo)
{
    return ((task->signals.blocked | task->signals.awaited) & SIGNAL_BIT(signo)) != 0;
}

static const struct task *first_receiver(const struct process *process)
{
    list_for_each(task, &process->tasks, struct task, process_link) {
        if (!task->signals.exiting)
            return task;
    }
    return NULL;
}

/* Does what sending does at once. Returns whether the signal is to be queued. `task` is NULL for any thread. */
static bool prepare(struct process *process, struct task *task, const siginfo_t *info)
{
    int signo = info->si_signo;
    const struct task *judge = task ? task : first_receiver(process);

    if (process->is_exiting || process_is_reaper(process) || !judge || judge->signals.exiting)
        return false;

    if (SIGNAL_BIT(signo) & STOP_SIGNALS) {
        signal_discard_everywhere(process, SIGNAL_BIT(SIGCONT));
    } else if (signo == SIGCONT) {
        signal_discard_everywhere(process, STOP_SIGNALS);
        group_stop_end(process);
    }
    /* The disposition of a blocked signal may change before it is let through, and a tracer sees every signal. */
    return blocks(judge, signo) || judge->ptrace || signal_effect(process, info) != EFFECT_NONE;
}

static bool can_take_now(const struct task *task, int signo)
{
    return !(task->signals.blocked & SIGNAL_BIT(signo)) && !task->signals.exiting && !task->signals.stopped;
}

/* The leader comes first, as programs expect. A thread that is busy with another signal is the last resort. */
static struct task *choose_thread(struct process *process, int signo)
{
    struct task *busy = NULL;

    list_for_each(task, &process->tasks, struct task, process_link) {
        if (!can_take_now(task, signo))
            continue;
        if (!task->signals.interrupted && !ptrace_is_stopped(task))
            return task;
        busy = busy ? busy : task;
    }
    return busy;
}

static void announce(struct process *process, struct task *task, const siginfo_t *info)
{
    int signo = info->si_signo;

    resident_close(&process->resident);
    wait_queue_wake(&process->signals.arrivals, POLLIN);
    if (!task)
        task = choose_thread(process, signo);
    if (!task || !can_take_now(task, signo))
        return;
    /* Death need not wait for the thread to come by: it may be in a wait that only death ends. */
    if (signal_effect(process, info) == EFFECT_TERMINATE && !blocks(task, signo) && !task->ptrace)
        process_begin_exit(process, signo);
    else
        signal_interrupt(task);
}

static struct signal_queue *queue_of(struct process *process, struct task *task)
{
    return task ? &task->signals.queue : &process->signals.queue;
}

static int send_to(struct process *process, struct task *task, const siginfo_t *info)
{
    struct signal_queue *queue = queue_of(process, task);

    if (!prepare(process, task, info))
        return 0;
    if (info->si_signo == SIGKILL) {
        process_begin_exit(process, SIGKILL);
        return 0;
    }
    if (info->si_signo < SIGNAL_FIRST_REALTIME && (queue->pending & SIGNAL_BIT(info->si_signo)))
        return 0;
    int error = signal_queue_add(process, queue, info);
    if (!error)
        announce(process, task, info);
    return error;
}

bool signal_send_entry(struct process *process, struct task *task, struct queued_signal *entry)
{
    if (entry->info.si_signo == SIGKILL) {
        send_to(process, task, &entry->info);
        return false;
    }
    if (!prepare(process, task, &entry->info))
        return false;
    signal_queue_link(queue_of(process, task), entry);
    announce(process, task, &entry->info);
    return true;
}

int signal_send_process(struct process *process, const siginfo_t *info)
{
    return send_to(process, NULL, info);
}

int signal_send_task(struct task *task, const siginfo_t *info)
{
    return send_to(task->process, task, info);
}

void signal_raise_process(struct process *process, int signo)
{
    siginfo_t info = signal_info(signo, SI_KERNEL);

    signal_send_process(process, &info);
}

void group_raise(struct process_group *group, int signo)
{
    list_for_each(member, &group->members, struct process, group_link)
        signal_raise_process(member, signo);
}

void signal_raise_task(struct task *task, int signo)
{
    siginfo_t info = signal_info_from(task, signo, SI_USER);

    signal_send_task(task, &info);
}

void signal_from_host(struct task *task, const siginfo_t *info)
{
    if (signal_is_valid(info->si_signo))
        signal_raise_process(task->process, info->si_signo); /* without its details, which hold the host's ids */
}

void signal_force(struct task *task, const siginfo_t *info)
{
    int signo = info->si_signo;
    struct signal_action *action = action_of(task->process, signo);

    if (signal_blocked_or_ignored(task, signo)) {
        action->handler = HANDLER_DEFAULT;
        task->signals.blocked &= ~SIGNAL_BIT(signo);
    }
    if (action->handler == HANDLER_DEFAULT && !task->ptrace) {
        process_begin_exit(task->process, signo);
        return;
    }
    frame_record_fault(task, info);
    signal_send_task(task, info);
}
