/*
 * Extended attributes. Each of the four operations comes by name, by name without following a link, and by descriptor.
 */
#include <sys/xattr.h>

#include "base/memory.h"
#include "sentry/vfs/xattr.h"
#include "syscalls/file/handlers.h"

typedef long xattr_operation(struct task *task, const struct path *path, const struct syscall_args *args);

static int copy_attribute_name(struct task *task, char name[static XATTR_NAME_MAX + 1], guest_addr address)
{
    long length = copy_string_from_guest(task, name, address, XATTR_NAME_MAX + 1);

    return length == 0 || length == -ENAMETOOLONG ? -ERANGE : MIN(length, 0);
}

/* `wanted` is the guest's size, and `capacity` that of `bytes`, which is no more than Linux ever returns. */
static long put_answer(struct task *task, guest_addr to, size_t wanted, const char *bytes, size_t capacity, long length)
{
    if (length == -ERANGE && wanted > capacity)
        return -E2BIG;
    return length > 0 && wanted > 0 && copy_to_guest(task, to, bytes, length) < 0 ? -EFAULT : length;
}

static long get_attribute(struct task *task, const struct path *path, const struct syscall_args *args)
{
    size_t size = MIN(arg_u64(args, 3), XATTR_SIZE_MAX);
    char name[XATTR_NAME_MAX + 1];
    int status = copy_attribute_name(task, name, arg_addr(args, 1));

    if (status < 0)
        return status;
    AUTO_FREE char *value = mem_alloc_raw(size + 1);
    long length = value ? vfs_get_xattr(task, path, name, value, size) : -ENOMEM;
    return put_answer(task, arg_addr(args, 2), arg_u64(args, 3), value, size, length);
}

static long list_attributes(struct task *task, const struct path *path, const struct syscall_args *args)
{
    size_t size = MIN(arg_u64(args, 2), XATTR_LIST_MAX);
    AUTO_FREE char *names = mem_alloc_raw(size + 1);
    long length = names ? vfs_list_xattrs(task, path, names, size) : -ENOMEM;

    return put_answer(task, arg_addr(args, 1), arg_u64(args, 2), names, size, length);
}

static long set_attribute(struct task *task, const struct path *path, const struct syscall_args *args)
{
    size_t size = arg_u64(args, 3);
    int flags = arg_int(args, 4);
    char name[XATTR_NAME_MAX + 1];
    int status = flags & ~(XATTR_CREATE | XATTR_REPLACE) ? -EINVAL : copy_attribute_name(task, name, arg_addr(args, 1));

    if (status < 0)
        return status;
    if (size > XATTR_SIZE_MAX)
        return -E2BIG;

    AUTO_FREE char *value = mem_alloc_raw(size + 1);
    if (!value)
        return -ENOMEM;
    if (size > 0 && copy_from_guest(task, value, arg_addr(args, 2), size) < 0)
        return -EFAULT;
    return vfs_set_xattr(task, path, name, value, size, flags);
}

static long remove_attribute(struct task *task, const struct path *path, const struct syscall_args *args)
{
    char name[XATTR_NAME_MAX + 1];
    int status = copy_attribute_name(task, name, arg_addr(args, 1));

    return status < 0 ? status : vfs_remove_xattr(task, path, name);
}

static long by_name(struct task *task, const struct syscall_args *args, int at_flags, xattr_operation *operation)
{
    AUTO_PATH struct path path = { 0 };
    int status = resolve_guest_name(task, AT_FDCWD, arg_addr(args, 0), at_flags, &path);

    return status < 0 ? status : operation(task, &path, args);
}

static long by_descriptor(struct task *task, const struct syscall_args *args, xattr_operation *operation)
{
    AUTO_PATH struct path path = { 0 };
    int status = resolve_descriptor(task, arg_int(args, 0), &path);

    return status < 0 ? status : operation(task, &path, args);
}

long sys_getxattr(struct task *task, const struct syscall_args *args)
{
    return by_name(task, args, 0, get_attribute);
}

long sys_lgetxattr(struct task *task, const struct syscall_args *args)
{
    return by_name(task, args, AT_SYMLINK_NOFOLLOW, get_attribute);
}

long sys_fgetxattr(struct task *task, const struct syscall_args *args)
{
    return by_descriptor(task, args, get_attribute);
}

long sys_listxattr(struct task *task, const struct syscall_args *args)
{
    return by_name(task, args, 0, list_attributes);
}

long sys_llistxattr(struct task *task, const struct syscall_args *args)
{
    return by_name(task, args, AT_SYMLINK_NOFOLLOW, list_attributes);
}

long sys_flistxattr(struct task *task, const struct syscall_args *args)
{
    return by_descriptor(task, args, list_attributes);
}

long sys_setxattr(struct task *task, const struct syscall_args *args)
{
    return by_name(task, args, 0, set_attribute);
}

long sys_lsetxattr(struct task *task, const struct syscall_args *args)
{
    return by_name(task, args, AT_SYMLINK_NOFOLLOW, set_attribute);
}

long sys_fsetxattr(struct task *task, const struct syscall_args *args)
{
    return by_descriptor(task, args, set_attribute);
}

long sys_removexattr(struct task *task, const struct syscall_args *args)
{
    return by_name(task, args, 0, remove_attribute);
}

long sys_lremovexattr(struct task *task, const struct syscall_args *args)
{
    return by_name(task, args, AT_SYMLINK_NOFOLLOW, remove_attribute);
}

long sys_fremovexattr(struct task *task, const struct syscall_args *args)
{
    return by_descriptor(task, args, remove_attribute);
}
