/*
 * Making, linking, removing and renaming names.
 */
#include <stdio.h>

#include "syscalls/file/handlers.h"

static long create(struct task *task, int dirfd, guest_addr address, const struct new_node *node)
{
    char name[PATH_MAX];
    int status = copy_name(task, name, address);

    return status < 0 ? status : vfs_create(task, dirfd, name, node, NULL);
}

static long make_directory(struct task *task, int dirfd, guest_addr name, uint32_t mode)
{
    return create(task, dirfd, name, &(struct new_node){ .mode = S_IFDIR | (mode & (ACCESSPERMS | S_ISVTX)) });
}

long sys_mkdir(struct task *task, const struct syscall_args *args)
{
    return make_directory(task, AT_FDCWD, arg_addr(args, 0), arg_u32(args, 1));
}

long sys_mkdirat(struct task *task, const struct syscall_args *args)
{
    return make_directory(task, arg_int(args, 0), arg_addr(args, 1), arg_u32(args, 2));
}

static long make_node(struct task *task, int dirfd, guest_addr name, uint32_t mode, uint32_t device)
{
    struct new_node node = { .mode = (mode & S_IFMT ? mode & S_IFMT : S_IFREG) | (mode & ALLPERMS) };

    if (S_ISCHR(node.mode) || S_ISBLK(node.mode))
        node.rdev = device;
    else if (!S_ISREG(node.mode) && !S_ISFIFO(node.mode) && !S_ISSOCK(node.mode))
        return S_ISDIR(node.mode) ? -EPERM : -EINVAL;
    return create(task, dirfd, name, &node);
}

long sys_mknod(struct task *task, const struct syscall_args *args)
{
    return make_node(task, AT_FDCWD, arg_addr(args, 0), arg_u32(args, 1), arg_u32(args, 2));
}

long sys_mknodat(struct task *task, const struct syscall_args *args)
{
    return make_node(task, arg_int(args, 0), arg_addr(args, 1), arg_u32(args, 2), arg_u32(args, 3));
}

static long make_symlink(struct task *task, guest_addr target_address, int dirfd, guest_addr name)
{
    char target[PATH_MAX];
    int status = copy_name(task, target, target_address);

    if (status < 0)
        return status;
    if (target[0] == '\0')
        return -ENOENT;
    return create(task, dirfd, name, &(struct new_node){ .mode = S_IFLNK | ACCESSPERMS, .target = target });
}

long sys_symlink(struct task *task, const struct syscall_args *args)
{
    return make_symlink(task, arg_addr(args, 0), AT_FDCWD, arg_addr(args, 1));
}

long sys_symlinkat(struct task *task, const struct syscall_args *args)
{
    return make_symlink(task, arg_addr(args, 0), arg_int(args, 1), arg_addr(args, 2));
}

static long link_at(struct task *task, int old_dirfd, guest_addr old_name, int new_dirfd, guest_addr new_address,
                    int flags)
{
    int at_flags = (flags & AT_EMPTY_PATH) | (flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW);
    AUTO_PATH struct path existing = { 0 };
    char new_name[PATH_MAX];

    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    int status = resolve_guest_name(task, old_dirfd, old_name, at_flags, &existing);
    if (status == 0)
        status = copy_name(task, new_name, new_address);
    return status < 0 ? status : vfs_link(task, &existing, new_dirfd, new_name);
}

long sys_link(struct task *task, const struct syscall_args *args)
{
    return link_at(task, AT_FDCWD, arg_addr(args, 0), AT_FDCWD, arg_addr(args, 1), 0);
}

long sys_linkat(struct task *task, const struct syscall_args *args)
{
    return link_at(task, arg_int(args, 0), arg_addr(args, 1), arg_int(args, 2), arg_addr(args, 3), arg_int(args, 4));
}

static long unlink_at(struct task *task, int dirfd, guest_addr address, int flags)
{
    char name[PATH_MAX];
    int status = flags & ~AT_REMOVEDIR ? -EINVAL : copy_name(task, name, address);

    if (status < 0)
        return status;
    return flags & AT_REMOVEDIR ? vfs_rmdir(task, dirfd, name) : vfs_unlink(task, dirfd, name);
}

long sys_unlink(struct task *task, const struct syscall_args *args)
{
    return unlink_at(task, AT_FDCWD, arg_addr(args, 0), 0);
}

long sys_rmdir(struct task *task, const struct syscall_args *args)
{
    return unlink_at(task, AT_FDCWD, arg_addr(args, 0), AT_REMOVEDIR);
}

long sys_unlinkat(struct task *task, const struct syscall_args *args)
{
    return unlink_at(task, arg_int(args, 0), arg_addr(args, 1), arg_int(args, 2));
}

static long rename_at(struct task *task, int old_dirfd, guest_addr old_address, int new_dirfd, guest_addr new_address,
                      unsigned flags)
{
    char old_name[PATH_MAX], new_name[PATH_MAX];

    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    int status = copy_name(task, old_name, old_address);
    if (status == 0)
        status = copy_name(task, new_name, new_address);
    return status < 0 ? status : vfs_rename(task, old_dirfd, old_name, new_dirfd, new_name, flags);
}

long sys_rename(struct task *task, const struct syscall_args *args)
{
    return rename_at(task, AT_FDCWD, arg_addr(args, 0), AT_FDCWD, arg_addr(args, 1), 0);
}

long sys_renameat(struct task *task, const struct syscall_args *args)
{
    return rename_at(task, arg_int(args, 0), arg_addr(args, 1), arg_int(args, 2), arg_addr(args, 3), 0);
}

long sys_renameat2(struct task *task, const struct syscall_args *args)
{
    return rename_at(task, arg_int(args, 0), arg_addr(args, 1), arg_int(args, 2), arg_addr(args, 3), arg_u32(args, 4));
}
