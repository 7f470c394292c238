/* execve and execveat. */
#include <fcntl.h>
#include <limits.h>

#include "sentry/loader/exec.h"
#include "sentry/task/guest.h"
#include "syscalls/memory/handlers.h"

static long exec_named(struct task *task, int dirfd, guest_addr path, guest_addr argv, guest_addr envp, int flags)
{
    char name[PATH_MAX];

    long length = copy_string_from_guest(task, name, path, sizeof(name));
    if (length < 0)
        return length;
    if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
        return -EINVAL;
    return exec_from_guest(task, dirfd, name, argv, envp, flags);
}

long sys_execve(struct task *task, const struct syscall_args *args)
{
    return exec_named(task, AT_FDCWD, arg_addr(args, 0), arg_addr(args, 1), arg_addr(args, 2), 0);
}

long sys_execveat(struct task *task, const struct syscall_args *args)
{
    return exec_named(task, arg_int(args, 0), arg_addr(args, 1), arg_addr(args, 2), arg_addr(args, 3),
                      arg_int(args, 4));
}
