/*
 * Flushing to disk, and advice about the page cache.
 */
#include "sentry/vfs/mount.h"
#include "syscalls/file/handlers.h"

long sys_fsync(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));

    return file ? file_sync(task, file, false) : -EBADF;
}

long sys_fdatasync(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));

    return file ? file_sync(task, file, true) : -EBADF;
}

long sys_sync(struct task *task, const struct syscall_args *args)
{
    mount_sync_all(task);
    return 0;
}

long sys_syncfs(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));

    return file ? superblock_sync(task, file->inode->superblock) : -EBADF;
}

long sys_sync_file_range(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    int64_t offset = arg_i64(args, 1), size = arg_i64(args, 2);
    unsigned flags = arg_u32(args, 3);

    if (!file)
        return -EBADF;
    if ((flags & ~SYNC_FILE_RANGE_WRITE_AND_WAIT) || offset < 0 || size < 0 || size > INT64_MAX - offset)
        return -EINVAL;
    if (!inode_is_regular(file->inode) && !inode_is_directory(file->inode))
        return -ESPIPE;
    /* Only a caller that waits for the write can tell whether it happened. */
    return flags & SYNC_FILE_RANGE_WAIT_AFTER ? file_sync(task, file, true) : 0;
}

long sys_fadvise64(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));

    if (!file)
        return -EBADF;
    if (S_ISFIFO(file->inode->attributes.mode))
        return -ESPIPE;
    return arg_i64(args, 2) < 0 || arg_u32(args, 3) > POSIX_FADV_NOREUSE ? -EINVAL : 0;
}

long sys_readahead(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));

    if (!file || !file_is_readable(file))
        return -EBADF;
    return inode_is_regular(file->inode) && arg_i64(args, 2) >= 0 ? 0 : -EINVAL;
}
