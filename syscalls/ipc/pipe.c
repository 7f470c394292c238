/* Making pipes and event counters, and the calls that move bytes through pipes. */
#include "sentry/ipc/pipe.h"

#include <sys/eventfd.h>

#include "sentry/ipc/splice.h"
#include "sentry/poll/eventfd.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/ipc/handlers.h"

#define SPLICE_FLAGS (SPLICE_F_MOVE | SPLICE_F_NONBLOCK | SPLICE_F_MORE | SPLICE_F_GIFT)

static long make_pipe(struct task *task, guest_addr to, int flags)
{
    struct file *ends[2];
    int fds[2] = { -1, -1 };

    if (flags & ~(O_CLOEXEC | O_NONBLOCK | O_DIRECT))
        return -EINVAL;
    int result = pipe_new(task, flags & ~O_CLOEXEC, ends);
    if (result < 0)
        return result;
    for (int i = 0; i < 2; i++) {
        if (result >= 0)
            result = fds[i] = fd_install(task, ends[i], flags & O_CLOEXEC);
        file_put(ends[i]);
    }
    if (result >= 0)
        result = copy_to_guest(task, to, fds, sizeof(fds));
    for (int i = 0; i < 2 && result < 0; i++)
        if (fds[i] >= 0)
            fd_close(task, fds[i]);
    return result;
}

long sys_pipe(struct task *task, const struct syscall_args *args)
{
    return make_pipe(task, arg_addr(args, 0), 0);
}

long sys_pipe2(struct task *task, const struct syscall_args *args)
{
    return make_pipe(task, arg_addr(args, 0), arg_int(args, 1));
}

static long make_eventfd(struct task *task, uint32_t count, int flags)
{
    if (flags & ~(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE))
        return -EINVAL;
    AUTO_FILE struct file *file = eventfd_new(task->kernel, count, flags);
    return file ? fd_install(task, file, flags & EFD_CLOEXEC) : -ENOMEM;
}

long sys_eventfd(struct task *task, const struct syscall_args *args)
{
    return make_eventfd(task, arg_u32(args, 0), 0);
}

long sys_eventfd2(struct task *task, const struct syscall_args *args)
{
    return make_eventfd(task, arg_u32(args, 0), arg_int(args, 1));
}

static int copy_offset_from_guest(struct task *task, const struct file *file, int64_t *offset, guest_addr from)
{
    *offset = FILE_POSITION;
    if (!from.value)
        return 0;
    if (file_is_pipe(file))
        return -ESPIPE;
    if (copy_from_guest(task, offset, from, sizeof(*offset)) < 0)
        return -EFAULT;
    return *offset < 0 || !file->ops->seekable ? -EINVAL : 0;
}

long sys_splice(struct task *task, const struct syscall_args *args)
{
    guest_addr in_at = arg_addr(args, 1), out_at = arg_addr(args, 3);
    uint64_t size = arg_u64(args, 4);
    uint32_t flags = arg_u32(args, 5);
    int64_t in_offset, out_offset;

    if (size == 0)
        return 0;
    if (flags & ~SPLICE_FLAGS)
        return -EINVAL;
    AUTO_FILE struct file *in = fd_table_get(task->fds, arg_int(args, 0));
    AUTO_FILE struct file *out = fd_table_get(task->fds, arg_int(args, 2));
    if (!in || !out)
        return -EBADF;
    long result = copy_offset_from_guest(task, in, &in_offset, in_at);
    if (result == 0)
        result = copy_offset_from_guest(task, out, &out_offset, out_at);
    if (result < 0)
        return result;
    if (!file_is_readable(in) || !file_is_writable(out))
        return -EBADF;

    result = splice_files(task, in, in_offset, out, out_offset, size, flags & SPLICE_F_NONBLOCK);
    if (result <= 0 || !(in_at.value || out_at.value))
        return result;
    int64_t end = (in_at.value ? in_offset : out_offset) + result;
    return copy_to_guest(task, in_at.value ? in_at : out_at, &end, sizeof(end)) < 0 ? -EFAULT : result;
}

long sys_tee(struct task *task, const struct syscall_args *args)
{
    uint64_t size = arg_u64(args, 2);
    uint32_t flags = arg_u32(args, 3);

    if (flags & ~SPLICE_FLAGS)
        return -EINVAL;
    if (size == 0)
        return 0;
    AUTO_FILE struct file *in = fd_table_get(task->fds, arg_int(args, 0));
    AUTO_FILE struct file *out = fd_table_get(task->fds, arg_int(args, 1));
    if (!in || !out || !file_is_readable(in) || !file_is_writable(out))
        return -EBADF;
    return splice_duplicate(task, in, out, size, flags & SPLICE_F_NONBLOCK);
}

long sys_vmsplice(struct task *task, const struct syscall_args *args)
{
    uint32_t flags = arg_u32(args, 3);
    AUTO_IO struct guest_io memory = { 0 };

    if (flags & ~SPLICE_FLAGS)
        return -EINVAL;
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    if (!file)
        return -EBADF;
    int result = guest_io_init_vector(&memory, task, arg_addr(args, 1), arg_u64(args, 2));
    if (result < 0 || guest_io_left(&memory) == 0)
        return result;
    return file_is_pipe(file) ? splice_memory(task, file, &memory, flags & SPLICE_F_NONBLOCK) : -EBADF;
}
