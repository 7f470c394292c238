/* Scheduling policies and CPU affinity. */
#include <linux/sched.h>

#include "sentry/core/kernel.h"
#include "sentry/task/guest.h"
#include "sentry/time/time.h"
#include "syscalls/process/handlers.h"
#include "syscalls/process/target.h"

#define ROUND_ROBIN_SLICE (100 * NS_PER_MS)
#define FAIR_SLICE (3 * NS_PER_MS)
#define ATTRIBUTES_FIRST_SIZE 48

/* Linux's struct sched_attr. */
struct sched_attributes {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
    uint32_t utilisation_min, utilisation_max;
};

/* The task that the first argument names. */
static int find_target(struct task *task, const struct syscall_args *args, struct task **target)
{
    if (arg_int(args, 0) < 0)
        return -EINVAL;
    *target = target_task(task, arg_int(args, 0));
    return *target ? 0 : -ESRCH;
}

/* The words of a mask that this machine's CPUs need. */
static size_t mask_bytes(const struct kernel *kernel)
{
    const struct cpu_mask *cpus = &kernel->tasks->cpus;
    size_t words = ARRAY_SIZE(cpus->words);

    while (words > 1 && !cpus->words[words - 1])
        words--;
    return words * sizeof *cpus->words;
}

long sys_sched_getaffinity(struct task *task, const struct syscall_args *args)
{
    size_t size = mask_bytes(task->kernel);

    if (arg_u32(args, 1) < size || arg_u32(args, 1) % sizeof(uint64_t))
        return -EINVAL;
    const struct task *target = target_task(task, arg_int(args, 0));
    if (!target)
        return -ESRCH;
    return copy_to_guest(task, arg_addr(args, 2), &target->sched.affinity, size) < 0 ? -EFAULT : (long)size;
}

long sys_sched_setaffinity(struct task *task, const struct syscall_args *args)
{
    struct cpu_mask mask = { 0 };
    size_t size = mask_bytes(task->kernel);

    if (copy_from_guest(task, &mask, arg_addr(args, 2), MIN(size, arg_u32(args, 1))) < 0)
        return -EFAULT;
    struct task *target = target_task(task, arg_int(args, 0));
    if (!target)
        return -ESRCH;
    return task_may_schedule(task, target) ? task_set_affinity(target, &mask) : -EPERM;
}

long sys_getcpu(struct task *task, const struct syscall_args *args)
{
    uint32_t cpu = 0;

    while (!cpu_mask_has(&task->sched.affinity, cpu))
        cpu++;
    if (arg_u64(args, 0) && copy_to_guest(task, arg_addr(args, 0), &cpu, sizeof cpu) < 0)
        return -EFAULT;
    return arg_u64(args, 1) ? zero_guest(task, arg_addr(args, 1), sizeof(uint32_t)) : 0;
}

long sys_sched_getscheduler(struct task *task, const struct syscall_args *args)
{
    struct task *target;
    int error = find_target(task, args, &target);

    return error ? error : target->sched.policy | (target->sched.reset_on_fork ? SCHED_RESET_ON_FORK : 0);
}

long sys_sched_getparam(struct task *task, const struct syscall_args *args)
{
    struct task *target;
    int error = arg_u64(args, 1) ? find_target(task, args, &target) : -EINVAL;

    return error ? error : copy_to_guest(task, arg_addr(args, 1), &target->sched.priority, sizeof(int));
}

static long set_policy(struct task *task, struct task *target, int policy, guest_addr parameter)
{
    struct sched_request request = {
        .policy = policy & ~SCHED_RESET_ON_FORK,
        .nice = target->sched.nice,
        .reset_on_fork = policy & SCHED_RESET_ON_FORK,
    };

    if (copy_from_guest(task, &request.priority, parameter, sizeof request.priority) < 0)
        return -EFAULT;
    return task_set_scheduler(task, target, &request);
}

long sys_sched_setscheduler(struct task *task, const struct syscall_args *args)
{
    struct task *target;
    int error = arg_int(args, 1) >= 0 && arg_u64(args, 2) ? find_target(task, args, &target) : -EINVAL;

    return error ? error : set_policy(task, target, arg_int(args, 1), arg_addr(args, 2));
}

long sys_sched_setparam(struct task *task, const struct syscall_args *args)
{
    struct task *target;
    int error = arg_u64(args, 1) ? find_target(task, args, &target) : -EINVAL;

    return error ? error : set_policy(task, target, (int)sys_sched_getscheduler(task, args), arg_addr(args, 1));
}

long sys_sched_getattr(struct task *task, const struct syscall_args *args)
{
    uint32_t size = arg_u32(args, 2);
    struct task *target;

    if (!arg_u64(args, 1) || size < ATTRIBUTES_FIRST_SIZE || size > PAGE_BYTES || arg_u32(args, 3))
        return -EINVAL;
    int error = find_target(task, args, &target);
    if (error)
        return error;
    struct sched_attributes attributes = {
        .size = (uint32_t)MIN(size, sizeof attributes),
        .policy = (uint32_t)target->sched.policy,
        .flags = target->sched.reset_on_fork ? SCHED_FLAG_RESET_ON_FORK : 0,
        .nice = sched_policy_is_realtime(target->sched.policy) ? 0 : target->sched.nice,
        .priority = (uint32_t)target->sched.priority,
    };
    return copy_to_guest(task, arg_addr(args, 1), &attributes, attributes.size);
}

/* A guest whose size is wrong is told ours. */
static int read_attributes(struct task *task, guest_addr address, struct sched_attributes *attributes)
{
    uint32_t size;

    if (copy_from_guest(task, &size, address, sizeof size) < 0)
        return -EFAULT;
    if (size == 0)
        size = ATTRIBUTES_FIRST_SIZE;
    int error = size < ATTRIBUTES_FIRST_SIZE
                    ? -E2BIG
                    : copy_extensible_from_guest(task, attributes, sizeof *attributes, address, size);
    size = sizeof *attributes;
    if (error == -E2BIG && copy_to_guest(task, address, &size, sizeof size) < 0)
        return -EFAULT;
    return error;
}

long sys_sched_setattr(struct task *task, const struct syscall_args *args)
{
    struct sched_attributes given;
    struct task *target;

    int error = arg_u64(args, 1) && !arg_u32(args, 2) ? find_target(task, args, &target) : -EINVAL;
    if (!error)
        error = read_attributes(task, arg_addr(args, 1), &given);
    if (error)
        return error;
    if (given.flags & ~(uint64_t)SCHED_FLAG_ALL)
        return -EINVAL;
    if (given.flags & SCHED_FLAG_UTIL_CLAMP)
        return -EOPNOTSUPP;
    bool keeps_parameters = given.flags & SCHED_FLAG_KEEP_PARAMS;
    struct sched_request request = {
        .policy = given.flags & SCHED_FLAG_KEEP_POLICY ? target->sched.policy : (int)given.policy,
        .priority = keeps_parameters ? target->sched.priority : (int)given.priority,
        .nice = keeps_parameters ? target->sched.nice : MAX(NICE_MIN, MIN(given.nice, NICE_MAX)),
        .reset_on_fork = given.flags & SCHED_FLAG_RESET_ON_FORK,
    };
    return request.policy == SCHED_DEADLINE ? -EPERM : task_set_scheduler(task, target, &request);
}

static long priority_bound(int policy, int realtime_bound)
{
    if (sched_policy_is_realtime(policy))
        return realtime_bound;
    return sched_policy_is_known(policy) || policy == SCHED_DEADLINE ? 0 : -EINVAL;
}

long sys_sched_get_priority_max(struct task *task, const struct syscall_args *args)
{
    return priority_bound(arg_int(args, 0), REALTIME_PRIORITY_MAX);
}

long sys_sched_get_priority_min(struct task *task, const struct syscall_args *args)
{
    return priority_bound(arg_int(args, 0), 1);
}

long sys_sched_rr_get_interval(struct task *task, const struct syscall_args *args)
{
    struct task *target;

    int error = find_target(task, args, &target);
    if (error)
        return error;
    int64_t slice = target->sched.policy == SCHED_RR ? ROUND_ROBIN_SLICE : FAIR_SLICE;
    return copy_duration_to_guest(task, arg_addr(args, 1), target->sched.policy == SCHED_FIFO ? 0 : slice);
}
