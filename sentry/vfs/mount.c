/*
 * The mount tree. An attached mount is kept by the tree, and keeps the place that it is mounted on.
 */
#include "sentry/vfs/mount.h"

#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/vfs/atlas.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/state.h"
#include "sentry/vfs/vfs.h"

#define MAX_MOUNTS 4096
#define RESTRICTIONS ((unsigned long)(MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC))

struct mount *mount_new(struct dentry *root, const char *source, unsigned long flags)
{
    struct mount *mount = NEW(struct mount);
    char *source_copy = mem_strdup(source ? source : "none");

    if (!mount || !source_copy) {
        mem_free(mount);
        mem_free(source_copy);
        return NULL;
    }
    mount->id = ++vfs_of(root->inode)->last_mount_id;
    mount->flags = flags & (RESTRICTIONS | MOUNT_LOCKED);
    mount->locked_flags = flags & MOUNT_LOCKED ? flags & RESTRICTIONS : 0;
    mount->superblock = root->inode->superblock;
    mount->root = dentry_get(root);
    mount->source = source_copy;
    mount->references = 1;
    return mount;
}

void mount_put(struct mount *mount)
{
    if (!mount || --mount->references > 0)
        return;
    /* Cached names would otherwise keep the filesystem, and all that it holds, until they aged out. */
    if (!list_is_empty(&mount->root->children))
        dentry_cache_purge(mount->superblock->kernel->vfs, mount->superblock);
    dentry_put(mount->root);
    mem_free(mount->source);
    mem_free(mount);
}

static struct mount *mount_on(const struct path *path)
{
    list_for_each(mount, &path->dentry->mounts, struct mount, on_dentry) {
        if (mount->mountpoint.mount == path->mount)
            return mount;
    }
    return NULL;
}

void path_enter_mounts(struct path *path)
{
    struct mount *mount;

    while ((mount = mount_on(path))) {
        struct path inside = path_get(&(struct path){ mount, mount->root });

        path_put(path);
        *path = inside;
    }
}

struct path path_of_top(const struct vfs *vfs)
{
    struct path top = path_get(&(struct path){ vfs->top, vfs->top->root });

    path_enter_mounts(&top);
    return top;
}

static int check_mountpoint(const struct path *where, const struct inode *root)
{
    if (!where->mount->attached)
        return -EINVAL;
    if (dentry_is_deleted(where->dentry))
        return -ENOENT;
    if (inode_is_directory(path_inode(where)) != inode_is_directory(root))
        return -ENOTDIR;
    return vfs_of(root)->mount_count < MAX_MOUNTS ? 0 : -ENOSPC;
}

/* The tree takes over the caller's reference. */
static void attach(struct mount *mount, const struct path *where)
{
    struct vfs *vfs = vfs_of(mount->root->inode);

    atlases_empty(vfs->kernel);
    if (where) {
        mount->mountpoint = path_get(where);
        path_enter_mounts(&mount->mountpoint);
        list_append(&mount->mountpoint.dentry->mounts, &mount->on_dentry);
    } else {
        INVARIANT(!vfs->top);
        vfs->top = mount;
    }
    list_append(&vfs->mounts, &mount->in_tree);
    vfs->mount_count++;
    mount->attached = true;
}

static void detach(struct vfs *vfs, struct mount *mount)
{
    atlases_empty(vfs->kernel);
    list_remove(&mount->on_dentry);
    list_remove(&mount->in_tree);
    vfs->mount_count--;
    mount->attached = false;
    path_put(&mount->mountpoint);
    mount_put(mount);
}

int mount_filesystem(const struct path *where, struct inode *root, const char *source, unsigned long flags)
{
    int status = where ? check_mountpoint(where, root) : 0;
    if (status < 0)
        return status;

    AUTO_DENTRY struct dentry *dentry = dentry_new_detached(NULL, "", root);
    struct mount *mount = dentry ? mount_new(dentry, source, flags) : NULL;
    if (!mount)
        return -ENOMEM;
    attach(mount, where);
    return 0;
}

static bool is_mounted_within(const struct mount *mount, const struct path *path)
{
    return mount->mountpoint.mount == path->mount && dentry_is_beneath(mount->mountpoint.dentry, path->dentry);
}

static int bind_one(const struct path *from, const struct path *where, unsigned long flags, struct mount **result)
{
    int status = check_mountpoint(where, path_inode(from));
    if (status < 0)
        return status;

    *result = mount_new(from->dentry, from->mount->source, flags | (from->mount->flags & RESTRICTIONS));
    if (!*result)
        return -ENOMEM;
    (*result)->locked_flags |= from->mount->locked_flags;
    attach(*result, where);
    return 0;
}

/* Gives `copy` the mounts that lie beneath `from`. A mount is always listed after the one that it is mounted on. */
static int bind_beneath(struct vfs *vfs, const struct path *from, struct mount *copy, unsigned long flags)
{
    struct copied {
        struct path original;
        struct mount *copy;
    };
    AUTO_FREE struct copied *copies = mem_alloc_array(vfs->mount_count, sizeof(*copies));
    size_t count = 0;

    if (!copies)
        return -ENOMEM;
    copies[count++] = (struct copied){ *from, copy };
    for (struct mount *mount = from->mount; mount != copy; mount = mount_next(vfs->kernel, mount)) {
        size_t parent = 0;

        while (parent < count && !is_mounted_within(mount, &copies[parent].original))
            parent++;
        if (parent == count)
            continue;

        struct path where = { copies[parent].copy, mount->mountpoint.dentry };
        copies[count].original = (struct path){ mount, mount->root };
        int status =
            bind_one(&copies[count].original, &where, flags | (mount->flags & MOUNT_LOCKED), &copies[count].copy);
        if (status < 0)
            return status;
        count++;
    }
    return 0;
}

/* Binding a folder without such a mount would uncover what the policy put that mount there to mask or protect. */
static bool has_locked_mount_within(const struct vfs *vfs, const struct path *path)
{
    list_for_each(mount, &vfs->mounts, struct mount, in_tree) {
        if ((mount->flags & MOUNT_LOCKED) && is_mounted_within(mount, path))
            return true;
    }
    return false;
}

static void detach_tree(struct vfs *vfs, struct mount *top)
{
    struct mount *mount = mount_next(vfs->kernel, top);

    detach(vfs, top);
    while (mount) {
        struct mount *next = mount_next(vfs->kernel, mount);

        if (!mount->mountpoint.mount->attached)
            detach(vfs, mount);
        mount = next;
    }
}

int mount_bind(const struct path *from, const struct path *where, unsigned long flags)
{
    struct vfs *vfs = vfs_of(path_inode(from));
    struct mount *copy;

    if (!from->mount->attached)
        return -EINVAL;
    if (!(flags & (MS_REC | MOUNT_LOCKED)) && has_locked_mount_within(vfs, from))
        return -EINVAL;

    int status = bind_one(from, where, flags, &copy);
    if (status < 0 || !(flags & MS_REC))
        return status;
    status = bind_beneath(vfs, from, copy, flags);
    if (status < 0)
        detach_tree(vfs, copy);
    return status;
}

static bool is_root_of_mount(const struct path *path)
{
    return path->mount->attached && path->dentry == path->mount->root;
}

int mount_change_flags(const struct path *path, unsigned long flags)
{
    struct mount *mount = path->mount;

    if (!is_root_of_mount(path))
        return -EINVAL;
    if (mount->locked_flags & ~flags)
        return -EPERM;
    if ((flags & MS_RDONLY) && mount->writers > 0)
        return -EBUSY;
    atlases_empty(mount->superblock->kernel);
    if (flags & MOUNT_LOCKED)
        mount->locked_flags = flags & RESTRICTIONS;
    mount->flags = (mount->flags & MOUNT_LOCKED) | (flags & (RESTRICTIONS | MOUNT_LOCKED));
    return 0;
}

int mount_remove(const struct path *path, bool lazily)
{
    struct mount *mount = path->mount;
    struct vfs *vfs = vfs_of(path_inode(path));
    const uint32_t tree_and_caller = 2;

    if (!is_root_of_mount(path) || (mount->flags & MOUNT_LOCKED) || mount == vfs->top)
        return -EINVAL;
    atlases_empty(vfs->kernel);
    if (!lazily && mount->references > tree_and_caller)
        return -EBUSY;
    detach_tree(vfs, mount);
    return 0;
}

void vfs_unmount_all(struct kernel *kernel)
{
    struct vfs *vfs = kernel->vfs;
    struct mount *mount;

    dentry_cache_purge(vfs, NULL);
    while ((mount = list_last(&vfs->mounts, struct mount, in_tree)))
        detach(vfs, mount);
    vfs->top = NULL;
    dentry_cache_purge(vfs, NULL);
}

static struct mount *first_mount_after_id(const struct vfs *vfs, int id)
{
    list_for_each(mount, &vfs->mounts, struct mount, in_tree) {
        if (mount->id > id && mount->superblock->ops->sync)
            return mount;
    }
    return NULL;
}

void mount_sync_all(struct task *task)
{
    /* Mounts may come and go during a wait, so the place in the list is kept as an id. */
    for (struct mount *mount = first_mount_after_id(task->kernel->vfs, 0); mount;) {
        int id = mount->id;

        superblock_sync(task, mount->superblock);
        mount = first_mount_after_id(task->kernel->vfs, id);
    }
}

struct mount *mount_next(struct kernel *kernel, const struct mount *previous)
{
    const struct list *mounts = &kernel->vfs->mounts;

    return previous ? list_next(mounts, previous, struct mount, in_tree) : list_first(mounts, struct mount, in_tree);
}
