/*
 * A new thread or process. It enters the table before the host is asked for its thread, which parks: so a signal to
 * its group, or the end of its process, cannot miss it.
 */
#include "sentry/process/clone.h"

#include <linux/sched.h>

#include "sentry/mm/mm.h"
#include "sentry/poll/pidfd.h"
#include "sentry/process/internal.h"
#include "sentry/run/run.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"
#include "sentry/vfs/fd_table.h"

#define NAMESPACE_FLAGS                                                                                          \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | \
     CLONE_NEWTIME)

int check_namespace_flags(const struct task *task, uint64_t flags)
{
    if (!(flags & NAMESPACE_FLAGS))
        return 0;
    return flags & CLONE_NEWUSER || task_has_capability(task, CAP_SYS_ADMIN) ? -EINVAL : -EPERM;
}

static int check_request(const struct task *task, const struct clone_request *request)
{
    uint64_t flags = request->flags;

    if ((flags & CLONE_THREAD && !(flags & CLONE_SIGHAND)) || (flags & CLONE_SIGHAND && !(flags & CLONE_VM)) ||
        (flags & CLONE_NEWNS && flags & CLONE_FS) || (flags & CLONE_PIDFD && flags & (CLONE_THREAD | CLONE_DETACHED)) ||
        (flags & CLONE_PARENT && task->process->pid == 1))
        return -EINVAL;
    if (flags & CLONE_SETTLS && request->tls >= GUEST_ADDRESS_LIMIT)
        return -EPERM;
    return check_namespace_flags(task, flags);
}

static int create_child_process(struct task *task, const struct clone_request *request, struct task **child)
{
    struct process *own = task->process;
    bool is_sibling = request->flags & CLONE_PARENT;

    int error = process_create(task->kernel, is_sibling ? own->parent : own, task, request->flags, child);
    if (error)
        return error;
    struct process *process = (*child)->process;
    process->creator = is_sibling ? own->creator : task;
    process->exit_signal = is_sibling ? own->exit_signal : request->exit_signal;
    process->borrows_memory = request->flags & CLONE_VM;
    task->has_forked = true;
    if (request->flags & (CLONE_FILES | CLONE_FS | CLONE_SIGHAND))
        own->resident.is_barred = process->resident.is_barred = true;

    return 0;
}

static int share_or_copy(struct task *child, const struct task *task, uint64_t flags)
{
    child->fds = flags & CLONE_FILES ? fd_table_share(task->fds) : fd_table_copy(task->fds);
    child->fs = flags & CLONE_FS ? fs_context_share(task->fs) : fs_context_copy(task->fs);
    child->mm = flags & CLONE_VM ? mm_share(task->mm) : mm_copy(task->mm);
    return child->fds && child->fs && child->mm ? 0 : -ENOMEM;
}

static int give_pidfd(struct task *task, struct process *process, guest_addr address)
{
    int fd = pidfd_install(task, process, 0);
    if (fd < 0)
        return fd;
    if (copy_to_guest(task, address, &fd, sizeof fd) == 0)
        return 0;
    fd_close(task, fd);
    return -EFAULT;
}

static int make_host_thread(struct task *task, struct task *child, const struct clone_request *request)
{
    enum clone_kind kind = CLONE_KIND_FORK;
    struct platform_thread *thread;

    if (request->flags & CLONE_VM)
        kind = request->flags & CLONE_THREAD ? CLONE_KIND_THREAD : CLONE_KIND_SHARE_MEMORY;
    int error = platform_clone(task->thread, kind, request->flags & CLONE_SETTLS ? &request->tls : NULL, &thread);
    if (error)
        return error;
    clone_set_registers(thread, request);
    child->thread = thread;
    return kind == CLONE_KIND_THREAD ? 0 : timers_apply_cpu_limit(child->process);
}

/* Linux ignores a fault here. */
static void store_tid(struct task *task, guest_addr address, int tid)
{
    int ignored = copy_to_guest(task, address, &tid, sizeof tid);
    (void)ignored;
}

static void run_child(void *child)
{
    task_run(child);
    task_finish(child);
}

static int bring_to_life(struct task *task, struct task *child, const struct clone_request *request)
{
    uint64_t flags = request->flags;

    int error = share_or_copy(child, task, flags);
    if (!error)
        error = make_host_thread(task, child, request);
    if (!error && flags & CLONE_PIDFD)
        error = give_pidfd(task, child->process, request->pidfd);
    if (error)
        return error;
    if (flags & CLONE_PARENT_SETTID)
        store_tid(task, request->parent_tid, child->tid);
    if (flags & CLONE_CHILD_SETTID)
        store_tid(child, request->child_tid, child->tid);
    if (flags & CLONE_CHILD_CLEARTID)
        child->clear_child_tid = request->child_tid;
    child->holds_vfork_parent = flags & CLONE_VFORK;
    return task_start(child, run_child, child);
}

static void await_vfork_child(struct task *task, const struct task *child)
{
    while (child->holds_vfork_parent) {
        if (task_wait_as(task, WAIT_KILLABLE, &child->process->events, WAIT_ANY, NO_DEADLINE) < 0)
            return;
    }
}

long task_clone(struct task *task, const struct clone_request *request)
{
    bool is_thread = request->flags & CLONE_THREAD;
    struct task *created;

    int error = task->must_exit ? -EINTR : check_request(task, request);
    if (!error)
        error =
            is_thread ? thread_create(task, request->flags, &created) : create_child_process(task, request, &created);
    if (error)
        return error;

    AUTO_TASK struct task *child = task_get(created);
    int tid = child->tid;
    error = bring_to_life(task, child, request);
    if (error) {
        if (!is_thread)
            child->process->is_stillborn = true;
        task_finish(child);
        return error;
    }
    ptrace_cloned(task, child, request->flags, request->exit_signal);
    if (!is_thread)
        observe_event(task, &(struct event){ .kind = EVENT_FORK, .number = tid });
    await_vfork_child(task, child);
    if (request->flags & CLONE_VFORK)
        ptrace_vfork_done(task, tid);
    return tid;
}
