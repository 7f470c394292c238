/* Making and ending tasks. */
#include <linux/sched.h>

#include "sentry/mm/mm.h"
#include "sentry/process/clone.h"
#include "sentry/task/exit.h"
#include "sentry/task/guest.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/process/handlers.h"

long sys_fork(struct task *task, const struct syscall_args *args)
{
    return task_clone(task, &(struct clone_request){ .exit_signal = SIGCHLD });
}

long sys_vfork(struct task *task, const struct syscall_args *args)
{
    return task_clone(task, &(struct clone_request){ .flags = CLONE_VM | CLONE_VFORK, .exit_signal = SIGCHLD });
}

long sys_clone(struct task *task, const struct syscall_args *args)
{
    int exit_signal = arg_int(args, 0) & CSIGNAL;
    struct clone_request request = {
        .flags = arg_u32(args, 0) & ~CSIGNAL,
        .exit_signal = signal_is_valid(exit_signal) ? exit_signal : 0,
        .stack = arg_addr(args, 1),
        .parent_tid = arg_addr(args, 2),
        .pidfd = arg_addr(args, 2),
        .child_tid = arg_addr(args, 3),
        .tls = arg_u64(args, 4),
    };

    if (request.flags & CLONE_PIDFD && request.flags & CLONE_PARENT_SETTID)
        return -EINVAL;
    return task_clone(task, &request);
}

static int check_clone3(const struct clone_args *given)
{
    const uint64_t known = (UINT32_MAX & ~(CLONE_DETACHED | CSIGNAL)) | CLONE_NEWTIME | CLONE_CLEAR_SIGHAND;
    uint64_t flags = given->flags;

    if (flags & ~known || given->exit_signal > SIGNAL_MAX || !given->set_tid != !given->set_tid_size ||
        (flags & CLONE_SIGHAND && flags & CLONE_CLEAR_SIGHAND) ||
        (flags & (CLONE_THREAD | CLONE_PARENT) && given->exit_signal) ||
        (flags & CLONE_PIDFD && flags & CLONE_PARENT_SETTID && given->pidfd == given->parent_tid))
        return -EINVAL;
    if (!given->stack != !given->stack_size || given->stack > GUEST_ADDRESS_LIMIT ||
        given->stack_size > GUEST_ADDRESS_LIMIT - given->stack)
        return -EINVAL;
    return given->set_tid ? -EPERM : 0;
}

long sys_clone3(struct task *task, const struct syscall_args *args)
{
    struct clone_args given;

    if (arg_u64(args, 1) < CLONE_ARGS_SIZE_VER0)
        return -EINVAL;
    int error = copy_extensible_from_guest(task, &given, sizeof given, arg_addr(args, 0), arg_u64(args, 1));
    if (!error)
        error = check_clone3(&given);
    if (error)
        return error;
    struct clone_request request = {
        .flags = given.flags,
        .exit_signal = (int)given.exit_signal,
        .stack = GUEST_ADDR(given.stack + given.stack_size),
        .parent_tid = GUEST_ADDR(given.parent_tid),
        .child_tid = GUEST_ADDR(given.child_tid),
        .pidfd = GUEST_ADDR(given.pidfd),
        .tls = given.tls,
    };
    return task_clone(task, &request);
}

/* Memory, handlers and the thread group can only be "unshared" when nobody shares them. */
static bool is_shared_for_good(const struct task *task, uint64_t flags)
{
    return (flags & (CLONE_THREAD | CLONE_SIGHAND | CLONE_VM) && task->process->task_count > 1) ||
           (flags & (CLONE_SIGHAND | CLONE_VM) && task->process->signals.handlers->references > 1) ||
           (flags & CLONE_VM && task->mm->references > 1);
}

long sys_unshare(struct task *task, const struct syscall_args *args)
{
    const uint64_t known = CLONE_THREAD | CLONE_SIGHAND | CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM;
    uint64_t flags = arg_u64(args, 0);

    int error = check_namespace_flags(task, flags);
    if (error)
        return error;
    if (flags & ~known || is_shared_for_good(task, flags))
        return -EINVAL;
    if (flags & CLONE_FS && task->fs->references > 1) {
        struct fs_context *own = fs_context_copy(task->fs);
        if (!own)
            return -ENOMEM;
        fs_context_put(task->fs);
        task->fs = own;
    }
    return flags & CLONE_FILES ? fd_table_unshare(task) : 0;
}

long sys_exit(struct task *task, const struct syscall_args *args)
{
    task_begin_exit(task, exit_code_status(arg_int(args, 0)));
    return 0;
}

long sys_exit_group(struct task *task, const struct syscall_args *args)
{
    process_begin_exit(task->process, exit_code_status(arg_int(args, 0)));
    return 0;
}
