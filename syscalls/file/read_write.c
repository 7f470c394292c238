/*
 * read and write in all their forms, lseek, and the copies between files.
 */
#include "sentry/ipc/copy.h"
#include "syscalls/file/handlers.h"

typedef long transfer_function(struct task *task, struct file *file, struct guest_io *io, int64_t offset,
                               unsigned flags);

static long transfer_buffer(struct task *task, const struct syscall_args *args, MAY_WAIT transfer_function *transfer,
                            int64_t offset)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    struct guest_io io;

    if (!file)
        return -EBADF;
    int status = guest_io_init(&io, task, arg_addr(args, 1), arg_u64(args, 2));
    return status < 0 ? status : transfer(task, file, &io, offset, 0);
}

static long transfer_vector(struct task *task, const struct syscall_args *args, MAY_WAIT transfer_function *transfer,
                            int64_t offset, unsigned flags)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    AUTO_IO struct guest_io io = { 0 };

    if (!file)
        return -EBADF;
    if (offset != FILE_POSITION && !file->ops->seekable)
        return -ESPIPE;
    if (!(transfer == file_read ? file_is_readable(file) : file_is_writable(file)))
        return -EBADF;
    int status = guest_io_init_vector(&io, task, arg_addr(args, 1), arg_u64(args, 2));
    if (status < 0 || guest_io_left(&io) == 0)
        return status;
    return transfer(task, file, &io, offset, flags);
}

long sys_read(struct task *task, const struct syscall_args *args)
{
    return transfer_buffer(task, args, file_read, FILE_POSITION);
}

long sys_write(struct task *task, const struct syscall_args *args)
{
    return transfer_buffer(task, args, file_write, FILE_POSITION);
}

long sys_pread64(struct task *task, const struct syscall_args *args)
{
    int64_t offset = arg_i64(args, 3);

    return offset < 0 ? -EINVAL : transfer_buffer(task, args, file_read, offset);
}

long sys_pwrite64(struct task *task, const struct syscall_args *args)
{
    int64_t offset = arg_i64(args, 3);

    return offset < 0 ? -EINVAL : transfer_buffer(task, args, file_write, offset);
}

long sys_readv(struct task *task, const struct syscall_args *args)
{
    return transfer_vector(task, args, file_read, FILE_POSITION, 0);
}

long sys_writev(struct task *task, const struct syscall_args *args)
{
    return transfer_vector(task, args, file_write, FILE_POSITION, 0);
}

long sys_preadv(struct task *task, const struct syscall_args *args)
{
    int64_t offset = arg_i64(args, 3);

    return offset < 0 ? -EINVAL : transfer_vector(task, args, file_read, offset, 0);
}

long sys_pwritev(struct task *task, const struct syscall_args *args)
{
    int64_t offset = arg_i64(args, 3);

    return offset < 0 ? -EINVAL : transfer_vector(task, args, file_write, offset, 0);
}

long sys_preadv2(struct task *task, const struct syscall_args *args)
{
    int64_t offset = arg_i64(args, 3);

    return offset < FILE_POSITION ? -EINVAL : transfer_vector(task, args, file_read, offset, arg_u32(args, 5));
}

long sys_pwritev2(struct task *task, const struct syscall_args *args)
{
    int64_t offset = arg_i64(args, 3);

    return offset < FILE_POSITION ? -EINVAL : transfer_vector(task, args, file_write, offset, arg_u32(args, 5));
}

long sys_lseek(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));

    return file ? file_seek(task, file, arg_i64(args, 1), arg_int(args, 2)) : -EBADF;
}

/* An offset that the guest passes by address, or leaves out. */
struct optional_offset {
    guest_addr address;
    int64_t value;
};

static int load_offset(struct task *task, struct optional_offset *offset)
{
    return offset->address.value ? copy_from_guest(task, &offset->value, offset->address, sizeof(offset->value)) : 0;
}

static int store_offset(struct task *task, const struct optional_offset *offset)
{
    return offset->address.value ? copy_to_guest(task, offset->address, &offset->value, sizeof(offset->value)) : 0;
}

static int64_t *offset_or_null(struct optional_offset *offset)
{
    return offset->address.value ? &offset->value : NULL;
}

long sys_sendfile(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *to = fd_table_get(task->fds, arg_int(args, 0));
    AUTO_FILE struct file *from = fd_table_get(task->fds, arg_int(args, 1));
    struct optional_offset offset = { .address = arg_addr(args, 2) };

    if (load_offset(task, &offset) < 0)
        return -EFAULT;
    if (!to || !from)
        return -EBADF;

    long count = file_send(task, to, from, offset_or_null(&offset), arg_u64(args, 3));
    return count > 0 && store_offset(task, &offset) < 0 ? -EFAULT : count;
}

long sys_copy_file_range(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *from = fd_table_get(task->fds, arg_int(args, 0));
    AUTO_FILE struct file *to = fd_table_get(task->fds, arg_int(args, 2));
    struct optional_offset from_offset = { .address = arg_addr(args, 1) };
    struct optional_offset to_offset = { .address = arg_addr(args, 3) };

    if (!to || !from)
        return -EBADF;
    if (load_offset(task, &from_offset) < 0 || load_offset(task, &to_offset) < 0)
        return -EFAULT;
    if (arg_u32(args, 5) != 0)
        return -EINVAL;

    long count =
        file_copy_range(task, to, offset_or_null(&to_offset), from, offset_or_null(&from_offset), arg_u64(args, 4));
    return count > 0 && (store_offset(task, &from_offset) < 0 || store_offset(task, &to_offset) < 0) ? -EFAULT : count;
}
