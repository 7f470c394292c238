/*
 * Closing and duplicating descriptors, and fcntl.
 */
#include <linux/close_range.h>
#include <sys/syscall.h>

#include "sentry/task/observe.h"
#include "sentry/vfs/async.h"
#include "sentry/vfs/inotify.h"
#include "syscalls/file/handlers.h"

#define COMMAND_SAME_FILE 1027 /* F_DUPFD_QUERY, Linux 6.10 */

long sys_close(struct task *task, const struct syscall_args *args)
{
    return fd_close(task, arg_int(args, 0));
}

long sys_close_range(struct task *task, const struct syscall_args *args)
{
    uint32_t first = arg_u32(args, 0), last = arg_u32(args, 1), flags = arg_u32(args, 2);

    if ((flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC)) || first > last)
        return -EINVAL;
    if ((flags & CLOSE_RANGE_UNSHARE) && fd_table_unshare(task) < 0)
        return -ENOMEM;

    int fd = fd_table_next(task->fds, MIN(first, FD_TABLE_LIMIT));
    for (; fd >= 0 && (uint32_t)fd <= last; fd = fd_table_next(task->fds, fd + 1)) {
        if (flags & CLOSE_RANGE_CLOEXEC)
            fd_table_set_close_on_exec(task->fds, fd, true);
        else
            fd_close(task, fd);
    }
    return 0;
}

long sys_dup(struct task *task, const struct syscall_args *args)
{
    struct file *file = fd_table_peek(task->fds, arg_int(args, 0));

    return file ? fd_install(task, file, false) : -EBADF;
}

static long duplicate_onto(struct task *task, int old_fd, int new_fd, bool close_on_exec)
{
    struct file *file = fd_table_peek(task->fds, old_fd);

    if (!file || (uint32_t)new_fd >= task_rlimit(task, RLIMIT_NOFILE))
        return -EBADF;

    int status = fd_table_replace(task->fds, new_fd, file, close_on_exec);
    return status < 0 ? status : new_fd;
}

long sys_dup2(struct task *task, const struct syscall_args *args)
{
    int old_fd = arg_int(args, 0), new_fd = arg_int(args, 1);

    if (old_fd == new_fd)
        return fd_table_peek(task->fds, old_fd) ? new_fd : -EBADF;
    return duplicate_onto(task, old_fd, new_fd, false);
}

long sys_dup3(struct task *task, const struct syscall_args *args)
{
    int old_fd = arg_int(args, 0), new_fd = arg_int(args, 1), flags = arg_int(args, 2);

    if ((flags & ~O_CLOEXEC) || old_fd == new_fd)
        return -EINVAL;
    return duplicate_onto(task, old_fd, new_fd, flags & O_CLOEXEC);
}

static long control_owner(struct task *task, struct file *file, int command, uint64_t argument)
{
    struct f_owner_ex owner = file_owner(file);
    int id = (int)argument;

    switch (command) {
    case F_GETOWN:
        return owner.type == F_OWNER_PGRP ? -owner.pid : owner.pid;
    case F_GETOWN_EX:
        return copy_to_guest(task, GUEST_ADDR(argument), &owner, sizeof(owner));
    case F_SETOWN:
        if (id == INT_MIN)
            return -EINVAL;
        owner = id < 0 ? (struct f_owner_ex){ F_OWNER_PGRP, -id } : (struct f_owner_ex){ F_OWNER_PID, id };
        return file_set_owner(task, file, owner);
    default:
        if (copy_from_guest(task, &owner, GUEST_ADDR(argument), sizeof(owner)) < 0)
            return -EFAULT;
        return file_set_owner(task, file, owner);
    }
}

static long control_by_kind(struct task *task, struct file *file, int command, uint64_t argument)
{
    long result = file->ops->control ? file->ops->control(task, file, command, argument) : -EINVAL;
    bool needs_pipe = command == F_GETPIPE_SZ || command == F_SETPIPE_SZ;

    return result == -EINVAL && needs_pipe && !S_ISFIFO(file->inode->attributes.mode) ? -EBADF : result;
}

/* The commands that an O_PATH descriptor does not take. */
static long control_open_file(struct task *task, int fd, struct file *file, int command, uint64_t argument)
{
    switch (command) {
    case F_SETFL:
        return file_set_flags(task, file, fd, (int)argument);
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return control_locks(task, fd, file, command, GUEST_ADDR(argument));
    case F_GETOWN:
    case F_GETOWN_EX:
    case F_SETOWN:
    case F_SETOWN_EX:
        return control_owner(task, file, command, argument);
    case F_GETSIG:
        return file_signal(file);
    case F_SETSIG:
        return file_set_signal(file, (int)argument);
    case F_GETLEASE:
        return F_UNLCK;
    case F_SETLEASE:
        observe_unimplemented(task, SYS_fcntl, "fcntl", "F_SETLEASE");
        return -EINVAL;
    case F_NOTIFY:
        return dnotify_set(task, file, fd, (uint32_t)argument);
    default:
        return control_by_kind(task, file, command, argument);
    }
}

long sys_fcntl(struct task *task, const struct syscall_args *args)
{
    int fd = arg_int(args, 0), command = arg_int(args, 1);
    AUTO_FILE struct file *file = fd_table_get_any(task->fds, fd);

    if (!file)
        return -EBADF;
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        if (arg_int(args, 2) < 0 || arg_u32(args, 2) >= task_rlimit(task, RLIMIT_NOFILE))
            return -EINVAL;
        return fd_install_from(task, file, arg_int(args, 2), command == F_DUPFD_CLOEXEC);
    case COMMAND_SAME_FILE:
        if (!fd_table_peek(task->fds, arg_int(args, 2)))
            return -EBADF;
        return fd_table_peek(task->fds, arg_int(args, 2)) == file;
    case F_GETFD:
        return fd_table_closes_on_exec(task->fds, fd) ? FD_CLOEXEC : 0;
    case F_SETFD:
        fd_table_set_close_on_exec(task->fds, fd, arg_int(args, 2) & FD_CLOEXEC);
        return 0;
    case F_GETFL:
        return file->flags;
    default:
        return file->flags & O_PATH ? -EBADF : control_open_file(task, fd, file, command, arg_u64(args, 2));
    }
}
