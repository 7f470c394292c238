/*
 * Who may read and write the extended attributes of each namespace.
 */
#include "sentry/vfs/xattr.h"
#include "sentry/vfs/file_capabilities.h"

#include <string.h>
#include <unistd.h>

#include "sentry/task/task.h"
#include "sentry/vfs/notify.h"
#include "sentry/vfs/report.h"
#include "sentry/vfs/vfs.h"

static bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static int check_namespace(struct task *task, struct inode *inode, const char *name, int access)
{
    int refusal = access == W_OK ? -EPERM : -ENODATA;

    if (has_prefix(name, "trusted."))
        return task_has_capability(task, CAP_SYS_ADMIN) ? 0 : refusal;
    if (has_prefix(name, "security.")) {
        int capability = strcmp(name, FILE_CAPABILITIES_NAME) == 0 ? CAP_SETFCAP : CAP_SYS_ADMIN;
        return access == R_OK || task_has_capability(task, capability) ? 0 : refusal;
    }
    if (!has_prefix(name, "user."))
        return -EOPNOTSUPP;
    if (!inode_is_regular(inode) && !inode_is_directory(inode))
        return refusal;
    if (access == W_OK && inode_is_directory(inode) && (inode->attributes.mode & S_ISVTX) &&
        !inode_is_owned_by(inode, task))
        return -EPERM;
    return inode_permit(task, inode, access);
}

static int check_access(struct task *task, const struct path *path, const char *name, int access)
{
    int status = access == W_OK ? check_writable_mount(task, path) : 0;

    if (status == 0)
        status = check_namespace(task, path_inode(path), name, access);
    return status == 0 && strchr(name, '.')[1] == '\0' ? -EINVAL : status;
}

long vfs_get_xattr(struct task *task, const struct path *path, const char *name, void *value, size_t size)
{
    struct inode *inode = path_inode(path);
    int status = check_access(task, path, name, R_OK);

    if (status < 0)
        return status;
    return inode->ops->get_xattr ? inode->ops->get_xattr(task, inode, name, value, size) : -EOPNOTSUPP;
}

static size_t drop_trusted_names(char *names, size_t length)
{
    size_t kept = 0;

    for (size_t at = 0, size; at < length; at += size) {
        size = MIN(strnlen(names + at, length - at) + 1, length - at);
        if (size > strlen("trusted.") && has_prefix(names + at, "trusted."))
            continue;
        memmove(names + kept, names + at, size);
        kept += size;
    }
    return kept;
}

long vfs_list_xattrs(struct task *task, const struct path *path, char *names, size_t size)
{
    struct inode *inode = path_inode(path);
    long length = inode->ops->list_xattrs ? inode->ops->list_xattrs(task, inode, names, size) : 0;

    if (length <= 0 || size == 0 || task_has_capability(task, CAP_SYS_ADMIN))
        return length;
    return drop_trusted_names(names, length);
}

static int finish_change(struct task *task, const struct path *path, int status)
{
    inode_note_change(path_inode(path));
    if (status == 0) {
        notify_path(path, IN_ATTRIB);
        report_path(task, EVENT_WRITE, path, NULL);
        report_vanishing(task, VANISHING_CHANGED, path);
    }
    return status;
}

int vfs_set_xattr(struct task *task, const struct path *path, const char *name, const void *value, size_t size,
                  int flags)
{
    struct inode *inode = path_inode(path);
    int status = check_access(task, path, name, W_OK);

    if (status == 0 && strcmp(name, FILE_CAPABILITIES_NAME) == 0 && !file_capabilities_parse(value, size).is_present)
        status = -EINVAL;
    if (status == 0)
        status = inode->ops->set_xattr ? inode->ops->set_xattr(task, inode, name, value, size, flags) : -EOPNOTSUPP;
    return finish_change(task, path, status);
}

int vfs_remove_xattr(struct task *task, const struct path *path, const char *name)
{
    struct inode *inode = path_inode(path);
    int status = check_access(task, path, name, W_OK);

    if (status == 0)
        status = inode->ops->remove_xattr ? inode->ops->remove_xattr(task, inode, name) : -EOPNOTSUPP;
    return finish_change(task, path, status);
}
