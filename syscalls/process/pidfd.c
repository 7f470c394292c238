/* Calls that reach into another process. */
#include <linux/kcmp.h>

#include "base/hash.h"
#include "sentry/poll/pidfd.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/process/handlers.h"

/* Borrowed: valid until the task next waits or closes something. */
static struct process *process_by_fd(const struct task *task, int fd)
{
    const struct file *file = fd_table_peek(task->fds, fd);
    return file ? pidfd_process(file) : NULL;
}

long sys_pidfd_open(struct task *task, const struct syscall_args *args)
{
    int pid = arg_int(args, 0);
    int flags = arg_int(args, 1);

    if (flags & ~O_NONBLOCK || pid <= 0)
        return -EINVAL;
    const struct task *target = task_find(task->kernel, pid);
    if (!target)
        return -ESRCH;
    return task_is_leader(target) ? pidfd_install(task, target->process, flags) : -EINVAL;
}

long sys_pidfd_getfd(struct task *task, const struct syscall_args *args)
{
    if (arg_u32(args, 2))
        return -EINVAL;
    const struct process *process = process_by_fd(task, arg_int(args, 0));
    if (!process)
        return -EBADF;
    const struct task *target = process_live_task(process);
    if (!target)
        return -ESRCH;
    if (!task_may_inspect(task, target, INSPECT_BY_REAL_IDS))
        return -EPERM;
    resident_close(&target->process->resident);
    AUTO_FILE struct file *file = fd_table_get_any(target->fds, arg_int(args, 1));
    return file ? fd_install(task, file, true) : -EBADF;
}

static int find_compared(const struct task *task, int type, int fd, const void **object)
{
    switch (type) {
    case KCMP_FILE:
        *object = task->fds ? fd_table_peek(task->fds, fd) : NULL;
        return *object ? 0 : -EBADF;
    case KCMP_VM:
        *object = task->mm;
        return 0;
    case KCMP_FILES:
        *object = task->fds;
        return 0;
    case KCMP_FS:
        *object = task->fs;
        return 0;
    case KCMP_SIGHAND:
        *object = task->process->signals.handlers;
        return 0;
    case KCMP_IO: /* no task has a context for block devices */
        *object = NULL;
        return 0;
    default:
        return type == KCMP_SYSVSEM || type == KCMP_EPOLL_TFD ? -EOPNOTSUPP : -EINVAL;
    }
}

long sys_kcmp(struct task *task, const struct syscall_args *args)
{
    const void *objects[2];
    uint64_t ranks[2];

    for (int i = 0; i < 2; i++) {
        const struct task *target = task_find(task->kernel, arg_int(args, i));
        if (!target)
            return -ESRCH;
        if (!task_may_inspect(task, target, INSPECT_BY_REAL_IDS))
            return -EPERM;
        int error = find_compared(target, arg_int(args, 2), arg_int(args, 3 + i), &objects[i]);
        if (error)
            return error;
        /* The order must give away nothing about the sentry's addresses. */
        ranks[i] = hash_bytes(&objects[i], sizeof objects[i], task->kernel->hash_seed);
    }
    if (objects[0] == objects[1])
        return 0;
    return ranks[0] < ranks[1] ? 1 : 2;
}
