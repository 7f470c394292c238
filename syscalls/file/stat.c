/*
 * The calls that only ask about a file: stat in all its forms, statfs, access and readlink.
 */
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "sentry/vfs/attributes.h"
#include "sentry/vfs/mount.h"
#include "syscalls/file/handlers.h"

#define STAT_FLAGS (AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH | AT_STATX_SYNC_TYPE)
#define STATFS_FLAGS_ARE_VALID 0x20 /* ST_VALID */

static long put_stat(struct task *task, struct inode *inode, guest_addr address)
{
    int status = inode_refresh(task, inode);
    struct stat result = attributes_to_stat(&inode->attributes);

    return status < 0 ? status : copy_to_guest(task, address, &result, sizeof(result));
}

static long stat_descriptor(struct task *task, int fd, guest_addr result)
{
    const struct file *file = fd_table_peek(task->fds, fd);

    return file ? put_stat(task, file->inode, result) : -EBADF;
}

/* With AT_EMPTY_PATH, Linux 6.11 and later take a null name for an empty one. */
static int copy_stat_name(struct task *task, char name[static PATH_MAX], guest_addr address, int flags)
{
    name[0] = '\0';
    if (flags & ~STAT_FLAGS)
        return -EINVAL;
    return !address.value && (flags & AT_EMPTY_PATH) ? 0 : copy_name(task, name, address);
}

static bool means_descriptor(int dirfd, const char *name, int flags)
{
    return name[0] == '\0' && (flags & AT_EMPTY_PATH) && dirfd != AT_FDCWD;
}

static long stat_at(struct task *task, int dirfd, guest_addr address, guest_addr result, int flags)
{
    AUTO_PATH struct path path = { 0 };
    char name[PATH_MAX];
    int status = copy_stat_name(task, name, address, flags);

    if (status < 0)
        return status;
    if (means_descriptor(dirfd, name, flags))
        return stat_descriptor(task, dirfd, result);
    status = resolve_name(task, dirfd, name, walk_flags_of(flags), &path);
    return status < 0 ? status : put_stat(task, path_inode(&path), result);
}

long sys_stat(struct task *task, const struct syscall_args *args)
{
    return stat_at(task, AT_FDCWD, arg_addr(args, 0), arg_addr(args, 1), 0);
}

long sys_lstat(struct task *task, const struct syscall_args *args)
{
    return stat_at(task, AT_FDCWD, arg_addr(args, 0), arg_addr(args, 1), AT_SYMLINK_NOFOLLOW);
}

long sys_fstat(struct task *task, const struct syscall_args *args)
{
    return stat_descriptor(task, arg_int(args, 0), arg_addr(args, 1));
}

long sys_newfstatat(struct task *task, const struct syscall_args *args)
{
    return stat_at(task, arg_int(args, 0), arg_addr(args, 1), arg_addr(args, 2), arg_int(args, 3));
}

static struct statx_timestamp to_timestamp(struct timespec time)
{
    return (struct statx_timestamp){ .tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec };
}

static long put_statx(struct task *task, const struct path *path, struct inode *inode, guest_addr address)
{
    const struct attributes *attributes = &inode->attributes;
    int status = inode_refresh(task, inode);
    struct statx result = {
        .stx_mask = STATX_BASIC_STATS | STATX_MNT_ID | (attributes->btime.tv_sec ? STATX_BTIME : 0),
        .stx_blksize = PAGE_BYTES,
        .stx_attributes = path->dentry == path->mount->root ? STATX_ATTR_MOUNT_ROOT : 0,
        .stx_attributes_mask = STATX_ATTR_MOUNT_ROOT,
        .stx_nlink = attributes->nlink,
        .stx_uid = attributes->uid,
        .stx_gid = attributes->gid,
        .stx_mode = attributes->mode,
        .stx_ino = attributes->ino,
        .stx_size = attributes->size,
        .stx_blocks = attributes->blocks,
        .stx_atime = to_timestamp(attributes->atime),
        .stx_btime = to_timestamp(attributes->btime),
        .stx_ctime = to_timestamp(attributes->ctime),
        .stx_mtime = to_timestamp(attributes->mtime),
        .stx_rdev_major = major(attributes->rdev),
        .stx_rdev_minor = minor(attributes->rdev),
        .stx_dev_major = major(attributes->dev),
        .stx_dev_minor = minor(attributes->dev),
        .stx_mnt_id = path->mount->id,
    };

    return status < 0 ? status : copy_to_guest(task, address, &result, sizeof(result));
}

long sys_statx(struct task *task, const struct syscall_args *args)
{
    int dirfd = arg_int(args, 0), flags = arg_int(args, 2);
    AUTO_PATH struct path path = { 0 };
    char name[PATH_MAX];

    if ((arg_u32(args, 3) & STATX__RESERVED) || (flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE)
        return -EINVAL;
    int status = copy_stat_name(task, name, arg_addr(args, 1), flags);
    if (status == 0)
        status = resolve_name(task, dirfd, name, walk_flags_of(flags), &path);
    if (status < 0)
        return status;

    bool of_file = means_descriptor(dirfd, name, flags);
    return put_statx(task, &path, of_file ? fd_table_peek(task->fds, dirfd)->inode : path_inode(&path),
                     arg_addr(args, 4));
}

static long put_statfs(struct task *task, const struct path *path, guest_addr address)
{
    struct inode *inode = path_inode(path);
    const struct superblock *superblock = inode->superblock;
    struct filesystem_usage usage = { 0 };
    int status = superblock->ops->usage ? superblock->ops->usage(task, inode, &usage) : 0;
    struct statfs result = {
        .f_type = superblock->magic,
        .f_bsize = PAGE_BYTES,
        .f_frsize = PAGE_BYTES,
        .f_blocks = usage.blocks,
        .f_bfree = usage.free_blocks,
        .f_bavail = usage.free_blocks,
        .f_files = usage.files,
        .f_ffree = usage.free_files,
        .f_fsid = { { (int)superblock->dev, 0 } },
        .f_namelen = NAME_MAX,
        /* These four have the same values as their MS_ twins. */
        .f_flags = STATFS_FLAGS_ARE_VALID | ST_RELATIME |
                   (path->mount->flags & (ST_RDONLY | ST_NOSUID | ST_NODEV | ST_NOEXEC)),
    };

    return status < 0 ? status : copy_to_guest(task, address, &result, sizeof(result));
}

long sys_statfs(struct task *task, const struct syscall_args *args)
{
    AUTO_PATH struct path path = { 0 };
    int status = resolve_guest_name(task, AT_FDCWD, arg_addr(args, 0), 0, &path);

    return status < 0 ? status : put_statfs(task, &path, arg_addr(args, 1));
}

long sys_fstatfs(struct task *task, const struct syscall_args *args)
{
    struct file *file = fd_table_peek(task->fds, arg_int(args, 0));
    AUTO_PATH struct path path = { 0 };
    int status = file ? file_get_path(file, &path) : -EBADF;

    return status < 0 ? status : put_statfs(task, &path, arg_addr(args, 1));
}

static long check_access(struct task *task, int dirfd, guest_addr name, int access, int flags)
{
    AUTO_PATH struct path path = { 0 };
    int status = resolve_guest_name(task, dirfd, name, flags, &path);

    return status < 0 ? status : vfs_access(task, &path, access);
}

static long access_at(struct task *task, int dirfd, guest_addr name, int access, int flags)
{
    const struct cred *own = task->cred;

    if ((access & ~(R_OK | W_OK | X_OK)) || (flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)))
        return -EINVAL;
    if ((flags & AT_EACCESS) || cred_acts_as_real_user(own))
        return check_access(task, dirfd, name, access, flags);

    const struct cred *real = cred_copy_for_access(own);
    if (!real)
        return -ENOMEM;
    /* A walk never waits, so no other task sees the borrowed identity. */
    task->cred = real;
    long result = check_access(task, dirfd, name, access, flags);
    task->cred = own;
    cred_put(real);
    return result;
}

long sys_access(struct task *task, const struct syscall_args *args)
{
    return access_at(task, AT_FDCWD, arg_addr(args, 0), arg_int(args, 1), 0);
}

long sys_faccessat(struct task *task, const struct syscall_args *args)
{
    return access_at(task, arg_int(args, 0), arg_addr(args, 1), arg_int(args, 2), 0);
}

long sys_faccessat2(struct task *task, const struct syscall_args *args)
{
    return access_at(task, arg_int(args, 0), arg_addr(args, 1), arg_int(args, 2), arg_int(args, 3));
}

static long read_link_at(struct task *task, int dirfd, guest_addr address, guest_addr buffer, int size)
{
    AUTO_PATH struct path path = { 0 };
    char name[PATH_MAX], target[PATH_MAX];

    if (size <= 0)
        return -EINVAL;
    int status = copy_name(task, name, address);
    if (status == 0)
        status = path_resolve(task, dirfd, name, WALK_EMPTY, &path);
    if (status == 0 && !inode_is_link(path_inode(&path)))
        status = name[0] == '\0' ? -ENOENT : -EINVAL;

    if (status < 0)
        return status;

    struct inode *inode = path_inode(&path);
    long length = inode->ops->read_link(task, inode, target, sizeof(target));
    if (length < 0)
        return length;
    length = MIN(length, size);
    return copy_to_guest(task, buffer, target, length) < 0 ? -EFAULT : length;
}

long sys_readlink(struct task *task, const struct syscall_args *args)
{
    return read_link_at(task, AT_FDCWD, arg_addr(args, 0), arg_addr(args, 1), arg_int(args, 2));
}

long sys_readlinkat(struct task *task, const struct syscall_args *args)
{
    return read_link_at(task, arg_int(args, 0), arg_addr(args, 1), arg_addr(args, 2), arg_int(args, 3));
}
