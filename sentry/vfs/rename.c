/*
 * rename in all its forms. The dentries move with the names, so open files and working directories follow.
 */
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/notify.h"
#include "sentry/vfs/report.h"
#include "sentry/vfs/vfs.h"
#include "sentry/vfs/walk.h"

struct rename_end {
    struct walk walk; /* stands in the folder */
    struct component last;
    struct path place;
};

static void rename_end_free(struct rename_end *end)
{
    path_put(&end->place);
    walk_end(&end->walk);
}

static bool is_directory(const struct rename_end *end)
{
    return path_inode(&end->place) && inode_is_directory(path_inode(&end->place));
}

static int find_places(struct task *task, struct rename_end *from, struct rename_end *to, unsigned flags)
{
    if (from->walk.at.mount != to->walk.at.mount)
        return -EXDEV;
    if (from->last.kind != COMPONENT_NAME)
        return -EBUSY;
    if (to->last.kind != COMPONENT_NAME)
        return flags & RENAME_NOREPLACE ? -EEXIST : -EBUSY;

    int status = walk_look_up(&from->walk, &from->last, &from->place);
    if (status == 0)
        status = check_writable_mount(task, &from->place);
    if (status < 0)
        return status;
    if (!path_inode(&from->place))
        return -ENOENT;
    status = walk_look_up(&to->walk, &to->last, &to->place);
    return status < 0 ? status : check_writable_mount(task, &to->place);
}

static int check_shapes(const struct rename_end *from, const struct rename_end *to, unsigned flags)
{
    bool exchange = flags & RENAME_EXCHANGE;

    if ((flags & RENAME_NOREPLACE) && path_inode(&to->place))
        return -EEXIST;
    if (exchange && !path_inode(&to->place))
        return -ENOENT;
    if (from->last.trailing_slash && !is_directory(from))
        return -ENOTDIR;
    if (to->last.trailing_slash && !is_directory(exchange ? to : from))
        return -ENOTDIR;
    if (is_directory(from) && dentry_is_beneath(to->walk.at.dentry, from->place.dentry))
        return -EINVAL;
    if (is_directory(to) && dentry_is_beneath(from->walk.at.dentry, to->place.dentry))
        return exchange ? -EINVAL : -ENOTEMPTY;
    return 0;
}

static int check_permissions(struct task *task, const struct rename_end *from, const struct rename_end *to,
                             bool exchange)
{
    int status = check_may_remove(task, from->place.dentry, is_directory(from));

    if (status < 0)
        return status;
    if (path_inode(&to->place))
        status = check_may_remove(task, to->place.dentry, is_directory(exchange ? to : from));
    else
        status = check_may_create(task, path_inode(&to->walk.at));
    if (status < 0 || from->walk.at.dentry == to->walk.at.dentry)
        return status;

    /* A folder that gets another parent has its ".." rewritten. */
    if (is_directory(from))
        status = inode_permit(task, path_inode(&from->place), W_OK);
    if (status == 0 && exchange && is_directory(to))
        status = inode_permit(task, path_inode(&to->place), W_OK);
    return status;
}

/* `from->place` is what has moved, and the two ends still hold the folders and names. */
static void notify_move(const struct rename_end *from, const struct rename_end *to)
{
    struct inode *moved = path_inode(&from->place);
    uint32_t type = inode_is_directory(moved) ? IN_ISDIR : 0;
    uint32_t cookie = notify_new_cookie(moved->superblock->kernel);

    notify_inode(path_inode(&from->walk.at), IN_MOVED_FROM | type, from->last.name, cookie);
    notify_inode(path_inode(&to->walk.at), IN_MOVED_TO | type, to->last.name, cookie);
}

static int perform(struct task *task, const struct rename_end *from, const struct rename_end *to, unsigned flags)
{
    struct rename_request request = {
        .old_directory = path_inode(&from->walk.at),
        .old_name = from->last.name,
        .source = path_inode(&from->place),
        .new_directory = path_inode(&to->walk.at),
        .new_name = to->last.name,
        .target = path_inode(&to->place),
        .flags = flags,
    };
    /* Nothing may fail once the filesystem has acted. */
    AUTO_FREE char *old_name = mem_strdup(request.old_name);
    AUTO_FREE char *new_name = mem_strdup(request.new_name);

    if (!old_name || !new_name)
        return -ENOMEM;
    if (!request.old_directory->ops->rename)
        return -EPERM;
    if (dentry_is_mountpoint(from->place.dentry) || dentry_is_mountpoint(to->place.dentry))
        return -EBUSY;
    int status = request.old_directory->ops->rename(task, &request);
    if (status < 0)
        return status;

    report_path(task, EVENT_RENAME, &from->place, &to->place);
    report_vanishing(task, flags & RENAME_EXCHANGE ? VANISHING_CHANGED : VANISHING_REMOVED, &from->place);
    report_vanishing(task, request.target ? VANISHING_CHANGED : VANISHING_MADE, &to->place);
    notify_move(from, to);
    if (flags & RENAME_EXCHANGE) {
        report_path(task, EVENT_RENAME, &to->place, &from->place);
        dentry_move(to->place.dentry, from->walk.at.dentry, TAKE(old_name));
    } else if (request.target) {
        finish_removal(to->place.dentry);
    } else {
        dentry_forget(to->place.dentry);
    }
    dentry_move(from->place.dentry, to->walk.at.dentry, TAKE(new_name));
    notify_inode(request.source, IN_MOVE_SELF, NULL, 0);
    if (flags & RENAME_EXCHANGE) {
        notify_move(to, from);
        notify_inode(request.target, IN_MOVE_SELF, NULL, 0);
    }
    return 0;
}

int vfs_rename(struct task *task, int old_dirfd, const char *old_name, int new_dirfd, const char *new_name,
               unsigned flags)
{
    CLEANUP(rename_end_free) struct rename_end from = { 0 };
    CLEANUP(rename_end_free) struct rename_end to = { 0 };
    int status = walk_begin_at_parent(&from.walk, task, old_dirfd, old_name, &from.last);

    if (status == 0)
        status = walk_begin_at_parent(&to.walk, task, new_dirfd, new_name, &to.last);
    if (status == 0)
        status = find_places(task, &from, &to, flags);
    if (status == 0)
        status = check_shapes(&from, &to, flags);
    if (status < 0 || path_inode(&from.place) == path_inode(&to.place))
        return status;
    status = check_permissions(task, &from, &to, flags & RENAME_EXCHANGE);
    return status < 0 ? status : perform(task, &from, &to, flags);
}
