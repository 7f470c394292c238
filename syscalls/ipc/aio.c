/* Linux's asynchronous I/O. */
#include "sentry/ipc/aio.h"

#include "sentry/signal/signal.h"
#include "syscalls/ipc/handlers.h"
#include "syscalls/poll/waiting.h"

long sys_io_setup(struct task *task, const struct syscall_args *args)
{
    uint32_t events = arg_u32(args, 0);
    guest_addr id_at = arg_addr(args, 1);
    uint64_t id;

    if (copy_from_guest(task, &id, id_at, sizeof(id)) < 0)
        return -EFAULT;
    if (id != 0 || events == 0 || events > INT32_MAX)
        return -EINVAL;
    int result = aio_create(task, events, &id);
    if (result == 0 && (result = copy_to_guest(task, id_at, &id, sizeof(id))) < 0)
        aio_destroy(task, id);
    return result;
}

long sys_io_destroy(struct task *task, const struct syscall_args *args)
{
    return aio_destroy(task, arg_u64(args, 0));
}

long sys_io_submit(struct task *task, const struct syscall_args *args)
{
    AUTO_AIO struct aio_context *context = aio_find(task, arg_u64(args, 0));
    int64_t count = arg_i64(args, 1);

    if (!context || count < 0)
        return -EINVAL;
    for (int64_t done = 0; done < count; done++) {
        guest_addr request;
        int result =
            copy_from_guest(task, &request, guest_add(arg_addr(args, 2), done * sizeof(request)), sizeof(request));
        if (result == 0)
            result = aio_submit(task, context, request);
        if (result < 0)
            return done ? done : result;
    }
    return count;
}

long sys_io_cancel(struct task *task, const struct syscall_args *args)
{
    struct iocb control;

    if (copy_from_guest(task, &control, arg_addr(args, 1), sizeof(control)) < 0)
        return -EFAULT;
    AUTO_AIO struct aio_context *context = aio_find(task, arg_u64(args, 0));
    return context ? aio_cancel(context, arg_addr(args, 1)) : -EINVAL;
}

long sys_io_getevents(struct task *task, const struct syscall_args *args)
{
    int64_t least = arg_i64(args, 1), most = arg_i64(args, 2), deadline;

    int result = copy_deadline_from_guest(task, &deadline, arg_addr(args, 4));
    if (result < 0)
        return result;
    AUTO_AIO struct aio_context *context = aio_find(task, arg_u64(args, 0));
    if (!context || least < 0 || least > most)
        return -EINVAL;
    return aio_collect(task, context, least, most, arg_addr(args, 3), deadline);
}

long sys_io_pgetevents(struct task *task, const struct syscall_args *args)
{
    int result = begin_packed_mask_from_guest(task, arg_addr(args, 5));
    return result < 0 ? result : signal_end_temporary_mask(task, sys_io_getevents(task, args));
}
