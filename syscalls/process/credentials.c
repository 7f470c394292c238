/* User and group ids, and capabilities. */
#include "base/memory.h"
#include "sentry/task/identity.h"
#include "syscalls/process/handlers.h"
#include "syscalls/process/target.h"

long sys_getuid(struct task *task, const struct syscall_args *args)
{
    return task->cred->uid.real;
}

long sys_geteuid(struct task *task, const struct syscall_args *args)
{
    return task->cred->uid.effective;
}

long sys_getgid(struct task *task, const struct syscall_args *args)
{
    return task->cred->gid.real;
}

long sys_getegid(struct task *task, const struct syscall_args *args)
{
    return task->cred->gid.effective;
}

static long give_ids(struct task *task, const struct syscall_args *args, const struct id_set *ids)
{
    const uint32_t values[] = { ids->real, ids->effective, ids->saved };

    for (int i = 0; i < (int)ARRAY_SIZE(values); i++) {
        if (copy_to_guest(task, arg_addr(args, i), &values[i], sizeof values[i]) < 0)
            return -EFAULT;
    }
    return 0;
}

/* It returns the former id whether or not the change is allowed. */
static long swap_fs_id(struct task *task, enum id_family family, uint32_t id)
{
    uint32_t old = cred_ids(task->cred, family)->fs;

    identity_set_fs_id(task, family, id);
    return old;
}

long sys_getresuid(struct task *task, const struct syscall_args *args)
{
    return give_ids(task, args, &task->cred->uid);
}

long sys_getresgid(struct task *task, const struct syscall_args *args)
{
    return give_ids(task, args, &task->cred->gid);
}

long sys_setuid(struct task *task, const struct syscall_args *args)
{
    return identity_set_id(task, IDS_USER, arg_u32(args, 0));
}

long sys_setgid(struct task *task, const struct syscall_args *args)
{
    return identity_set_id(task, IDS_GROUP, arg_u32(args, 0));
}

long sys_setreuid(struct task *task, const struct syscall_args *args)
{
    return identity_set_real_effective(task, IDS_USER, arg_u32(args, 0), arg_u32(args, 1));
}

long sys_setregid(struct task *task, const struct syscall_args *args)
{
    return identity_set_real_effective(task, IDS_GROUP, arg_u32(args, 0), arg_u32(args, 1));
}

long sys_setresuid(struct task *task, const struct syscall_args *args)
{
    return identity_set_all(task, IDS_USER, arg_u32(args, 0), arg_u32(args, 1), arg_u32(args, 2));
}

long sys_setresgid(struct task *task, const struct syscall_args *args)
{
    return identity_set_all(task, IDS_GROUP, arg_u32(args, 0), arg_u32(args, 1), arg_u32(args, 2));
}

long sys_setfsuid(struct task *task, const struct syscall_args *args)
{
    return swap_fs_id(task, IDS_USER, arg_u32(args, 0));
}

long sys_setfsgid(struct task *task, const struct syscall_args *args)
{
    return swap_fs_id(task, IDS_GROUP, arg_u32(args, 0));
}

long sys_getgroups(struct task *task, const struct syscall_args *args)
{
    const struct cred *cred = task->cred;
    int capacity = arg_int(args, 0);

    if (capacity < 0 || (capacity > 0 && (size_t)capacity < cred->group_count))
        return -EINVAL;
    if (capacity > 0 &&
        copy_to_guest(task, arg_addr(args, 1), cred->groups, cred->group_count * sizeof *cred->groups) < 0)
        return -EFAULT;
    return (long)cred->group_count;
}

long sys_setgroups(struct task *task, const struct syscall_args *args)
{
    size_t count = arg_u32(args, 0);

    if (!task_has_capability(task, CAP_SETGID))
        return -EPERM;
    if (count > CRED_MAX_GROUPS)
        return -EINVAL;
    AUTO_FREE uint32_t *groups = mem_alloc_array(count + 1, sizeof *groups);
    if (!groups)
        return -ENOMEM;
    if (copy_from_guest(task, groups, arg_addr(args, 1), count * sizeof *groups) < 0)
        return -EFAULT;
    for (size_t i = 0; i < count; i++) {
        if (groups[i] == CRED_NO_ID)
            return -EINVAL;
    }
    const struct cred *cred = cred_copy_with_groups(task->cred, groups, count);
    if (!cred)
        return -ENOMEM;
    task_set_cred(task, cred);
    return 0;
}

/* Returns how many 32-bit words of each set the guest's version has. An unknown version is told ours. */
static int read_capability_header(struct task *task, guest_addr address, int *pid)
{
    struct __user_cap_header_struct header;

    if (copy_from_guest(task, &header, address, sizeof header) < 0)
        return -EFAULT;
    *pid = header.pid;
    if (header.version == _LINUX_CAPABILITY_VERSION_1)
        return 1;
    if (header.version == _LINUX_CAPABILITY_VERSION_2 || header.version == _LINUX_CAPABILITY_VERSION_3)
        return 2;
    header.version = _LINUX_CAPABILITY_VERSION_3;
    return copy_to_guest(task, address, &header.version, sizeof header.version) < 0 ? -EFAULT : -EINVAL;
}

long sys_capget(struct task *task, const struct syscall_args *args)
{
    struct __user_cap_data_struct data[2];
    int pid = 0;

    int words = read_capability_header(task, arg_addr(args, 0), &pid);
    if (!arg_u64(args, 1))
        return words == -EFAULT ? words : 0;
    if (words < 0)
        return words;
    if (pid < 0)
        return -EINVAL;
    const struct task *target = target_task(task, pid);
    if (!target)
        return -ESRCH;
    for (int i = 0; i < words; i++) {
        data[i].effective = (uint32_t)(target->cred->effective >> 32 * i);
        data[i].permitted = (uint32_t)(target->cred->permitted >> 32 * i);
        data[i].inheritable = (uint32_t)(target->cred->inheritable >> 32 * i);
    }
    return copy_to_guest(task, arg_addr(args, 1), data, (size_t)words * sizeof *data);
}

long sys_capset(struct task *task, const struct syscall_args *args)
{
    struct __user_cap_data_struct data[2] = { 0 };
    int pid = 0;

    int words = read_capability_header(task, arg_addr(args, 0), &pid);
    if (words < 0)
        return words;
    if (pid != 0 && pid != task->tid)
        return -EPERM;
    if (copy_from_guest(task, data, arg_addr(args, 1), (size_t)words * sizeof *data) < 0)
        return -EFAULT;
    return identity_set_capabilities(task, (uint64_t)data[1].effective << 32 | data[0].effective,
                                     (uint64_t)data[1].permitted << 32 | data[0].permitted,
                                     (uint64_t)data[1].inheritable << 32 | data[0].inheritable);
}
