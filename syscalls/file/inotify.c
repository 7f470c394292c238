/*
 * inotify instances and their watches.
 */
#include <sys/inotify.h>
#include <unistd.h>

#include "sentry/vfs/inotify.h"
#include "syscalls/file/handlers.h"

#define KNOWN_BITS                                                                                            \
    (IN_ALL_EVENTS | IN_UNMOUNT | IN_Q_OVERFLOW | IN_IGNORED | IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK | \
     IN_MASK_CREATE | IN_MASK_ADD | IN_ISDIR | IN_ONESHOT)

static long open_instance(struct task *task, int flags)
{
    AUTO_FILE struct file *file = NULL;
    int status = flags & ~(IN_NONBLOCK | IN_CLOEXEC) ? -EINVAL : inotify_new(task->kernel, flags & IN_NONBLOCK, &file);

    return status < 0 ? status : fd_install(task, file, flags & IN_CLOEXEC);
}

long sys_inotify_init(struct task *task, const struct syscall_args *args)
{
    return open_instance(task, 0);
}

long sys_inotify_init1(struct task *task, const struct syscall_args *args)
{
    return open_instance(task, arg_int(args, 0));
}

long sys_inotify_add_watch(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    AUTO_PATH struct path path = { 0 };
    uint32_t mask = arg_u32(args, 2);

    if (mask == 0 || (mask & ~KNOWN_BITS))
        return -EINVAL;
    if (!file)
        return -EBADF;
    if (!inotify_of(file) || ((mask & IN_MASK_ADD) && (mask & IN_MASK_CREATE)))
        return -EINVAL;

    int at_flags = mask & IN_DONT_FOLLOW ? AT_SYMLINK_NOFOLLOW : 0;
    int status = resolve_guest_name(task, AT_FDCWD, arg_addr(args, 1), at_flags, &path);
    if (status < 0)
        return status;
    if ((mask & IN_ONLYDIR) && !inode_is_directory(path_inode(&path)))
        return -ENOTDIR;
    status = inode_permit(task, path_inode(&path), R_OK);
    return status < 0 ? status : watch_add(inotify_of(file), path_inode(&path), mask);
}

long sys_inotify_rm_watch(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));

    if (!file)
        return -EBADF;
    return inotify_of(file) ? watch_remove(inotify_of(file), arg_int(args, 1)) : -EINVAL;
}
