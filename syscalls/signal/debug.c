/* The calls by which one guest looks into another. */
#include "sentry/ptrace/request.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "syscalls/signal/handlers.h"

long sys_ptrace(struct task *task, const struct syscall_args *args)
{
    return ptrace_request(task, arg_i64(args, 0), arg_int(args, 1), arg_u64(args, 2), arg_u64(args, 3));
}

static long access_other_memory(struct task *task, const struct syscall_args *args, bool writing)
{
    AUTO_IO struct guest_io local = { 0 };
    AUTO_IO struct guest_io remote = { 0 };

    if (arg_u64(args, 5))
        return -EINVAL;
    int error = guest_io_init_vector(&local, task, arg_addr(args, 1), arg_u64(args, 2));
    if (error || guest_io_left(&local) == 0)
        return error;
    error = guest_io_init_vector(&remote, task, arg_addr(args, 3), arg_u64(args, 4));
    if (error || guest_io_left(&remote) == 0)
        return error;
    remote.task = task_find(task->kernel, arg_int(args, 0));
    if (!remote.task || !remote.task->thread)
        return -ESRCH;
    if (!task_may_inspect(task, remote.task, INSPECT_BY_REAL_IDS))
        return -EPERM;
    return writing ? copy_between_guests(&remote, &local) : copy_between_guests(&local, &remote);
}

long sys_process_vm_readv(struct task *task, const struct syscall_args *args)
{
    return access_other_memory(task, args, false);
}

long sys_process_vm_writev(struct task *task, const struct syscall_args *args)
{
    return access_other_memory(task, args, true);
}
