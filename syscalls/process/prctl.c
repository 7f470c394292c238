/* A task's own settings: prctl(), seccomp() and personality(). */
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>

#include "sentry/mm/mm.h"
#include "sentry/seccomp/filter.h"
#include "sentry/task/identity.h"
#include "sentry/task/task.h"
#include "syscalls/process/handlers.h"

#ifndef PR_GET_AUXV
#define PR_GET_AUXV 0x41555856
#endif

#define PERSONALITY_QUERY UINT32_MAX

static bool rest_is_zero(const struct syscall_args *args, int first)
{
    for (int i = first; i <= 4; i++) {
        if (arg_u64(args, i))
            return false;
    }
    return true;
}

static long set_name(struct task *task, guest_addr address)
{
    char name[TASK_COMM_SIZE] = "";

    long length = copy_string_from_guest(task, name, address, sizeof name - 1);
    if (length == -ENAMETOOLONG)
        length = copy_from_guest(task, name, address, sizeof name - 1);
    if (length < 0)
        return length;
    task_set_comm(task, name);
    return 0;
}

static long give_auxv(struct task *task, const struct syscall_args *args)
{
    size_t size = sizeof task->mm->auxv;

    if (!rest_is_zero(args, 3))
        return -EINVAL;
    return copy_to_guest(task, arg_addr(args, 1), task->mm->auxv, MIN(size, arg_u64(args, 2))) < 0 ? -EFAULT
                                                                                                   : (long)size;
}

static long control_ambient(struct task *task, const struct syscall_args *args)
{
    uint64_t ambient = task->cred->ambient;

    if (arg_u64(args, 1) == PR_CAP_AMBIENT_CLEAR_ALL)
        return rest_is_zero(args, 2) ? identity_set_ambient(task, 0) : -EINVAL;
    if (arg_u64(args, 2) > CAP_LAST_CAP || !rest_is_zero(args, 3))
        return -EINVAL;
    uint64_t bit = UINT64_C(1) << arg_u64(args, 2);
    switch (arg_u64(args, 1)) {
    case PR_CAP_AMBIENT_IS_SET:
        return (ambient & bit) != 0;
    case PR_CAP_AMBIENT_RAISE:
        return identity_set_ambient(task, ambient | bit);
    case PR_CAP_AMBIENT_LOWER:
        return identity_set_ambient(task, ambient & ~bit);
    default:
        return -EINVAL;
    }
}

static long control_privileges(struct task *task, const struct syscall_args *args)
{
    uint64_t value = arg_u64(args, 1);

    switch (arg_int(args, 0)) {
    case PR_CAPBSET_READ:
        return value > CAP_LAST_CAP ? -EINVAL : (long)(task->cred->bounding >> value & 1);
    case PR_CAPBSET_DROP:
        return identity_drop_bounding(task, value);
    case PR_CAP_AMBIENT:
        return control_ambient(task, args);
    case PR_GET_KEEPCAPS:
        return (task->cred->securebits & SECBIT_KEEP_CAPS) != 0;
    case PR_SET_KEEPCAPS:
        return value > 1 ? -EINVAL : identity_set_keep_capabilities(task, value);
    case PR_GET_SECUREBITS:
        return task->cred->securebits;
    case PR_SET_SECUREBITS:
        return identity_set_securebits(task, value);
    case PR_GET_NO_NEW_PRIVS:
        return rest_is_zero(args, 1) ? task->no_new_privileges : -EINVAL;
    case PR_SET_NO_NEW_PRIVS:
        if (value != 1 || !rest_is_zero(args, 2))
            return -EINVAL;
        task->no_new_privileges = true;
        return 0;
    case PR_GET_SECCOMP:
        return seccomp_mode(task);
    case PR_SET_SECCOMP:
        if (value == SECCOMP_MODE_STRICT)
            return seccomp_set_strict(task);
        return value == SECCOMP_MODE_FILTER ? seccomp_set_filter(task, 0, arg_addr(args, 2)) : -EINVAL;
    default:
        return -EINVAL;
    }
}

static long change_setting(struct task *task, const struct syscall_args *args)
{
    uint64_t value = arg_u64(args, 1);

    switch (arg_int(args, 0)) {
    case PR_SET_NAME:
        return set_name(task, arg_addr(args, 1));
    case PR_SET_PDEATHSIG:
        if (value > SIGNAL_MAX)
            return -EINVAL;
        task->parent_death_signal = (int)value;
        return 0;
    case PR_SET_DUMPABLE:
        if (value > 1)
            return -EINVAL;
        task->process->is_dumpable = value;
        return 0;
    case PR_SET_CHILD_SUBREAPER:
        task->process->is_subreaper = value != 0;
        return 0;
    case PR_SET_TIMERSLACK:
        task->sched.timer_slack_ns = value ? value : DEFAULT_TIMER_SLACK_NS;
        return 0;
    case PR_SET_THP_DISABLE:
        if (!rest_is_zero(args, 2))
            return -EINVAL;
        task->process->huge_pages_disabled = value != 0;
        return 0;
    case PR_SET_TIMING:
        return value == PR_TIMING_STATISTICAL ? 0 : -EINVAL;
    default:
        return control_privileges(task, args);
    }
}

long sys_prctl(struct task *task, const struct syscall_args *args)
{
    switch (arg_int(args, 0)) {
    case PR_GET_NAME:
        return copy_to_guest(task, arg_addr(args, 1), task->comm, sizeof task->comm);
    case PR_GET_PDEATHSIG:
        return copy_int_to_guest(task, arg_addr(args, 1), task->parent_death_signal);
    case PR_GET_DUMPABLE:
        return task->process->is_dumpable;
    case PR_GET_CHILD_SUBREAPER:
        return copy_int_to_guest(task, arg_addr(args, 1), task->process->is_subreaper);
    case PR_GET_TIMERSLACK:
        return (long)MIN(task->sched.timer_slack_ns, INT64_MAX);
    case PR_GET_THP_DISABLE:
        return rest_is_zero(args, 1) ? task->process->huge_pages_disabled : -EINVAL;
    case PR_GET_TID_ADDRESS:
        return copy_to_guest(task, arg_addr(args, 1), &task->clear_child_tid, sizeof task->clear_child_tid);
    case PR_GET_TIMING:
        return PR_TIMING_STATISTICAL;
    case PR_GET_TSC:
        return copy_int_to_guest(task, arg_addr(args, 1), PR_TSC_ENABLE);
    case PR_GET_AUXV:
        return give_auxv(task, args);
    default:
        return change_setting(task, args);
    }
}

static long check_action(struct task *task, guest_addr address)
{
    uint32_t action;

    if (copy_from_guest(task, &action, address, sizeof action) < 0)
        return -EFAULT;
    switch (action) {
    case SECCOMP_RET_KILL_PROCESS:
    case SECCOMP_RET_KILL_THREAD:
    case SECCOMP_RET_TRAP:
    case SECCOMP_RET_ERRNO:
    case SECCOMP_RET_TRACE:
    case SECCOMP_RET_LOG:
    case SECCOMP_RET_ALLOW:
        return 0;
    default:
        return -EOPNOTSUPP;
    }
}

long sys_seccomp(struct task *task, const struct syscall_args *args)
{
    uint32_t flags = arg_u32(args, 1);

    switch (arg_u32(args, 0)) {
    case SECCOMP_SET_MODE_STRICT:
        return flags || arg_u64(args, 2) ? -EINVAL : seccomp_set_strict(task);
    case SECCOMP_SET_MODE_FILTER:
        return seccomp_set_filter(task, flags, arg_addr(args, 2));
    case SECCOMP_GET_ACTION_AVAIL:
        return flags ? -EINVAL : check_action(task, arg_addr(args, 2));
    default:
        return -EINVAL;
    }
}

long sys_personality(struct task *task, const struct syscall_args *args)
{
    uint32_t old = task->personality;

    if (arg_u32(args, 0) != PERSONALITY_QUERY)
        task->personality = arg_u32(args, 0);
    return old;
}
