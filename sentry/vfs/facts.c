/*
 * A fact rests on the dentries that its walk went through, which are stamped with the present epoch. Whatever changes,
 * moves or evicts a stamped dentry withdraws every fact and starts the next epoch; other changes cost the facts
 * nothing.
 */
#include "sentry/vfs/facts.h"

#include <linux/magic.h>

#include "platform/fast_path.h"
#include "policy/policy.h"
#include "sentry/task/task.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/state.h"
#include "sentry/vfs/walk.h"

#define MAX_TRAIL 96

struct trail {
    struct walk walk;
    size_t length;
    struct dentry *dentries[MAX_TRAIL];
    const struct dentry *last_folder;
};

bool vfs_facts_hold_for(const struct task *task)
{
    const struct policy *policy = task->kernel->policy;
    const struct vfs *vfs = task->kernel->vfs;

    if (!policy->fast_path || policy->audit || vfs->facts_disabled || task_is_watched(task))
        return false;
    /* With no descriptor to spare, an open fails before it looks at the name. */
    return task->cred->uid.fs == policy->identity.uid && task->cred->uid.real == policy->identity.uid &&
           task->fs->root.mount == vfs->top && !fd_table_is_full(task);
}

/* By the first user, whatever its groups and capabilities. Root starts other users, who can read the facts too. */
static bool is_always_searchable(const struct inode *folder)
{
    uint32_t first_user = folder->superblock->kernel->policy->identity.uid;
    bool is_own = folder->attributes.uid == first_user;
    uint32_t needed = is_own ? S_IXUSR | (first_user == 0 ? S_IXOTH : 0) : S_IXGRP | S_IXOTH;

    return (folder->attributes.mode & needed) == needed;
}

static bool extend_trail(struct walk *walk, struct dentry *dentry, bool to_search)
{
    struct trail *trail = container_of(walk, struct trail, walk);

    if (to_search) {
        if (!dentry->inode->superblock->changes_only_through_vfs || !is_always_searchable(dentry->inode))
            return false;
        trail->last_folder = dentry;
    }
    if (trail->length > 0 && trail->dentries[trail->length - 1] == dentry)
        return true;
    if (trail->length == MAX_TRAIL)
        return false;
    trail->dentries[trail->length++] = dentry_get(dentry);
    return true;
}

/* Names in /tmp and the like come and go all the time, and each would take every other fact with it. */
static bool is_scratch(const struct vfs *vfs, const struct inode *inode)
{
    return inode->superblock->magic == TMPFS_MAGIC && inode->superblock != vfs->top->superblock;
}

static void publish(struct vfs *vfs, const struct trail *trail, const char *name, enum name_fact fact)
{
    for (size_t i = 0; i < trail->length; i++)
        trail->dentries[i]->fact_epoch = vfs->fact_epoch;
    vfs->has_facts = true;
    platform_publish_name(vfs->kernel->platform, name, fact);
}

void vfs_facts_learn(struct task *task, const char *name)
{
    if (name[0] != '/' || !vfs_facts_hold_for(task))
        return;

    struct vfs *vfs = task->kernel->vfs;
    AUTO_PATH struct path found = { 0 };
    struct trail trail = { .walk.may_pass = extend_trail };
    int status = walk_begin(&trail.walk, task, AT_FDCWD, name, 0);

    if (status == 0)
        status = walk_resolve(&trail.walk, name, &found);
    if (status == -ENOENT && !is_scratch(vfs, trail.last_folder->inode))
        publish(vfs, &trail, name, NAME_IS_MISSING);
    if (status == 0 && !inode_is_link(path_inode(&found)) && !is_scratch(vfs, path_inode(&found)))
        publish(vfs, &trail, name, NAME_IS_NO_LINK);
    while (trail.length > 0)
        dentry_put(trail.dentries[--trail.length]);
    walk_end(&trail.walk);
}

void vfs_facts_forget(struct kernel *kernel)
{
    struct vfs *vfs = kernel->vfs;

    if (!vfs->has_facts)
        return;
    vfs->has_facts = false;
    vfs->fact_epoch++;
    platform_forget_names(kernel->platform);
}

void vfs_facts_forget_about(const struct dentry *dentry)
{
    struct vfs *vfs = dentry_cache_of(dentry);

    if (dentry->fact_epoch == vfs->fact_epoch)
        vfs_facts_forget(vfs->kernel);
}

void vfs_facts_disable(struct kernel *kernel)
{
    kernel->vfs->facts_disabled = true;
    vfs_facts_forget(kernel);
}
