/*
 * ioctl: the requests that every file takes. The rest go to the file.
 */
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "syscalls/file/handlers.h"

static long switch_flag(struct task *task, int fd, struct file *file, int flag, guest_addr argument)
{
    int on;

    if (copy_from_guest(task, &on, argument, sizeof(on)) < 0)
        return -EFAULT;
    return file_set_flags(task, file, fd, on ? file->flags | flag : file->flags & ~flag);
}

static long control_regular(struct task *task, struct file *file, unsigned request, guest_addr argument)
{
    int status = inode_refresh(task, file->inode);
    int64_t allocated = file->inode->attributes.blocks * S_BLKSIZE;

    if (status < 0)
        return status;
    switch (request) {
    case FIONREAD:
        return copy_int_to_guest(task, argument, (int)(file->inode->attributes.size - file->position));
    case FIOQSIZE:
        return copy_to_guest(task, argument, &allocated, sizeof(allocated));
    case FIGETBSZ:
        return copy_int_to_guest(task, argument, PAGE_BYTES);
    case FICLONE:
    case FICLONERANGE:
    case FS_IOC_FIEMAP:
        return -EOPNOTSUPP;
    default:
        return -ENOTTY;
    }
}

long sys_ioctl(struct task *task, const struct syscall_args *args)
{
    int fd = arg_int(args, 0);
    unsigned request = arg_u32(args, 1);
    AUTO_FILE struct file *file = fd_table_get(task->fds, fd);

    if (!file)
        return -EBADF;
    if (request == FIOCLEX || request == FIONCLEX) {
        fd_table_set_close_on_exec(task->fds, fd, request == FIOCLEX);
        return 0;
    }
    if (request == FIONBIO || request == FIOASYNC)
        return switch_flag(task, fd, file, request == FIONBIO ? O_NONBLOCK : O_ASYNC, arg_addr(args, 2));

    long result = file->ops->ioctl ? file->ops->ioctl(task, file, request, arg_u64(args, 2)) : -ENOTTY;
    if (result == -ENOTTY && inode_is_regular(file->inode))
        return control_regular(task, file, request, arg_addr(args, 2));
    return result;
}
