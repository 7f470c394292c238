/*
 * The name cache. A dentry joins a name in a folder to an inode, or records that there is none. Those in use form the
 * tree that gives open files and working directories their paths. Private to sentry/vfs/.
 */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "sentry/vfs/inode.h"

struct vfs;

struct dentry {
    struct hash_node in_cache;
    struct dentry *parent; /* a reference; NULL for the root of a filesystem */
    struct inode *inode;   /* a reference; NULL for a name that does not exist */
    char *name;
    uint32_t references;
    uint32_t generation; /* the folder's name_generation when this was last looked up */

    bool cached;         /* false once the name is gone, and for a root */
    bool was_missed;     /* reported as missing; see report.c */
    uint32_t changed_by; /* the command whose vanishing change to it was last reported, or 0 */
    struct list unused;
    struct list siblings;
    struct list children; /* the cached ones */
    struct list mounts;   /* struct mount.on_dentry */
    char first_name[];
};

/* A dentry that no look-up finds: a root if `parent` is NULL. NULL when out of memory. */
struct dentry *dentry_new_detached(struct dentry *parent, const char *name, struct inode *inode);
struct dentry *dentry_get(struct dentry *dentry);
/* NULL is allowed. */
void dentry_put(struct dentry *dentry);

static inline void dentry_put_at_exit(struct dentry **dentry)
{
    dentry_put(*dentry);
}
#define AUTO_DENTRY CLEANUP(dentry_put_at_exit)

/* Finds a name, in the cache or else in the filesystem. One that does not exist gives a dentry with no inode. */
int dentry_lookup(struct task *task, struct dentry *parent, const char *name, struct dentry **result);
/* The name has been created. Takes its own reference. */
void dentry_fill(struct dentry *dentry, struct inode *inode);
/* The name has gone. The caller must hold a reference. */
void dentry_forget(struct dentry *dentry);
/* Gives a cached dentry another place. Takes over `name`, which is from the allocator. */
void dentry_move(struct dentry *dentry, struct dentry *parent, char *name);
/* Frees the unused dentries of one filesystem, or of all if `superblock` is NULL. */
void dentry_cache_purge(struct vfs *vfs, const struct superblock *superblock);

struct vfs *dentry_cache_of(const struct dentry *dentry);
/* Whether `dentry` is `ancestor` or lies beneath it. */
bool dentry_is_beneath(const struct dentry *dentry, const struct dentry *ancestor);

static inline bool dentry_is_deleted(const struct dentry *dentry)
{
    return dentry->parent && !dentry->cached;
}

static inline bool dentry_is_mountpoint(const struct dentry *dentry)
{
    return !list_is_empty(&dentry->mounts);
}
