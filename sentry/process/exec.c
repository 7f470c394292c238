/* What execve() does to the process table: the siblings end, and whichever task made the call becomes the leader. */
#include "sentry/process/exec.h"

#include <linux/personality.h>
#include <string.h>

#include "sentry/ipc/aio.h"
#include "sentry/process/futex.h"
#include "sentry/process/internal.h"
#include "sentry/task/exit.h"
#include "sentry/task/ids.h"
#include "sentry/task/task.h"

static int end_siblings(struct task *task)
{
    struct process *process = task->process;

    list_for_each(sibling, &process->tasks, struct task, process_link) {
        if (sibling != task)
            task_begin_exit(sibling, 0);
    }
    while (process->task_count > 1) {
        if (task_wait_as(task, WAIT_KILLABLE, &process->events, WAIT_ANY, NO_DEADLINE) < 0)
            return -EINTR;
    }
    return 0;
}

/* The two trade ids, so that the old leader gives up the one that is no longer needed. */
static void take_over_from_leader(struct task *task)
{
    struct process *process = task->process;
    struct task *leader = process->leader;

    leader->tid = task->tid;
    task->tid = process->pid;
    task->start_ns = leader->start_ns;
    ids_set(task->kernel->tasks, leader->tid, ID_TASK, leader);
    ids_set(task->kernel->tasks, task->tid, ID_TASK, task);
    process->leader = task;
    task_release(leader);
}

int task_begin_exec(struct task *task)
{
    if (task->must_exit || end_siblings(task) < 0)
        return -EINTR;
    futex_release_all(task);
    if (!task_is_leader(task))
        take_over_from_leader(task);
    return 0;
}

void task_finish_exec(struct task *task, const struct cred *cred, bool is_secure, const char *path)
{
    struct process *process = task->process;
    const char *slash = strrchr(path, '/');

    cred_put(task->cred);
    task->cred = cred;
    task_set_comm(task, slash ? slash + 1 : path);
    if (is_secure) {
        task->parent_death_signal = 0;
        task->personality &= ~PER_CLEAR_ON_SETID;
    }
    process->is_dumpable = !is_secure;
    aio_forget_process(process);
    process->has_execed = true;
    process->borrows_memory = false;
    process->exit_signal = SIGCHLD;
    task_free_vfork_parent(task);
}
