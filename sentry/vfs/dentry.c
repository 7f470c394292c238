/*
 * The name cache: one hash table for every filesystem, and a bounded list of the entries that nothing uses.
 * A child keeps its parent, so only leaves are ever on that list, and no release recurses.
 */
#include "sentry/vfs/dentry.h"

#include <string.h>

#include "base/memory.h"
#include "sentry/vfs/notify.h"
#include "sentry/vfs/state.h"

#define MAX_UNUSED_DENTRIES 65536

static const struct superblock *superblock_of(const struct dentry *dentry)
{
    return (dentry->inode ? dentry->inode : dentry->parent->inode)->superblock;
}

struct vfs *dentry_cache_of(const struct dentry *dentry)
{
    return superblock_of(dentry)->kernel->vfs;
}

static uint64_t hash_name(const struct vfs *vfs, const struct dentry *parent, const char *name)
{
    return hash_bytes(name, strlen(name), vfs->kernel->hash_seed ^ (uintptr_t)parent);
}

static void enter_cache(struct vfs *vfs, struct dentry *dentry, uint64_t hash)
{
    hash_insert(&vfs->dentries, &dentry->in_cache, hash);
    list_append(&dentry->parent->children, &dentry->siblings);
    dentry->generation = dentry->parent->inode->name_generation;
    dentry->cached = true;
}

static void leave_cache(struct dentry *dentry)
{
    if (!dentry->cached)
        return;

    hash_remove(&dentry_cache_of(dentry)->dentries, &dentry->in_cache);
    list_remove(&dentry->siblings);
    dentry->cached = false;
}

struct dentry *dentry_new_detached(struct dentry *parent, const char *name, struct inode *inode)
{
    struct dentry *dentry = NEW_WITH_TEXT(struct dentry, first_name, name);

    if (!dentry)
        return NULL;
    dentry->name = dentry->first_name;
    dentry->parent = parent ? dentry_get(parent) : NULL;
    dentry->inode = inode ? inode_get(inode) : NULL;
    dentry->references = 1;
    return dentry;
}

struct dentry *dentry_get(struct dentry *dentry)
{
    if (dentry->references++ == 0) {
        list_remove(&dentry->unused);
        dentry_cache_of(dentry)->unused_count--;
    }
    return dentry;
}

static void free_name(struct dentry *dentry)
{
    if (dentry->name != dentry->first_name)
        mem_free(dentry->name);
}

/* Hands back the reference that it had on its parent. */
static struct dentry *destroy(struct dentry *dentry)
{
    struct dentry *parent = dentry->parent;
    struct inode *inode = dentry->inode;

    if (inode && inode->watches && (inode->removed || inode->attributes.nlink == 0))
        notify_deleted(inode);
    inode_put(inode);
    free_name(dentry);
    mem_free(dentry);
    return parent;
}

void dentry_put(struct dentry *dentry)
{
    INVARIANT(!dentry || dentry->references > 0);
    while (dentry && --dentry->references == 0) {
        if (dentry->cached && superblock_of(dentry)->has_fleeting_names)
            leave_cache(dentry);
        if (dentry->cached) {
            struct vfs *vfs = dentry_cache_of(dentry);

            list_append(&vfs->unused_dentries, &dentry->unused);
            vfs->unused_count++;
            return;
        }
        dentry = destroy(dentry);
    }
}

static void evict(struct dentry *unused)
{
    leave_cache(dentry_get(unused));
    dentry_put(unused);
}

static void trim_cache(struct vfs *vfs)
{
    while (vfs->unused_count > MAX_UNUSED_DENTRIES)
        evict(list_first(&vfs->unused_dentries, struct dentry, unused));
}

void dentry_cache_purge(struct vfs *vfs, const struct superblock *superblock)
{
    struct list kept = { 0 };
    struct dentry *dentry;

    /* A parent joins the list as its last child goes, so one pass takes whole trees. */
    while ((dentry = list_first(&vfs->unused_dentries, struct dentry, unused))) {
        if (!superblock || superblock_of(dentry) == superblock) {
            evict(dentry);
        } else {
            list_move_to_end(&kept, &dentry->unused);
        }
    }
    list_splice(&vfs->unused_dentries, &kept);
}

static void note_change_of_name(const struct dentry *dentry)
{
    if (dentry->cached)
        inode_note_entry_change(dentry->parent->inode, dentry->name);
    if (dentry->inode)
        inode_note_change(dentry->inode);
}

void dentry_fill(struct dentry *dentry, struct inode *inode)
{
    INVARIANT(!dentry->inode);
    note_change_of_name(dentry);
    inode_note_change(inode);

    dentry->inode = inode_get(inode);
}

void dentry_forget(struct dentry *dentry)
{
    note_change_of_name(dentry);

    leave_cache(dentry);
    list_for_each_safe(child, &dentry->children, struct dentry, siblings) {
        if (child->references == 0)
            evict(child);
    }
}

void dentry_move(struct dentry *dentry, struct dentry *parent, char *name)
{
    struct vfs *vfs = dentry_cache_of(dentry);
    struct dentry *old_parent = dentry->parent;

    note_change_of_name(dentry);
    leave_cache(dentry);
    free_name(dentry);
    dentry->name = name;
    dentry->parent = dentry_get(parent);
    enter_cache(vfs, dentry, hash_name(vfs, parent, name));
    note_change_of_name(dentry);
    dentry_put(old_parent);
}

bool dentry_is_beneath(const struct dentry *dentry, const struct dentry *ancestor)
{
    while (dentry && dentry != ancestor)
        dentry = dentry->parent;
    return dentry != NULL;
}

static struct dentry *find_cached(struct vfs *vfs, const struct dentry *parent, const char *name, uint64_t hash)
{
    hash_for_each_match(dentry, &vfs->dentries, hash, struct dentry, in_cache) {
        if (dentry->parent == parent && strcmp(dentry->name, name) == 0)
            return dentry_get(dentry);
    }
    return NULL;
}

static bool is_current(struct task *task, const struct dentry *dentry)
{
    struct inode *directory = dentry->parent->inode;

    if (dentry_is_mountpoint(dentry))
        return true;
    if (directory->ops->still_valid && !directory->ops->still_valid(task, directory, dentry->name, dentry->inode))
        return false;
    return dentry->generation == directory->name_generation;
}

int dentry_lookup(struct task *task, struct dentry *parent, const char *name, struct dentry **result)
{
    struct inode *directory = parent->inode;
    struct vfs *vfs = vfs_of(directory);
    uint64_t hash = hash_name(vfs, parent, name);
    AUTO_DENTRY struct dentry *known = find_cached(vfs, parent, name, hash);

    if (known && is_current(task, known)) {
        *result = TAKE(known);
        return 0;
    }
    if (directory->removed || !directory->ops->lookup)
        return -ENOENT;

    AUTO_INODE struct inode *inode = NULL;
    int status = directory->ops->lookup(task, directory, name, &inode);
    if (status < 0 && status != -ENOENT)
        return status;
    if (known && known->inode == inode) {
        known->generation = directory->name_generation;
        *result = TAKE(known);
        return 0;
    }
    if (known)
        dentry_forget(known);

    trim_cache(vfs);
    *result = dentry_new_detached(parent, name, inode);
    if (!*result)
        return -ENOMEM;
    enter_cache(vfs, *result, hash);
    return 0;
}
