/*
 * The life of inodes and superblocks, and the rules for who may use an inode.
 */
#include "sentry/vfs/inode.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/vfs/atlas.h"
#include "sentry/vfs/vfs.h"

void superblock_init(struct superblock *superblock, const struct superblock_ops *ops, struct kernel *kernel,
                     const char *type, uint64_t magic)
{
    *superblock = (struct superblock){
        .ops = ops,
        .kernel = kernel,
        .type = type,
        .magic = magic,
        .dev = vfs_new_device_number(kernel),
        .references = 1,
    };
}

void superblock_put(struct superblock *superblock)
{
    if (--superblock->references > 0)
        return;
    if (superblock->ops->destroy)
        superblock->ops->destroy(superblock);
    mem_free(superblock);
}

int superblock_sync(struct task *task, struct superblock *superblock)
{
    if (!superblock->ops->sync)
        return 0;

    superblock->references++;
    int status = superblock->ops->sync(task, superblock);
    superblock_put(superblock);
    return status;
}

void inode_init(struct inode *inode, const struct inode_ops *ops, struct superblock *superblock, uint32_t mode,
                uint32_t uid, uint32_t gid)
{
    struct timespec now = inode_now();

    superblock->references++;
    *inode = (struct inode){ .ops = ops, .superblock = superblock, .references = 1 };
    inode->attributes = (struct attributes){
        .dev = superblock->dev,
        .ino = ++superblock->last_ino,
        .mode = mode,
        .nlink = S_ISDIR(mode) ? 2 : 1,
        .uid = uid,
        .gid = gid,
        .atime = now,
        .mtime = now,
        .ctime = now,
        .btime = now,
    };
}

struct inode *inode_get(struct inode *inode)
{
    inode->references++;
    return inode;
}

void inode_put(struct inode *inode)
{
    if (!inode)
        return;
    INVARIANT(inode->references > 0);
    if (--inode->references > 0)
        return;

    struct superblock *superblock = inode->superblock;
    if (inode->ops->destroy)
        inode->ops->destroy(inode);
    mem_free(inode);
    superblock_put(superblock);
}

void inode_forget_names(struct inode *directory)
{
    directory->name_generation++;
    atlas_forget_entries(directory);
}

void inode_note_change(struct inode *inode)
{
    atlas_forget_attributes(inode);
    resident_close(inode->writing);
}

void inode_touch_at(struct inode *inode, struct timespec time)
{
    struct attributes *attributes = &inode->attributes;

    attributes->mtime = attributes->ctime = timespec_is_later(time, attributes->ctime) ? time : attributes->ctime;
}

void inode_note_entry_change(struct inode *directory, const char *name)
{
    atlas_forget_entry(directory, name);
}

int64_t inode_vouch_for_good(struct inode *inode, const char *name)
{
    return NO_DEADLINE;
}

int inode_refresh(struct task *task, struct inode *inode)
{
    return inode->ops->refresh ? inode->ops->refresh(task, inode) : 0;
}

struct timespec inode_now(void)
{
    return ns_to_timespec(clock_now(CLOCK_REALTIME));
}

void inode_touch(struct inode *inode)
{
    inode->attributes.mtime = inode->attributes.ctime = inode_now();
}

int inode_change_in_memory(struct task *task, struct inode *inode, const struct attribute_change *change)
{
    struct attributes *attributes = &inode->attributes;

    attributes->ctime = inode_now();
    if (change->mask & CHANGE_MODE)
        attributes->mode = (attributes->mode & S_IFMT) | change->mode;
    if (change->mask & CHANGE_UID)
        attributes->uid = change->uid;
    if (change->mask & CHANGE_GID)
        attributes->gid = change->gid;
    if (change->mask & CHANGE_SIZE)
        attributes->mtime = attributes->ctime;
    if (change->mask & CHANGE_ATIME)
        attributes->atime = change->atime;
    if (change->mask & CHANGE_MTIME)
        attributes->mtime = change->mtime;
    return 0;
}

int inode_deny_writes(struct inode *inode)
{
    if (inode->writers > 0)
        return -ETXTBSY;
    inode->writers--;
    return 0;
}

void inode_allow_writes(struct inode *inode)
{
    inode->writers++;
}

static bool capabilities_grant(const struct cred *cred, uint32_t mode, int access)
{
    bool only_reads = S_ISDIR(mode) ? !(access & W_OK) : access == R_OK;

    if (only_reads && cred_has_capability(cred, CAP_DAC_READ_SEARCH))
        return true;
    if (!S_ISDIR(mode) && (access & X_OK) && !(mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return false;
    return cred_has_capability(cred, CAP_DAC_OVERRIDE);
}

int inode_permit_by_mode(struct task *task, const struct inode *inode, int access)
{
    if (!task)
        return 0;

    const struct attributes *attributes = &inode->attributes;
    uint32_t granted = attributes->mode;

    if (task->cred->uid.fs == attributes->uid)
        granted >>= 6;
    else if (((granted ^ granted >> 3) & access) && cred_in_group(task->cred, attributes->gid))
        granted >>= 3;
    return !(access & ~granted) || capabilities_grant(task->cred, attributes->mode, access) ? 0 : -EACCES;
}

int inode_permit(struct task *task, struct inode *inode, int access)
{
    if (task && inode->ops->permit)
        return inode->ops->permit(task, inode, access);
    return inode_permit_by_mode(task, inode, access);
}

bool inode_is_owned_by(const struct inode *inode, struct task *task)
{
    return !task || cred_owns(task->cred, inode->attributes.uid);
}
