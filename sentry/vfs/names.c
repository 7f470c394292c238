/*
 * Adds names to folders and takes them out.
 */
#include "sentry/vfs/names.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/notify.h"
#include "sentry/vfs/report.h"
#include "sentry/vfs/vfs.h"
#include "sentry/vfs/walk.h"

int check_may_create(struct task *task, struct inode *directory)
{
    return directory->removed ? -ENOENT : inode_permit(task, directory, W_OK | X_OK);
}

int check_may_remove(struct task *task, const struct dentry *victim, bool as_directory)
{
    struct inode *directory = victim->parent->inode;
    int status = inode_permit(task, directory, W_OK | X_OK);

    if (status < 0)
        return status;
    if ((directory->attributes.mode & S_ISVTX) && !inode_is_owned_by(directory, task) &&
        !inode_is_owned_by(victim->inode, task))
        return -EPERM;
    if (inode_is_directory(victim->inode) != as_directory)
        return as_directory ? -ENOTDIR : -EISDIR;
    return 0;
}

void choose_ownership(struct task *task, const struct inode *directory, struct new_node *node)
{
    node->uid = task->cred->uid.fs;
    node->gid = task->cred->gid.fs;
    if (directory->attributes.mode & S_ISGID) {
        node->gid = directory->attributes.gid;
        if (S_ISDIR(node->mode))
            node->mode |= S_ISGID;
        else if ((node->mode & S_IXGRP) && !cred_in_group(task->cred, node->gid) &&
                 !task_has_capability(task, CAP_FSETID))
            node->mode &= ~S_ISGID;
    }
    if (!S_ISLNK(node->mode))
        node->mode &= ~task->fs->umask;
}

static int check_new_name(struct task *task, const struct path *place)
{
    int status = check_writable_mount(task, place);

    return status < 0 ? status : check_may_create(task, place->dentry->parent->inode);
}

static void finish_creation(struct task *task, const struct path *place, struct inode *inode)
{
    struct dentry *dentry = place->dentry;

    dentry_fill(dentry, inode);
    notify_inode(dentry->parent->inode, IN_CREATE | (inode_is_directory(inode) ? IN_ISDIR : 0), dentry->name, 0);
    report_path(task, EVENT_WRITE, place, NULL);
    report_vanishing(task, inode_is_directory(inode) ? VANISHING_MADE_FOLDER : VANISHING_MADE, place);
}

static bool may_make_type(struct task *task, const struct new_node *node)
{
    bool is_whiteout = S_ISCHR(node->mode) && node->rdev == 0;
    bool is_device = S_ISCHR(node->mode) || S_ISBLK(node->mode);

    return !task || !is_device || is_whiteout || task_has_capability(task, CAP_MKNOD);
}

int create_at(struct task *task, const struct path *place, const struct new_node *node)
{
    struct inode *directory = place->dentry->parent->inode;
    struct new_node complete = *node;
    int status = check_new_name(task, place);

    if (status < 0)
        return status;
    if (!may_make_type(task, node))
        return -EPERM;
    if (!directory->ops->create)
        return S_ISREG(node->mode) ? -EACCES : -EPERM;
    if (task)
        choose_ownership(task, directory, &complete);

    AUTO_INODE struct inode *inode = NULL;
    status = directory->ops->create(task, directory, place->dentry->name, &complete, &inode);
    if (status < 0)
        return status;
    finish_creation(task, place, inode);
    return 0;
}

static int find_free_name(struct task *task, int dirfd, const char *name, bool for_directory, struct path *result)
{
    AUTO_WALK struct walk walk = { 0 };
    struct component last;
    int status = walk_begin_at_parent(&walk, task, dirfd, name, &last);

    if (status < 0)
        return status;
    if (last.kind != COMPONENT_NAME)
        return -EEXIST;
    status = walk_look_up(&walk, &last, result);
    if (status < 0)
        return status;
    if (path_inode(result))
        return -EEXIST;
    return last.trailing_slash && !for_directory ? -ENOENT : 0;
}

int vfs_create(struct task *task, int dirfd, const char *name, const struct new_node *node, struct path *result)
{
    AUTO_PATH struct path place = { 0 };
    int status = find_free_name(task, dirfd, name, S_ISDIR(node->mode), &place);

    if (status == 0)
        status = create_at(task, &place, node);
    if (status == 0 && result)
        *result = path_get(&place);
    return status;
}

int vfs_prepare_create(struct task *task, const char *name, struct new_node *node, struct path *place)
{
    int status = find_free_name(task, AT_FDCWD, name, S_ISDIR(node->mode), place);

    if (status == 0)
        status = check_new_name(task, place);
    if (status == 0)
        choose_ownership(task, place->dentry->parent->inode, node);
    return status;
}

static int create_unless_present(struct kernel *kernel, const char *name, const struct new_node *node)
{
    AUTO_WALK struct walk walk = { 0 };
    AUTO_PATH struct path place = { 0 };
    struct component last;

    walk_begin_as_kernel(&walk, kernel, 0);
    int status = walk_to_parent(&walk, name, &last);
    if (status < 0 || last.kind != COMPONENT_NAME)
        return status;
    status = walk_look_up(&walk, &last, &place);
    if (status < 0 || path_inode(&place) || (status = create_at(NULL, &place, node)) < 0)
        return status;
    path_inode(&place)->is_invented = S_ISDIR(node->mode);
    return 0;
}

static int create_parents(struct kernel *kernel, const char *name, const struct new_node *node)
{
    struct new_node folder = { .mode = S_IFDIR | 0755, .uid = node->uid, .gid = node->gid };
    AUTO_FREE char *prefix = mem_strdup(name);
    int status = 0;

    if (!prefix)
        return -ENOMEM;
    for (char *slash = strchr(prefix, '/'); slash && slash[1] && status == 0; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        status = create_unless_present(kernel, prefix, &folder);
        *slash = '/';
    }
    return status;
}

int vfs_create_as_kernel(struct kernel *kernel, const char *name, const struct new_node *node, struct path *result)
{
    int status = create_parents(kernel, name, node);

    if (status == 0)
        status = create_unless_present(kernel, name, node);
    if (status < 0 || !result)
        return status;
    return path_resolve_as_kernel(kernel, name, S_ISLNK(node->mode) ? 0 : WALK_FOLLOW, result);
}

/* fs.protected_hardlinks, which every distribution turns on. */
static bool is_safe_to_link(struct task *task, struct inode *inode)
{
    uint32_t mode = inode->attributes.mode;

    if (inode_is_owned_by(inode, task))
        return true;
    if (!S_ISREG(mode) || (mode & S_ISUID) || ((mode & S_ISGID) && (mode & S_IXGRP)))
        return false;
    return inode_permit(task, inode, R_OK | W_OK) == 0;
}

/* A package manager links from its cache in $HOME into the project, which on the host are one filesystem. */
static bool may_link_across(const struct path *existing, const struct path *place)
{
    const struct superblock *from = existing->dentry->parent ? existing->dentry->parent->inode->superblock : NULL;
    const struct superblock *to = place->dentry->parent->inode->superblock;

    return from && from != to && from->links_with && from->links_with == to->links_with &&
           !(existing->mount->flags & MS_RDONLY);
}

static int check_link(struct task *task, const struct path *existing, const struct path *place)
{
    struct inode *inode = path_inode(existing);
    struct inode *directory = place->dentry->parent->inode;
    int status = check_writable_mount(task, place);

    if (status < 0)
        return status;
    if (existing->mount != place->mount && !may_link_across(existing, place))
        return -EXDEV;
    if (!is_safe_to_link(task, inode))
        return -EPERM;
    status = check_may_create(task, directory);
    if (status < 0)
        return status;
    if (inode_is_directory(inode) || !directory->ops->link)
        return -EPERM;
    return inode->attributes.nlink == 0 && !inode->linkable ? -ENOENT : 0;
}

int vfs_link(struct task *task, const struct path *existing, int dirfd, const char *name)
{
    AUTO_PATH struct path place = { 0 };
    int status = find_free_name(task, dirfd, name, false, &place);

    if (status == 0)
        status = check_link(task, existing, &place);
    if (status < 0)
        return status;

    struct inode *inode = path_inode(existing);
    struct inode *directory = place.dentry->parent->inode;
    status = directory->ops->link(task, directory, place.dentry->name, inode);
    if (status < 0)
        return status;
    inode->linkable = false;
    notify_inode(inode, IN_ATTRIB, NULL, 0);
    finish_creation(task, &place, inode);
    return 0;
}

void finish_removal(struct dentry *victim)
{
    if (inode_is_directory(victim->inode))
        victim->inode->removed = true;
    else
        notify_inode(victim->inode, IN_ATTRIB, NULL, 0);
    dentry_forget(victim);
    /* Its watches end with the last reference, and an atlas would keep one a little longer. */
    if (victim->inode->watches)
        residents_settle(victim->inode->superblock->kernel);
}

static int remove_last(const struct walk *walk, const struct component *last, bool as_directory)
{
    struct inode *directory = path_inode(&walk->at);
    AUTO_PATH struct path victim = { 0 };
    int status = walk_look_up(walk, last, &victim);

    if (status == 0)
        status = check_writable_mount(walk->task, &victim);
    if (status < 0)
        return status;
    if (!path_inode(&victim))
        return -ENOENT;
    if (last->trailing_slash && !as_directory)
        return inode_is_directory(path_inode(&victim)) ? -EISDIR : -ENOTDIR;
    status = check_may_remove(walk->task, victim.dentry, as_directory);
    if (status < 0)
        return status;
    if (!directory->ops->remove)
        return -EPERM;
    if (dentry_is_mountpoint(victim.dentry))
        return -EBUSY;
    status = directory->ops->remove(walk->task, directory, last->name, path_inode(&victim));
    if (status < 0)
        return status;

    report_path(walk->task, EVENT_UNLINK, &victim, NULL);
    report_vanishing(walk->task, VANISHING_REMOVED, &victim);
    finish_removal(victim.dentry);
    path_put(&victim); /* its IN_DELETE_SELF comes first */
    notify_inode(directory, IN_DELETE | (as_directory ? IN_ISDIR : 0), last->name, 0);
    return 0;
}

int vfs_unlink(struct task *task, int dirfd, const char *name)
{
    AUTO_WALK struct walk walk = { 0 };
    struct component last;
    int status = walk_begin_at_parent(&walk, task, dirfd, name, &last);

    if (status < 0)
        return status;
    return last.kind == COMPONENT_NAME ? remove_last(&walk, &last, false) : -EISDIR;
}

int vfs_rmdir(struct task *task, int dirfd, const char *name)
{
    AUTO_WALK struct walk walk = { 0 };
    struct component last;
    int status = walk_begin_at_parent(&walk, task, dirfd, name, &last);

    if (status < 0)
        return status;
    switch (last.kind) {
    case COMPONENT_DOT:
        return -EINVAL;
    case COMPONENT_DOT_DOT:
        return -ENOTEMPTY;
    case COMPONENT_ROOT:
        return -EBUSY;
    default:
        return remove_last(&walk, &last, true);
    }
}
