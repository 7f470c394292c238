/* What a thread library needs of the kernel. The host serves plain futex operations by itself. */
#include <linux/futex.h>

#include "sentry/process/futex.h"
#include "sentry/time/time.h"
#include "syscalls/process/handlers.h"
#include "syscalls/process/target.h"

long sys_set_tid_address(struct task *task, const struct syscall_args *args)
{
    task->clear_child_tid = arg_addr(args, 0);
    return task->tid;
}

long sys_set_robust_list(struct task *task, const struct syscall_args *args)
{
    if (arg_u64(args, 1) != sizeof(struct robust_list_head))
        return -EINVAL;
    task->robust_list = arg_addr(args, 0);
    return 0;
}

long sys_get_robust_list(struct task *task, const struct syscall_args *args)
{
    const struct task *target = target_task(task, arg_int(args, 0));
    uint64_t size = sizeof(struct robust_list_head);

    if (!target)
        return -ESRCH;
    if (!task_may_inspect(task, target, INSPECT_BY_REAL_IDS))
        return -EPERM;
    if (copy_to_guest(task, arg_addr(args, 2), &size, sizeof size) < 0)
        return -EFAULT;
    return copy_to_guest(task, arg_addr(args, 1), &target->robust_list, sizeof target->robust_list);
}

static long lock_pi(struct task *task, const struct syscall_args *args, clockid_t clock)
{
    int64_t deadline = NO_DEADLINE;
    int error = arg_u64(args, 3) ? copy_duration_from_guest(task, &deadline, arg_addr(args, 3)) : 0;

    return error ? error : futex_lock_pi(task, arg_addr(args, 0), clock, deadline);
}

long sys_futex(struct task *task, const struct syscall_args *args)
{
    switch (arg_int(args, 1) & ~FUTEX_PRIVATE_FLAG) {
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2 | FUTEX_CLOCK_REALTIME:
        return lock_pi(task, args, CLOCK_REALTIME);
    case FUTEX_LOCK_PI2:
        return lock_pi(task, args, CLOCK_MONOTONIC);
    case FUTEX_TRYLOCK_PI:
        return futex_trylock_pi(task, arg_addr(args, 0));
    case FUTEX_UNLOCK_PI:
        return futex_unlock_pi(task, arg_addr(args, 0));
    default:
        return -ENOSYS;
    }
}
