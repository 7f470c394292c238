/*
 * Who may change a file's attributes, and what else changes when they do.
 */
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/file_capabilities.h"

#include <unistd.h>

#include "sentry/signal/signal.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"
#include "sentry/vfs/frozen.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/notify.h"
#include "sentry/vfs/report.h"
#include "sentry/vfs/vfs.h"

#define ALLOCATE_MODES                                                                                 \
    (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_ZERO_RANGE | FALLOC_FL_INSERT_RANGE | \
     FALLOC_FL_UNSHARE_RANGE)

static int check_access(struct task *task, const struct path *path, int access, bool is_fresh)
{
    struct inode *inode = path_inode(path);

    if ((access & X_OK) && inode_is_regular(inode) && (path->mount->flags & MS_NOEXEC))
        return -EACCES;

    int status = !access ? 0 : is_fresh ? inode_permit_by_mode(task, inode, access) : inode_permit(task, inode, access);
    bool is_stored = inode_is_regular(inode) || inode_is_directory(inode) || inode_is_link(inode);
    return status == 0 && (access & W_OK) && is_stored && (path_is_read_only(path) || path_is_frozen(path)) ? -EROFS
                                                                                                            : status;
}

int vfs_access(struct task *task, const struct path *path, int access)
{
    return check_access(task, path, access, false);
}

int vfs_access_by_mode(struct task *task, const struct path *path, int access)
{
    return check_access(task, path, access, true);
}

static uint32_t events_of(unsigned mask)
{
    uint32_t events = mask & CHANGE_SIZE ? IN_MODIFY : 0;
    unsigned times = mask & (CHANGE_ATIME | CHANGE_MTIME);

    if ((mask & (CHANGE_MODE | CHANGE_UID | CHANGE_GID)) || times == (CHANGE_ATIME | CHANGE_MTIME))
        events |= IN_ATTRIB;
    if (times == CHANGE_ATIME)
        events |= IN_ACCESS;
    if (times == CHANGE_MTIME)
        events |= IN_MODIFY;
    return events;
}

static int apply(struct task *task, const struct path *path, const struct attribute_change *change)
{
    struct inode *inode = path_inode(path);
    int status = inode->ops->change ? inode->ops->change(task, inode, change) : -EPERM;

    inode_note_change(inode);
    if (status < 0)
        return status;
    notify_path(path, events_of(change->mask));
    report_vanishing(task, VANISHING_CHANGED, path);
    return 0;
}

static int apply_and_report(struct task *task, const struct path *path, const struct attribute_change *change)
{
    int status = apply(task, path, change);

    if (status == 0)
        report_path(task, EVENT_WRITE, path, NULL);
    return status;
}

static bool may_keep_set_gid(const struct task *task, uint32_t gid)
{
    return cred_in_group(task->cred, gid) || task_has_capability(task, CAP_FSETID);
}

/* Adds to `change` the loss of the set-id bits, if the inode has any to lose. */
static void clear_set_ids(const struct task *task, const struct inode *inode, struct attribute_change *change)
{
    uint32_t mode = inode->attributes.mode;
    uint32_t lost = mode & S_ISUID;

    if ((mode & S_ISGID) && ((mode & S_IXGRP) || !may_keep_set_gid(task, inode->attributes.gid)))
        lost |= S_ISGID;
    if (lost) {
        change->mask |= CHANGE_MODE;
        change->mode = mode & ALLPERMS & ~lost;
    }
}

int inode_drop_privileges(struct task *task, struct inode *inode)
{
    int status = task ? file_capabilities_drop(task, inode) : 0;

    if (status < 0 || !(inode->attributes.mode & (S_ISUID | S_ISGID)) || !task || task_has_capability(task, CAP_FSETID))
        return status;

    struct attribute_change change = { 0 };
    clear_set_ids(task, inode, &change);
    return change.mask && inode->ops->change ? inode->ops->change(task, inode, &change) : 0;
}

int vfs_chmod(struct task *task, const struct path *path, uint32_t mode)
{
    struct inode *inode = path_inode(path);
    int status = check_writable_mount(task, path);

    if (status < 0)
        return status;
    if (inode_is_link(inode))
        return -EOPNOTSUPP;
    if (!inode_is_owned_by(inode, task))
        return -EPERM;
    if (!may_keep_set_gid(task, inode->attributes.gid))
        mode &= ~S_ISGID;
    return apply_and_report(task, path, &(struct attribute_change){ .mask = CHANGE_MODE, .mode = mode & ALLPERMS });
}

static bool may_chown(const struct task *task, const struct attributes *attributes, uint32_t uid, uint32_t gid)
{
    if ((uid == CRED_NO_ID && gid == CRED_NO_ID) || task_has_capability(task, CAP_CHOWN))
        return true;
    if (task->cred->uid.fs != attributes->uid || (uid != CRED_NO_ID && uid != attributes->uid))
        return false;
    return gid == CRED_NO_ID || gid == attributes->gid || cred_in_group(task->cred, gid);
}

int vfs_chown(struct task *task, const struct path *path, uint32_t uid, uint32_t gid)
{
    struct inode *inode = path_inode(path);
    struct attribute_change change = {
        .mask = (uid != CRED_NO_ID ? CHANGE_UID : 0) | (gid != CRED_NO_ID ? CHANGE_GID : 0),
        .uid = uid,
        .gid = gid,
    };
    int status = check_writable_mount(task, path);

    if (status < 0)
        return status;
    if (!may_chown(task, &inode->attributes, uid, gid))
        return -EPERM;
    if (!inode_is_directory(inode))
        clear_set_ids(task, inode, &change);
    if (!inode_is_owned_by(inode, task) && !(change.mask & (CHANGE_UID | CHANGE_GID)))
        return change.mask ? -EPERM : 0;
    status = inode_is_directory(inode) ? 0 : file_capabilities_drop(task, inode);
    return status < 0 ? status : apply_and_report(task, path, &change);
}

int vfs_set_times(struct task *task, const struct path *path, const struct timespec times[2])
{
    struct inode *inode = path_inode(path);
    struct timespec now = inode_now();
    bool both_now = times[0].tv_nsec == UTIME_NOW && times[1].tv_nsec == UTIME_NOW;
    struct attribute_change change = {
        .mask = (times[0].tv_nsec != UTIME_OMIT ? CHANGE_ATIME : 0) |
                (times[1].tv_nsec != UTIME_OMIT ? CHANGE_MTIME : 0) | (both_now ? CHANGE_TIMES_TO_NOW : 0),
        .atime = times[0].tv_nsec == UTIME_NOW ? now : times[0],
        .mtime = times[1].tv_nsec == UTIME_NOW ? now : times[1],
    };
    int status = check_writable_mount(task, path);

    if (status == 0 && !inode_is_owned_by(inode, task))
        status = both_now ? inode_permit(task, inode, W_OK) : -EPERM;
    return status < 0 ? status : apply_and_report(task, path, &change);
}

static int check_growth(struct task *task, struct inode *inode, int64_t size)
{
    if (!task || (uint64_t)size <= task_rlimit(task, RLIMIT_FSIZE))
        return 0;

    int status = inode_refresh(task, inode);
    if (status < 0 || size <= inode->attributes.size)
        return status;
    observe_ulimit(task->process, RLIMIT_FSIZE);
    signal_raise_task(task, SIGXFSZ);
    return -EFBIG;
}

int truncate_checked(struct task *task, const struct path *path, struct file *file, int64_t size)
{
    struct inode *inode = path_inode(path);
    int status = check_growth(task, inode, size);

    /* A generated file has no size to cut, yet a shell opens it with O_TRUNC. */
    if (status < 0 || !inode->ops->change)
        return status;
    status = inode_drop_privileges(task, inode);
    if (status < 0)
        return status;
    return apply(task, path, &(struct attribute_change){ .mask = CHANGE_SIZE, .size = size, .file = file });
}

int vfs_truncate(struct task *task, const struct path *path, int64_t size)
{
    struct inode *inode = path_inode(path);

    if (!inode_is_regular(inode))
        return inode_is_directory(inode) ? -EISDIR : -EINVAL;

    int status = inode_permit(task, inode, W_OK);
    if (status == 0)
        status = check_writable_mount(task, path);
    if (status == 0)
        status = inode->writers < 0 ? -ETXTBSY : truncate_checked(task, path, NULL, size);
    if (status == 0)
        report_path(task, EVENT_WRITE, path, NULL);
    return status;
}

int file_truncate(struct task *task, struct file *file, int64_t size)
{
    if (!inode_is_regular(file->inode) || !file_is_writable(file))
        return -EINVAL;

    AUTO_PATH struct path path = { 0 };
    int status = file_get_path(file, &path);
    return status < 0 ? status : truncate_checked(task, &path, file, size);
}

static bool is_valid_allocate_mode(int mode)
{
    int operation = mode & ~FALLOC_FL_KEEP_SIZE;

    if ((operation & ~ALLOCATE_MODES) || (operation & (operation - 1)))
        return false;
    if (operation == FALLOC_FL_PUNCH_HOLE)
        return mode & FALLOC_FL_KEEP_SIZE;
    return !(operation & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE)) || !(mode & FALLOC_FL_KEEP_SIZE);
}

int file_allocate(struct task *task, struct file *file, int mode, int64_t offset, int64_t length)
{
    uint32_t type = file->inode->attributes.mode;
    int64_t end;

    if (offset < 0 || length <= 0)
        return -EINVAL;
    if (!is_valid_allocate_mode(mode))
        return -EOPNOTSUPP;
    if (!file_is_writable(file))
        return -EBADF;
    if (!S_ISREG(type))
        return S_ISFIFO(type) ? -ESPIPE : -ENODEV;
    if (__builtin_add_overflow(offset, length, &end))
        return -EFBIG;
    if (!file->ops->allocate)
        return -EOPNOTSUPP;

    int status = mode & FALLOC_FL_KEEP_SIZE ? 0 : check_growth(task, file->inode, end);
    if (status == 0)
        status = inode_drop_privileges(task, file->inode);
    if (status == 0)
        status = file->ops->allocate(task, file, mode, offset, length);
    if (status < 0 || !file->path.mount)
        return status;
    notify_path(&file->path, IN_MODIFY);
    report_vanishing(task, VANISHING_CHANGED, &file->path);
    return 0;
}
