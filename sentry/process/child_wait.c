/* Finds a child with something to report. Zombies have a list of their own, so the usual wait searches nothing. */
#include "sentry/process/child_wait.h"

#include <sys/wait.h>

#include "sentry/process/internal.h"
#include "sentry/task/exit.h"
#include "sentry/task/session.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

#define STATUS_CONTINUED 0xffff

static bool is_wanted(const struct task *task, const struct wait_request *request, const struct process *child)
{
    bool is_clone = child->exit_signal != SIGCHLD;

    if (request->pgid && child->group->id != request->pgid)
        return false;
    if (request->options & __WNOTHREAD && child->creator != task)
        return false;
    return request->options & __WALL || is_clone == !!(request->options & __WCLONE);
}

static int fill_report(const struct wait_request *request, const struct process *child, int code, int value,
                       struct wait_report *report)
{
    *report =
        (struct wait_report){ .pid = child->pid, .uid = child->leader->cred->uid.real, .code = code, .value = value };
    if (code == CLD_STOPPED)
        report->status = stop_status(value);
    else
        report->status = code == CLD_CONTINUED ? STATUS_CONTINUED : child->exit_status;
    if (request->wants_usage || process_is_zombie(child)) {
        report->usage = process_usage(child);
        usage_add(&report->usage, &child->children_usage);
    }
    return 1;
}

static int collect_zombie(const struct wait_request *request, struct process *child, struct wait_report *report)
{
    if (!(request->options & WEXITED))
        return -ECHILD;
    fill_report(request, child, exit_status_code(child->exit_status), exit_status_value(child->exit_status), report);
    if (!(request->options & WNOWAIT)) {
        usage_add(&child->parent->children_usage, &report->usage);
        io_counts_add(&child->parent->reads, child->reads);
        io_counts_add(&child->parent->writes, child->writes);
        process_reap(child);
    }
    return 1;
}

/* Returns 1 with a report, 0 if the child may have one later, or -ECHILD. */
static int consider(const struct task *task, const struct wait_request *request, struct process *child,
                    struct wait_report *report)
{
    bool keep = request->options & WNOWAIT;

    if (!is_wanted(task, request, child))
        return -ECHILD;
    if (process_is_zombie(child))
        return child->leader->ptrace ? 0 : collect_zombie(request, child, report);
    if (child->is_exiting)
        return 0;
    if (request->options & WSTOPPED && child->unreported_stop) {
        int signo = child->unreported_stop;
        child->unreported_stop = keep ? signo : 0;
        return fill_report(request, child, CLD_STOPPED, signo, report);
    }
    if (request->options & WCONTINUED && child->unreported_continue) {
        child->unreported_continue = keep;
        return fill_report(request, child, CLD_CONTINUED, SIGCONT, report);
    }
    return 0;
}

static int search_children(const struct task *task, const struct wait_request *request, struct wait_report *report)
{
    struct process *parent = task->process;
    int best = -ECHILD;

    if (request->pid) {
        struct process *child = process_find(task->kernel, request->pid);
        return child && child->parent == parent ? consider(task, request, child, report) : -ECHILD;
    }
    list_for_each(child, &parent->zombies, struct process, sibling_link) {
        if (consider(task, request, child, report) > 0)
            return 1;
    }
    list_for_each(child, &parent->children, struct process, sibling_link) {
        int result = consider(task, request, child, report);
        if (result > 0 || (result == 0 && !(request->options & (WSTOPPED | WCONTINUED))))
            return result;
        best = MAX(best, result);
    }
    return best;
}

int task_wait_for_child(struct task *task, const struct wait_request *request, struct wait_report *report)
{
    for (;;) {
        int traced = ptrace_collect(task, request, report);
        int result = traced > 0 ? traced : search_children(task, request, report);
        result = MAX(result, traced);
        if (result != 0 || request->options & WNOHANG)
            return result;
        result = task_wait(task, &task->process->child_events, WAIT_ANY, NO_DEADLINE);
        if (result < 0)
            return result;
    }
}
