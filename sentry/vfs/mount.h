/*
 * The mount tree. A sandbox has one, since it has no mount namespaces.
 */
#pragma once

#include <sys/mount.h>

#include "base/list.h"
#include "sentry/vfs/path.h"

/* Beside MS_RDONLY, MS_NOSUID, MS_NODEV and MS_NOEXEC: the policy made it, so no guest may unmount or loosen it. */
#define MOUNT_LOCKED (1UL << 32)

/* Read-only outside the VFS. */
struct mount {
    int id;
    unsigned long flags;
    struct superblock *superblock;
    struct dentry *root;
    struct path mountpoint; /* empty for the top, and once it is detached */
    char *source;

    uint32_t references;
    uint32_t writers; /* files open for writing */
    bool attached;
    unsigned long locked_flags;
    struct list in_tree;
    struct list on_dentry;
};

/*
 * Mounts a filesystem, given as its root inode, on `where`, or as the top of the tree if that is NULL. The root may be
 * any kind of node: a folder goes on a folder, and anything else on anything else (-ENOTDIR). Takes its own reference.
 * Mount an inode this way only once, and use mount_bind for a second place.
 */
int mount_filesystem(const struct path *where, struct inode *root, const char *source, unsigned long flags);
/* Shows `from` at `where` too, with `flags` added to its own. With MS_REC, also the mounts beneath it. */
int mount_bind(const struct path *from, const struct path *where, unsigned long flags);
/* Replaces the flags of the mount whose root is `path`. -EINVAL if it is none, -EPERM if that loosens a locked one. */
int mount_change_flags(const struct path *path, unsigned long flags);
/* umount2, after the capability check. */
int mount_remove(const struct path *path, bool lazily);

/* Flushes every mounted filesystem. May wait. */
void mount_sync_all(struct task *task);

/* The mount after `previous`, or the first if that is NULL, in the order they were made; NULL at the end. Borrowed. */
struct mount *mount_next(struct kernel *kernel, const struct mount *previous);
/* For /proc/PID/mountinfo, as path_format: where it is mounted (-ENOENT if outside the task's root), and its root. */
long mount_format_point(struct task *task, struct mount *mount, char *buffer, size_t size);
long mount_format_root(const struct mount *mount, char *buffer, size_t size);

static inline bool path_is_read_only(const struct path *path)
{
    return path->mount->flags & MS_RDONLY;
}
