/* Resource limits, and what has been used. */
#include <sys/syscall.h>
#include <sys/times.h>

#include "sentry/process/process.h"
#include "syscalls/process/handlers.h"
#include "syscalls/process/target.h"

static bool may_see_limits(const struct task *caller, const struct task *target)
{
    return caller == target || task_has_capability(caller, CAP_SYS_RESOURCE) ||
           (id_set_is_only(&target->cred->uid, caller->cred->uid.real) &&
            id_set_is_only(&target->cred->gid, caller->cred->gid.real));
}

/* `limit` is NULL to change nothing. */
static int swap_limit(struct task *task, int pid, uint32_t resource, const struct rlimit_pair *limit,
                      struct rlimit_pair *old)
{
    const struct task *target = target_task(task, pid);

    if (!target)
        return -ESRCH;
    if (!may_see_limits(task, target))
        return -EPERM;
    if (resource >= RLIMIT_COUNT)
        return -EINVAL;
    *old = target->process->rlimits[resource];
    return limit ? process_set_rlimit(task, target->process, (int)resource, *limit) : 0;
}

long sys_getrlimit(struct task *task, const struct syscall_args *args)
{
    struct rlimit_pair limit;
    int error = swap_limit(task, 0, arg_u32(args, 0), NULL, &limit);

    return error ? error : copy_to_guest(task, arg_addr(args, 1), &limit, sizeof limit);
}

long sys_setrlimit(struct task *task, const struct syscall_args *args)
{
    struct rlimit_pair limit;
    struct rlimit_pair old;

    if (copy_from_guest(task, &limit, arg_addr(args, 1), sizeof limit) < 0)
        return -EFAULT;
    return swap_limit(task, 0, arg_u32(args, 0), &limit, &old);
}

long sys_prlimit64(struct task *task, const struct syscall_args *args)
{
    bool changes = arg_u64(args, 2) != 0;
    struct rlimit_pair limit;
    struct rlimit_pair old;

    if (changes && copy_from_guest(task, &limit, arg_addr(args, 2), sizeof limit) < 0)
        return -EFAULT;
    int error = swap_limit(task, arg_int(args, 0), arg_u32(args, 1), changes ? &limit : NULL, &old);
    return error || !arg_u64(args, 3) ? error : copy_to_guest(task, arg_addr(args, 3), &old, sizeof old);
}

long sys_getrusage(struct task *task, const struct syscall_args *args)
{
    int who = arg_int(args, 0);
    struct usage usage = task->process->children_usage;
    struct rusage result = { 0 };

    if (who == RUSAGE_SELF || who == RUSAGE_THREAD) {
        long error =
            platform_call_with(task->thread, SYS_getrusage, (uint64_t[6]){ (uint64_t)who }, 1, &result, sizeof result);
        if (error)
            return error;
        usage = usage_from_rusage(&result);
    } else if (who != RUSAGE_CHILDREN) {
        return -EINVAL;
    }
    result = usage_to_rusage(&usage);
    return copy_to_guest(task, arg_addr(args, 1), &result, sizeof result);
}

long sys_times(struct task *task, const struct syscall_args *args)
{
    if (arg_u64(args, 0)) {
        struct usage own = process_usage(task->process);
        const struct usage *children = &task->process->children_usage;
        struct tms times = {
            .tms_utime = (clock_t)(own.user_ns / NS_PER_TICK),
            .tms_stime = (clock_t)(own.system_ns / NS_PER_TICK),
            .tms_cutime = (clock_t)(children->user_ns / NS_PER_TICK),
            .tms_cstime = (clock_t)(children->system_ns / NS_PER_TICK),
        };
        if (copy_to_guest(task, arg_addr(args, 0), &times, sizeof times) < 0)
            return -EFAULT;
    }
    return monotonic_now() / NS_PER_TICK;
}
