/*
 * Opening: finds or creates the node, checks the access asked for, and hands it to whatever serves its type.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/directory.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/notify.h"
#include "sentry/vfs/report.h"
#include "sentry/vfs/state.h"
#include "sentry/vfs/vfs.h"
#include "sentry/vfs/walk.h"

static const struct file_ops place_file_ops = { 0 };

/* O_PATH */
static int open_place(const struct path *path, int flags, struct file **result)
{
    if (file_new(&place_file_ops, path_inode(path), flags, result) < 0)
        return -ENOMEM;
    (*result)->path = path_get(path);
    return 0;
}

static int access_needed(int flags)
{
    int access = (flags & O_ACCMODE) == O_RDONLY ? R_OK : (flags & O_ACCMODE) == O_WRONLY ? W_OK : R_OK | W_OK;

    return flags & O_TRUNC ? access | W_OK : access;
}

static int check_type(struct task *task, const struct path *path, int flags)
{
    bool writes = access_needed(flags) & W_OK;

    switch (path_inode(path)->attributes.mode & S_IFMT) {
    case S_IFLNK:
        return -ELOOP;
    case S_IFDIR:
        return writes || (flags & O_CREAT) ? -EISDIR : 0;
    case S_IFCHR:
    case S_IFBLK:
        return path->mount->flags & MS_NODEV ? -EACCES : 0;
    case S_IFREG:
        return writes ? check_writable_mount(task, path) : 0;
    default:
        return 0;
    }
}

static int check_open(struct task *task, const struct path *path, int flags)
{
    struct inode *inode = path_inode(path);
    int status = check_type(task, path, flags);

    if (status == 0)
        status = inode_permit(task, inode, access_needed(flags));
    if (status < 0)
        return status;
    if ((flags & O_NOATIME) && !inode_is_owned_by(inode, task))
        return -EPERM;
    return inode->writers < 0 && (access_needed(flags) & W_OK) ? -ETXTBSY : 0;
}

static int open_inode(struct task *task, struct inode *inode, int flags, struct file **result)
{
    uint32_t mode = inode->attributes.mode;

    if (S_ISREG(mode))
        return inode->ops->open ? inode->ops->open(task, inode, flags, result) : -ENXIO;
    if (flags & O_DIRECT)
        return -EINVAL;
    if (S_ISDIR(mode))
        return directory_open(inode, flags, result);
    if (inode->ops->open_special)
        return inode->ops->open_special(task, inode, flags, result);
    if (S_ISFIFO(mode))
        return vfs_of(inode)->open_fifo(task, inode, flags, result);
    return S_ISCHR(mode) || S_ISBLK(mode) ? vfs_of(inode)->open_device(task, inode, flags, result) : -ENXIO;
}

/* Opens what has passed its checks, or has just been made and needs none. */
static int open_checked(struct task *task, const struct path *path, int flags, struct file **result)
{
    struct inode *inode = path_inode(path);
    AUTO_FILE struct file *file = NULL;
    int status = open_inode(task, inode, flags | OPEN_LARGE_FILE, &file);

    if (status < 0)
        return status;
    if (!file->path.mount)
        file->path = path_get(path);
    if (inode_is_regular(file->inode) && file_is_writable(file) && !file->counts_as_writer) {
        inode_note_change(file->inode);
        file->counts_as_writer = true;

        file->inode->writers++;
        file->path.mount->writers++;
    }
    notify_path(path, IN_OPEN);
    if ((flags & O_TRUNC) && inode_is_regular(inode)) {
        status = truncate_checked(task, path, file_is_writable(file) ? file : NULL, 0);
        if (status < 0)
            return status;
    }
    *result = TAKE(file);
    return 0;
}

/* Opens a place that is already resolved. */
static int vfs_open_path(struct task *task, const struct path *path, int flags, struct file **result)
{
    if (flags & O_PATH)
        return open_place(path, flags, result);

    int status = check_open(task, path, flags);
    if (status == 0)
        status = open_checked(task, path, flags, result);
    if (status == 0) {
        bool writes = inode_is_regular(path_inode(path)) && (access_needed(flags) & W_OK);
        report_path(task, writes ? EVENT_WRITE : EVENT_OPEN, path, NULL);
    }
    return status;
}

int vfs_open_again(struct task *task, const struct path *path, struct file *kept, int flags, struct file **result)
{
    struct inode *inode = path_inode(path);
    int status;

    flags |= OPEN_LARGE_FILE;
    if (!kept)
        status = directory_open(inode, flags, result);
    else
        status = kept->ops->reopen ? kept->ops->reopen(task, kept, flags, result)
                                   : inode->ops->open(task, inode, flags, result);
    if (status < 0)
        return status;
    (*result)->path = path_get(path);
    notify_path(path, IN_OPEN);
    return 0;
}

int vfs_open_executable(struct task *task, const struct path *path, struct file **result)
{
    struct inode *inode = path_inode(path);

    if (inode_is_link(inode))
        return -ELOOP;
    if (!inode_is_regular(inode) || (path->mount->flags & MS_NOEXEC))
        return -EACCES;

    int status = inode_permit(task, inode, X_OK);
    return status < 0 ? status : open_checked(task, path, O_RDONLY, result);
}

static struct new_node node_to_open(const struct open_request *request)
{
    return (struct new_node){
        .mode = S_IFREG | (request->mode & ALLPERMS),
        .will_open = true,
        .open_flags = (request->flags & ~O_TRUNC) | OPEN_LARGE_FILE,
    };
}

static int create_and_open(struct task *task, const struct path *place, const struct open_request *request,
                           struct file **result)
{
    struct new_node node = node_to_open(request);
    int status = create_at(task, place, &node);

    return status < 0 ? status : open_checked(task, place, node.open_flags, result);
}

/* O_CREAT. A link in the last component is followed here, since what it names may be the thing to create. */
static int open_or_create(struct walk *walk, const char *name, const struct open_request *request, struct file **result)
{
    AUTO_PATH struct path place = { 0 };
    struct component last;
    int status = walk_to_parent(walk, name, &last);

    if (status < 0)
        return status;
    if (last.kind != COMPONENT_NAME)
        return request->flags & O_EXCL ? -EEXIST : -EISDIR;
    if (last.trailing_slash)
        return -EISDIR;
    status = walk_look_up(walk, &last, &place);
    if (status < 0)
        return status;
    if (!path_inode(&place))
        return create_and_open(walk->task, &place, request, result);
    if (request->flags & O_EXCL)
        return -EEXIST;

    AUTO_FREE char *target = NULL;
    if (inode_is_link(path_inode(&place)) && !(request->flags & O_NOFOLLOW))
        status = walk_open_link(walk, &place, &target);
    else
        status = walk_step(walk, &last, false, "");
    if (status < 0)
        return status;
    return target ? open_or_create(walk, target, request, result)
                  : vfs_open_path(walk->task, &walk->at, request->flags, result);
}

/* O_TMPFILE */
static int open_nameless(struct task *task, const struct path *folder, const struct open_request *request,
                         struct file **result)
{
    struct inode *directory = path_inode(folder);
    struct new_node node = node_to_open(request);
    int status = check_writable_mount(task, folder);

    if (status == 0)
        status = check_may_create(task, directory);
    if (status < 0)
        return status;
    if (!directory->ops->create)
        return -EOPNOTSUPP;
    choose_ownership(task, directory, &node);

    AUTO_INODE struct inode *inode = NULL;
    status = directory->ops->create(task, directory, NULL, &node, &inode);
    if (status < 0)
        return status;
    inode->linkable = !(request->flags & O_EXCL);

    char name[24];
    snprintf(name, sizeof(name), "#%" PRIu64, inode->attributes.ino);
    AUTO_DENTRY struct dentry *dentry = dentry_new_detached(folder->dentry, name, inode);
    if (!dentry)
        return -ENOMEM;
    return open_checked(task, &(struct path){ folder->mount, dentry }, node.open_flags, result);
}

static unsigned purpose_of(int open_flags)
{
    if (open_flags & O_PATH)
        return 0;
    return (open_flags & O_ACCMODE) == O_RDONLY && !(open_flags & O_CREAT) ? WALK_TO_READ : WALK_TO_WRITE;
}

int vfs_open(struct task *task, int dirfd, const char *name, const struct open_request *request, struct file **result)
{
    int flags = request->flags;
    unsigned walk_flags = request->walk_flags | purpose_of(flags);

    if (flags & O_CREAT) {
        AUTO_WALK struct walk walk = { 0 };
        int status = walk_begin(&walk, task, dirfd, name, walk_flags);

        return status < 0 ? status : open_or_create(&walk, name, request, result);
    }

    AUTO_PATH struct path path = { 0 };
    walk_flags |= (flags & O_NOFOLLOW ? 0 : WALK_FOLLOW) | (flags & O_DIRECTORY ? WALK_DIRECTORY : 0);
    int status = path_resolve(task, dirfd, name, walk_flags, &path);
    if (status < 0)
        return status;
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return open_nameless(task, &path, request, result);
    return vfs_open_path(task, &path, flags, result);
}
