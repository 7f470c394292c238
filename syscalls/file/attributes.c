/*
 * Changing a file's mode, owner, times and size.
 */
#include <sys/time.h>
#include <utime.h>

#include "sentry/vfs/attributes.h"
#include "syscalls/file/handlers.h"

static int resolve_target(struct task *task, int dirfd, guest_addr name, int flags, struct path *result)
{
    if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    return resolve_guest_name(task, dirfd, name, flags, result);
}

static long chmod_at(struct task *task, int dirfd, guest_addr name, uint32_t mode, int flags)
{
    AUTO_PATH struct path path = { 0 };
    int status = resolve_target(task, dirfd, name, flags, &path);

    return status < 0 ? status : vfs_chmod(task, &path, mode);
}

long sys_chmod(struct task *task, const struct syscall_args *args)
{
    return chmod_at(task, AT_FDCWD, arg_addr(args, 0), arg_u32(args, 1), 0);
}

long sys_fchmodat(struct task *task, const struct syscall_args *args)
{
    return chmod_at(task, arg_int(args, 0), arg_addr(args, 1), arg_u32(args, 2), 0);
}

long sys_fchmodat2(struct task *task, const struct syscall_args *args)
{
    return chmod_at(task, arg_int(args, 0), arg_addr(args, 1), arg_u32(args, 2), arg_int(args, 3));
}

long sys_fchmod(struct task *task, const struct syscall_args *args)
{
    AUTO_PATH struct path path = { 0 };
    int status = resolve_descriptor(task, arg_int(args, 0), &path);

    return status < 0 ? status : vfs_chmod(task, &path, arg_u32(args, 1));
}

static long chown_at(struct task *task, int dirfd, guest_addr name, uint32_t uid, uint32_t gid, int flags)
{
    AUTO_PATH struct path path = { 0 };
    int status = resolve_target(task, dirfd, name, flags, &path);

    return status < 0 ? status : vfs_chown(task, &path, uid, gid);
}

long sys_chown(struct task *task, const struct syscall_args *args)
{
    return chown_at(task, AT_FDCWD, arg_addr(args, 0), arg_u32(args, 1), arg_u32(args, 2), 0);
}

long sys_lchown(struct task *task, const struct syscall_args *args)
{
    return chown_at(task, AT_FDCWD, arg_addr(args, 0), arg_u32(args, 1), arg_u32(args, 2), AT_SYMLINK_NOFOLLOW);
}

long sys_fchownat(struct task *task, const struct syscall_args *args)
{
    return chown_at(task, arg_int(args, 0), arg_addr(args, 1), arg_u32(args, 2), arg_u32(args, 3), arg_int(args, 4));
}

long sys_fchown(struct task *task, const struct syscall_args *args)
{
    AUTO_PATH struct path path = { 0 };
    int status = resolve_descriptor(task, arg_int(args, 0), &path);

    return status < 0 ? status : vfs_chown(task, &path, arg_u32(args, 1), arg_u32(args, 2));
}

static bool is_valid_time(struct timespec time)
{
    return time.tv_nsec == UTIME_NOW || time.tv_nsec == UTIME_OMIT ||
           (time.tv_nsec >= 0 && time.tv_nsec < NS_PER_SECOND);
}

/* A null name means `dirfd` itself, and null times mean now. */
static long set_times_at(struct task *task, int dirfd, guest_addr name, const struct timespec *times, int flags)
{
    static const struct timespec now[2] = { { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_NOW } };
    AUTO_PATH struct path path = { 0 };
    int status;

    if (!name.value && dirfd != AT_FDCWD)
        status = flags ? -EINVAL : resolve_descriptor(task, dirfd, &path);
    else
        status = resolve_target(task, dirfd, name, flags, &path);
    if (status < 0)
        return status;
    if (times && (!is_valid_time(times[0]) || !is_valid_time(times[1])))
        return -EINVAL;
    return vfs_set_times(task, &path, times ? times : now);
}

long sys_utimensat(struct task *task, const struct syscall_args *args)
{
    guest_addr address = arg_addr(args, 2);
    struct timespec times[2] = { 0 };

    if (address.value && copy_from_guest(task, times, address, sizeof(times)) < 0)
        return -EFAULT;
    if (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT)
        return 0;
    return set_times_at(task, arg_int(args, 0), arg_addr(args, 1), address.value ? times : NULL, arg_int(args, 3));
}

static long set_microsecond_times(struct task *task, int dirfd, guest_addr name, guest_addr address)
{
    struct timeval given[2];
    struct timespec times[2];

    if (!address.value)
        return set_times_at(task, dirfd, name, NULL, 0);
    if (copy_from_guest(task, given, address, sizeof(given)) < 0)
        return -EFAULT;
    for (size_t i = 0; i < ARRAY_SIZE(given); i++) {
        if (given[i].tv_usec < 0 || given[i].tv_usec >= NS_PER_SECOND / NS_PER_US)
            return -EINVAL;
        times[i] = (struct timespec){ given[i].tv_sec, given[i].tv_usec * NS_PER_US };
    }
    return set_times_at(task, dirfd, name, times, 0);
}

long sys_utimes(struct task *task, const struct syscall_args *args)
{
    return set_microsecond_times(task, AT_FDCWD, arg_addr(args, 0), arg_addr(args, 1));
}

long sys_futimesat(struct task *task, const struct syscall_args *args)
{
    return set_microsecond_times(task, arg_int(args, 0), arg_addr(args, 1), arg_addr(args, 2));
}

long sys_utime(struct task *task, const struct syscall_args *args)
{
    guest_addr address = arg_addr(args, 1);
    struct utimbuf given = { 0 };

    if (address.value && copy_from_guest(task, &given, address, sizeof(given)) < 0)
        return -EFAULT;

    struct timespec times[2] = { { .tv_sec = given.actime }, { .tv_sec = given.modtime } };
    return set_times_at(task, AT_FDCWD, arg_addr(args, 0), address.value ? times : NULL, 0);
}

long sys_truncate(struct task *task, const struct syscall_args *args)
{
    AUTO_PATH struct path path = { 0 };
    int64_t size = arg_i64(args, 1);
    int status = size < 0 ? -EINVAL : resolve_guest_name(task, AT_FDCWD, arg_addr(args, 0), 0, &path);

    return status < 0 ? status : vfs_truncate(task, &path, size);
}

long sys_ftruncate(struct task *task, const struct syscall_args *args)
{
    int64_t size = arg_i64(args, 1);

    if (size < 0)
        return -EINVAL;
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));
    return file ? file_truncate(task, file, size) : -EBADF;
}

long sys_fallocate(struct task *task, const struct syscall_args *args)
{
    AUTO_FILE struct file *file = fd_table_get(task->fds, arg_int(args, 0));

    return file ? file_allocate(task, file, arg_int(args, 1), arg_i64(args, 2), arg_i64(args, 3)) : -EBADF;
}
