/* The end of a task, and of its process once it is the last: resources go, orphans move, and the parent hears. */

#include "sentry/task/exit.h"
#include "sentry/ipc/ipc.h"
#include "sentry/mm/mm.h"
#include "sentry/process/futex.h"
#include "sentry/process/internal.h"
#include "sentry/process/spawn.h"
#include "sentry/signal/signal.h"
#include "sentry/task/observe.h"
#include "sentry/task/session.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/fd_table.h"

void process_reap(struct process *process)
{
    struct task *leader = TAKE(process->leader);

    if (process->kernel->tasks->init == process)
        process->kernel->tasks->init = NULL;
    list_remove(&process->sibling_link);
    list_remove(&process->kernel_link);
    process->parent = NULL;
    process->creator = NULL;
    process_join_group(process, NULL);
    process_signals_destroy(process);
    wait_queue_wake(&process->events, POLLIN | POLLHUP);
    task_release(leader);
}

void process_notify_parent(struct process *process)
{
    if (ptrace_withholds_exit(process))
        return;
    struct process *parent = process->parent;
    int status = process->exit_status;
    bool is_unwanted =
        !parent || process_is_reaper(parent) || process->is_stillborn ||
        signal_notify_exit(parent, process, process->exit_signal, exit_status_code(status), exit_status_value(status));

    if (parent)
        wait_queue_wake(&parent->child_events, WAIT_ANY);
    if (is_unwanted) {
        process_reap(process);
        return;
    }
    list_move_to_end(&parent->zombies, &process->sibling_link);
}

static void send_parent_death_signals(const struct task *parent, struct process *child)
{
    list_for_each(task, &child->tasks, struct task, process_link) {
        if (task->parent_death_signal) {
            siginfo_t info = signal_info_from(parent, task->parent_death_signal, SI_USER);
            signal_send_process(child, &info);
        }
    }
}

/* A child belongs to the thread that made it, and passes to one of that thread's siblings. */
static void disown_children(struct task *task)
{
    struct process *process = task->process;
    struct task *heir = list_first(&process->tasks, struct task, process_link);

    if (!task->has_forked)
        return;
    list_for_each(child, &process->children, struct process, sibling_link) {
        if (child->creator == task) {
            child->creator = heir;
            send_parent_death_signals(task, child);
        }
    }
    list_for_each(child, &process->zombies, struct process, sibling_link) {
        if (child->creator == task)
            child->creator = heir;
    }
    if (heir)
        heir->has_forked = true;
}

static struct process *find_adopter(const struct process *process)
{
    for (struct process *ancestor = process->parent; ancestor; ancestor = ancestor->parent) {
        if (ancestor->is_subreaper)
            return ancestor;
    }
    struct process *init = process->kernel->tasks->init;
    return init == process ? NULL : init;
}

static void adopt(struct process *adopter, struct process *child)
{
    list_remove(&child->sibling_link);
    child->parent = adopter;
    resident_close(&child->resident);

    child->exit_signal = SIGCHLD;
    if (!adopter)
        return;
    list_append(&adopter->children, &child->sibling_link);
    child->creator = list_first(&adopter->tasks, struct task, process_link);
    child->creator->has_forked = true;
}

/* Hangs up and continues a group that is orphaned and has a stopped member. */
static void group_hang_up_if_stranded(struct process_group *group)
{
    bool has_stopped_member = false;

    list_for_each(member, &group->members, struct process, group_link)
        has_stopped_member |= !process_is_zombie(member) && member->signals.stopped;
    if (has_stopped_member && group_is_orphaned(group)) {
        group_raise(group, SIGHUP);
        group_raise(group, SIGCONT);
    }
}

static void give_away_children(struct process *process)
{
    if (list_is_empty(&process->children) && list_is_empty(&process->zombies))
        return;
    struct process *adopter = find_adopter(process);

    list_for_each_safe(child, &process->children, struct process, sibling_link) {
        adopt(adopter, child);
        if (process_anchors_group(process, child->group))
            group_hang_up_if_stranded(child->group);
    }
    list_for_each_safe(child, &process->zombies, struct process, sibling_link) {
        adopt(adopter, child);
        process_notify_parent(child);
    }
}

/* `last` is the task that has just ended. */
static void finish_process(struct task *last)
{
    struct process *process = last->process;
    struct kernel *kernel = process->kernel;

    if (!process->is_exiting)
        process->exit_status = last->exit_status;
    process->is_exiting = true;
    usage_add(&kernel->tasks->ended_usage, &process->final_usage);
    usage_add(&process->account->ended_usage, &process->final_usage);
    process->account->process_count--;
    timers_destroy(process);
    ipc_process_exit(process);
    if (process_leads_session(process) && !process->watcher)
        tty_end_session(process_session(process));
    give_away_children(process);
    if (process_anchors_group(process->parent, process->group))
        group_hang_up_if_stranded(process->group);

    if (!process->is_stillborn)
        observe_event(last, &(struct event){ .kind = EVENT_EXIT, .number = process->exit_status });
    if (process->watcher)
        process->watcher->exited(process->watcher, process);
    if (process == kernel->tasks->init)
        kernel_end_all_tasks(kernel);
    process_notify_parent(process);
}

void task_free_vfork_parent(struct task *task)
{
    if (!task->holds_vfork_parent)
        return;
    task->holds_vfork_parent = false;
    wait_queue_wake(&task->process->events, POLLPRI);
}

static void end_host_thread(struct task *task)
{
    struct rusage usage;

    task_run_work(task);
    if (task->thread && platform_exit(TAKE(task->thread), &usage))
        task->process->final_usage = usage_from_rusage(&usage);
    task_run_work(task);
}

static void close_files(struct task *task)
{
    fd_table_put(TAKE(task->fds));
    fs_context_put(TAKE(task->fs));
}

static void become_zombie(struct task *task)
{
    AUTO_TASK struct task *held = task_get(task);
    struct process *process = task->process;
    struct kernel *kernel = task->kernel;

    held->state = TASK_ZOMBIE;
    list_remove(&task->process_link);
    process->task_count--;
    disown_children(task);
    wait_queue_wake(&process->events, process_is_zombie(process) ? POLLIN : POLLPRI);
    if (!task_is_leader(task))
        task_release(task);
    if (process_is_zombie(process))
        finish_process(task);
    if (TAKE(task->fiber)) {
        account_switch(kernel, NULL);
        kernel->tasks->fiber_count--;
        kernel_stop_if_empty(kernel);
    }
}

void task_finish(struct task *task)
{
    task->must_exit = true;
    ptrace_task_exiting(task);
    task->state = TASK_EXITING;
    signal_task_exit(task);
    if (task->thread)
        futex_release_all(task);
    task_free_vfork_parent(task);
    close_files(task);
    end_host_thread(task);
    mm_put(TAKE(task->mm));
    become_zombie(task);
}

void task_discard(struct task *task)
{
    task->process->is_stillborn = true;
    close_files(task);
    become_zombie(task);
}
