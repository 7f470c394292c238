/* The calls by which a task says what becomes of its signals, and waits for them. */
#include "sentry/poll/signalfd.h"
#include "sentry/run/deliver.h"
#include "sentry/signal/calls.h"
#include "sentry/signal/stack.h"
#include "sentry/signal/x86_64/frame.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/signal/handlers.h"

static int copy_set_from_guest(struct task *task, signal_set *set, guest_addr from, uint64_t size)
{
    return size == sizeof(*set) ? copy_from_guest(task, set, from, sizeof(*set)) : -EINVAL;
}

long sys_rt_sigaction(struct task *task, const struct syscall_args *args)
{
    guest_addr new_address = arg_addr(args, 1), old_address = arg_addr(args, 2);
    struct signal_action new_action, old_action;

    if (arg_u64(args, 3) != sizeof(signal_set))
        return -EINVAL;
    if (new_address.value && copy_from_guest(task, &new_action, new_address, sizeof(new_action)))
        return -EFAULT;
    int error =
        signal_change_action(task->process, arg_int(args, 0), new_address.value ? &new_action : NULL, &old_action);
    if (error || !old_address.value)
        return error;
    return copy_to_guest(task, old_address, &old_action, sizeof(old_action));
}

static int change_mask(struct task *task, int how, signal_set set)
{
    switch (how) {
    case SIG_BLOCK:
        signal_set_mask(task, task->signals.blocked | set);
        return 0;
    case SIG_UNBLOCK:
        signal_set_mask(task, task->signals.blocked & ~set);
        return 0;
    case SIG_SETMASK:
        signal_set_mask(task, set);
        return 0;
    default:
        return -EINVAL;
    }
}

long sys_rt_sigprocmask(struct task *task, const struct syscall_args *args)
{
    guest_addr new_address = arg_addr(args, 1), old_address = arg_addr(args, 2);
    signal_set set, old_set = task->signals.blocked;

    if (arg_u64(args, 3) != sizeof(set))
        return -EINVAL;
    if (new_address.value) {
        if (copy_from_guest(task, &set, new_address, sizeof(set)))
            return -EFAULT;
        if (change_mask(task, arg_int(args, 0), set))
            return -EINVAL;
    }
    return old_address.value ? copy_to_guest(task, old_address, &old_set, sizeof(old_set)) : 0;
}

long sys_rt_sigreturn(struct task *task, const struct syscall_args *args)
{
    return signal_return(task);
}

long sys_rt_sigpending(struct task *task, const struct syscall_args *args)
{
    signal_set pending = signal_pending_set(task) & task->signals.blocked;

    if (arg_u64(args, 1) > sizeof(pending))
        return -EINVAL;
    return copy_to_guest(task, arg_addr(args, 0), &pending, arg_u64(args, 1));
}

long sys_rt_sigtimedwait(struct task *task, const struct syscall_args *args)
{
    guest_addr info_address = arg_addr(args, 1), timeout_address = arg_addr(args, 2);
    int64_t timeout = NO_DEADLINE;
    signal_set wanted;
    siginfo_t info;

    int error = copy_set_from_guest(task, &wanted, arg_addr(args, 0), arg_u64(args, 3));
    if (!error && timeout_address.value)
        error = copy_duration_from_guest(task, &timeout, timeout_address);
    if (error)
        return error;
    int signo = signal_await(task, wanted, &info, deadline_after(timeout));
    if (signo > 0 && info_address.value && copy_to_guest(task, info_address, &info, sizeof(info)))
        return -EFAULT;
    return signo;
}

long sys_rt_sigsuspend(struct task *task, const struct syscall_args *args)
{
    signal_set mask;
    int error = copy_set_from_guest(task, &mask, arg_addr(args, 0), arg_u64(args, 1));

    if (error)
        return error;
    signal_begin_temporary_mask(task, mask);
    return signal_end_temporary_mask(task, signal_pause(task));
}

long sys_pause(struct task *task, const struct syscall_args *args)
{
    return signal_pause(task);
}

long sys_sigaltstack(struct task *task, const struct syscall_args *args)
{
    guest_addr new_address = arg_addr(args, 0), old_address = arg_addr(args, 1);
    uint64_t sp = frame_stack_pointer(task);
    struct signal_stack wanted, old = signal_stack_describe(&task->signals.stack, sp);

    if (new_address.value) {
        int error = copy_from_guest(task, &wanted, new_address, sizeof(wanted));
        if (!error)
            error = signal_stack_change(&task->signals.stack, &wanted, sp);
        if (error)
            return error;
    }
    return old_address.value ? copy_to_guest(task, old_address, &old, sizeof(old)) : 0;
}

static long open_or_change_signalfd(struct task *task, const struct syscall_args *args, int flags)
{
    int fd = arg_int(args, 0);
    signal_set mask;

    int error = copy_set_from_guest(task, &mask, arg_addr(args, 1), arg_u64(args, 2));
    if (error)
        return error;
    if (flags & ~(O_CLOEXEC | O_NONBLOCK))
        return -EINVAL;
    if (fd == -1) {
        AUTO_FILE struct file *created = signalfd_new(task->kernel, mask, flags & O_NONBLOCK);
        return created ? fd_install(task, created, flags & O_CLOEXEC) : -ENOMEM;
    }
    AUTO_FILE struct file *file = fd_table_get(task->fds, fd);
    error = file ? signalfd_set_mask(file, mask) : -EBADF;
    return error ? error : fd;
}

long sys_signalfd(struct task *task, const struct syscall_args *args)
{
    return open_or_change_signalfd(task, args, 0);
}

long sys_signalfd4(struct task *task, const struct syscall_args *args)
{
    return open_or_change_signalfd(task, args, arg_int(args, 3));
}
