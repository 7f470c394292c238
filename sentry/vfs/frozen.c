#include "sentry/vfs/frozen.h"

#include "policy/policy.h"
#include "sentry/vfs/dentry.h"

static bool is_among_dotfiles(const struct path *path)
{
    const struct policy_mount *origin = path->mount->superblock->origin;
    const struct dentry *top = path->dentry;

    if (!origin || origin->origin != POLICY_ORIGIN_HOME || !top->parent)
        return false;
    while (top->parent->parent)
        top = top->parent;
    return top->name[0] == '.';
}

void freeze_folders_above(const struct mount *mount)
{
    for (const struct path *point = &mount->mountpoint; point->mount; point = &point->mount->mountpoint) {
        if (is_among_dotfiles(point))
            continue;
        for (const struct dentry *folder = point->dentry->parent; folder; folder = folder->parent)
            folder->inode->is_frozen = folder->inode->is_invented;
    }
}

bool path_is_frozen(const struct path *path)
{
    const struct dentry *folder = path->dentry;

    if (!folder->inode || !folder->inode->is_invented)
        folder = folder->parent;
    for (; folder && folder->inode && folder->inode->is_invented; folder = folder->parent) {
        if (folder->inode->is_frozen)
            return true;
    }
    return false;
}
