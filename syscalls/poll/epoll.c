/* The epoll calls. */
#include "sentry/poll/epoll.h"

#include "sentry/signal/signal.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/poll/handlers.h"
#include "syscalls/poll/waiting.h"

static long create(struct task *task, bool close_on_exec)
{
    AUTO_FILE struct file *file = epoll_new(task->kernel);
    return file ? fd_install(task, file, close_on_exec) : -ENOMEM;
}

long sys_epoll_create(struct task *task, const struct syscall_args *args)
{
    return arg_int(args, 0) > 0 ? create(task, false) : -EINVAL;
}

long sys_epoll_create1(struct task *task, const struct syscall_args *args)
{
    int flags = arg_int(args, 0);
    return flags & ~EPOLL_CLOEXEC ? -EINVAL : create(task, flags & EPOLL_CLOEXEC);
}

long sys_epoll_ctl(struct task *task, const struct syscall_args *args)
{
    int operation = arg_int(args, 1), fd = arg_int(args, 2);
    struct epoll_event event = { 0 };

    if (operation != EPOLL_CTL_DEL && copy_from_guest(task, &event, arg_addr(args, 3), sizeof(event)) < 0)
        return -EFAULT;
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    AUTO_FILE struct file *target = fd_table_get(task->fds, fd);
    if (!file || !target)
        return -EBADF;
    return epoll_control(task, file, operation, fd, target, &event);
}

/* The first three arguments are the same in all three calls. */
static long wait_until(struct task *task, const struct syscall_args *args, int64_t deadline)
{
    guest_addr events = arg_addr(args, 1);
    int most = arg_int(args, 2);

    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    if (!file)
        return -EBADF;
    if (most <= 0 || (size_t)most > INT_MAX / sizeof(struct epoll_event))
        return -EINVAL;
    if (events.value > GUEST_ADDRESS_LIMIT)
        return -EFAULT;
    return file_is_epoll(file) ? epoll_collect(task, file, events, most, deadline) : -EINVAL;
}

static long wait_masked(struct task *task, const struct syscall_args *args, int64_t deadline)
{
    int result = begin_mask_from_guest(task, arg_addr(args, 4), arg_u64(args, 5));
    return result < 0 ? result : signal_end_temporary_mask(task, wait_until(task, args, deadline));
}

long sys_epoll_wait(struct task *task, const struct syscall_args *args)
{
    return wait_until(task, args, deadline_of_timeout(task, arg_int(args, 3) * NS_PER_MS));
}

long sys_epoll_pwait(struct task *task, const struct syscall_args *args)
{
    return wait_masked(task, args, deadline_of_timeout(task, arg_int(args, 3) * NS_PER_MS));
}

long sys_epoll_pwait2(struct task *task, const struct syscall_args *args)
{
    int64_t deadline;

    int result = copy_deadline_from_guest(task, &deadline, arg_addr(args, 3));
    return result < 0 ? result : wait_masked(task, args, deadline);
}
