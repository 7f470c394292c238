/*
 * mount and umount2, for a guest with CAP_SYS_ADMIN. Nothing that it can mount reaches the host.
 */
#include <string.h>

#include "sentry/fs/proc/proc.h"
#include "sentry/fs/sys/sys.h"
#include "sentry/fs/tmpfs/tmpfs.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/mount.h"
#include "syscalls/file/handlers.h"

#define PROPAGATION (MS_SHARED | MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE)

static const struct {
    const char *type;
    int (*make_root)(struct kernel *kernel, struct inode **root);
} generated_filesystems[] = {
    { "proc", procfs_new },
    { "sysfs", sysfs_new },
    { "devpts", devpts_root },
};

static int copy_optional_text(struct task *task, char text[static PATH_MAX], guest_addr address)
{
    text[0] = '\0';
    return address.value ? copy_name(task, text, address) : 0;
}

static int make_tmpfs(struct task *task, guest_addr data, struct inode **root)
{
    struct tmpfs_options options = { .mode = S_ISVTX | ACCESSPERMS,
                                     .uid = task->cred->uid.fs,
                                     .gid = task->cred->gid.fs };
    char text[PATH_MAX];
    int status = copy_optional_text(task, text, data);

    if (status == 0)
        status = tmpfs_parse_options(text, &options);
    return status < 0 ? status : tmpfs_new(task->kernel, &options, root);
}

static int make_filesystem(struct task *task, guest_addr type_address, guest_addr data, struct inode **root)
{
    char type[PATH_MAX];
    int status = type_address.value ? copy_name(task, type, type_address) : -EINVAL;

    if (status < 0)
        return status;
    if (strcmp(type, "tmpfs") == 0)
        return make_tmpfs(task, data, root);
    for (size_t i = 0; i < ARRAY_SIZE(generated_filesystems); i++) {
        if (strcmp(type, generated_filesystems[i].type) == 0)
            return generated_filesystems[i].make_root(task->kernel, root);
    }
    return -ENODEV;
}

static long mount_new_filesystem(struct task *task, const struct syscall_args *args, const struct path *where,
                                 uint32_t flags)
{
    AUTO_INODE struct inode *root = NULL;
    char source[PATH_MAX];
    int status = copy_optional_text(task, source, arg_addr(args, 0));

    if (status == 0)
        status = make_filesystem(task, arg_addr(args, 2), arg_addr(args, 4), &root);
    return status < 0 ? status : mount_filesystem(where, root, source[0] ? source : NULL, flags);
}

static long bind_place(struct task *task, guest_addr source, const struct path *where, uint32_t flags)
{
    AUTO_PATH struct path from = { 0 };
    int status = source.value ? resolve_guest_name(task, AT_FDCWD, source, 0, &from) : -EINVAL;

    return status < 0 ? status : mount_bind(&from, where, flags & MS_REC);
}

long sys_mount(struct task *task, const struct syscall_args *args)
{
    uint32_t flags = arg_u32(args, 3);
    AUTO_PATH struct path where = { 0 };
    int status = resolve_guest_name(task, AT_FDCWD, arg_addr(args, 1), 0, &where);

    if (status < 0)
        return status;
    if (!task_has_capability(task, CAP_SYS_ADMIN))
        return -EPERM;
    if ((flags & MS_MGC_MSK) == MS_MGC_VAL)
        flags &= ~MS_MGC_MSK;

    if (flags & MS_REMOUNT)
        return mount_change_flags(&where, flags);
    if (flags & MS_BIND)
        return bind_place(task, arg_addr(args, 0), &where, flags);
    /* Every mount is private already, and a private mount stays so when it is made a slave. */
    if (flags & PROPAGATION) {
        bool changes_nothing = (flags & PROPAGATION) == MS_PRIVATE || (flags & PROPAGATION) == MS_SLAVE;
        return changes_nothing && where.dentry == where.mount->root ? 0 : -EINVAL;
    }
    return flags & MS_MOVE ? -EINVAL : mount_new_filesystem(task, args, &where, flags);
}

long sys_umount2(struct task *task, const struct syscall_args *args)
{
    int flags = arg_int(args, 1);
    AUTO_PATH struct path path = { 0 };

    if (flags & ~(MNT_FORCE | MNT_DETACH | UMOUNT_NOFOLLOW))
        return -EINVAL;

    int at_flags = flags & UMOUNT_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0;
    int status = resolve_guest_name(task, AT_FDCWD, arg_addr(args, 0), at_flags, &path);
    if (status < 0)
        return status;
    return task_has_capability(task, CAP_SYS_ADMIN) ? mount_remove(&path, flags & MNT_DETACH) : -EPERM;
}
