/*
 * The VFS's share of the kernel. Private to sentry/vfs/.
 */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "sentry/core/kernel.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/vfs.h"

struct vfs {
    struct kernel *kernel;
    MAY_WAIT special_opener *open_fifo;
    special_opener *open_device;

    struct hash_table dentries;  /* by parent and name */
    struct list unused_dentries; /* those that only the cache keeps, oldest first */
    size_t unused_count;

    struct mount *top;
    struct list mounts; /* struct mount.in_tree */
    size_t mount_count;
    int last_mount_id;
    uint32_t last_device;

    struct superblock anonymous[ANONYMOUS_COUNT];
    struct inode *shared_inode;   /* of every eventfd, epoll and the like */
    struct mount *internal_mount; /* in no tree: where files that have no name appear to be */

    struct list atlases;

    struct list locked_inodes;
    struct list lock_waiters; /* for finding deadlocks */
    uint32_t last_cookie;
    size_t inotify_instances;
    size_t inotify_watches;
};

static inline struct vfs *vfs_of(const struct inode *inode)
{
    return inode->superblock->kernel->vfs;
}

/* A mount of `root`, with one reference, that is in no tree. NULL when out of memory. */
struct mount *mount_new(struct dentry *root, const char *source, unsigned long flags);
void mount_put(struct mount *mount);
/* Moves `path` into whatever is mounted on it, if anything. */
void path_enter_mounts(struct path *path);
/* The top of the mount tree, as a new reference. */
struct path path_of_top(const struct vfs *vfs);
