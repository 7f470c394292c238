/*
 * tmpfs folders: a hash table of names, each of which keeps its node.
 */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/tmpfs/node.h"

/* What Linux's tmpfs adds to a folder's size for each name. */
#define BYTES_PER_ENTRY 20

struct entry {
    struct hash_node by_name;
    struct list link;
    struct inode *inode;
    char name[];
};

static uint64_t hash_name(const struct inode *directory, const char *name)
{
    return hash_bytes(name, strlen(name), directory->superblock->kernel->hash_seed);
}

static struct entry *find(const struct inode *directory, const char *name)
{
    const struct hash_table *names = &tmpfs_node_of(directory)->folder.by_name;

    if (names->count == 0)
        return NULL;
    hash_for_each_match(entry, names, hash_name(directory, name), struct entry, by_name) {
        if (strcmp(entry->name, name) == 0)
            return entry;
    }
    return NULL;
}

/* Puts `inode` under an entry that is in the folder already. A folder within counts as a link, for its "..". */
static void point_at(struct inode *directory, struct entry *entry, struct inode *inode)
{
    struct inode *old = entry->inode;

    inode_touch(directory);
    if (inode) {
        directory->attributes.nlink += inode_is_directory(inode);
        inode->attributes.ctime = directory->attributes.ctime;
    }
    if (old) {
        directory->attributes.nlink -= inode_is_directory(old);
        old->attributes.ctime = directory->attributes.ctime;
    }
    entry->inode = inode ? inode_get(inode) : NULL;
    inode_put(old);
}

static void insert(struct inode *directory, struct entry *entry, struct inode *inode)
{
    struct tmpfs_node *node = tmpfs_node_of(directory);

    hash_insert(&node->folder.by_name, &entry->by_name, hash_name(directory, entry->name));
    list_append(&node->folder.entries, &entry->link);
    directory->attributes.size += BYTES_PER_ENTRY;
    point_at(directory, entry, inode);
}

static void erase(struct inode *directory, struct entry *entry)
{
    point_at(directory, entry, NULL);
    hash_remove(&tmpfs_node_of(directory)->folder.by_name, &entry->by_name);
    list_remove(&entry->link);
    directory->attributes.size -= BYTES_PER_ENTRY;
    mem_free(entry);
}

static bool is_full_folder(const struct inode *inode)
{
    return inode_is_directory(inode) && tmpfs_node_of(inode)->folder.by_name.count > 0;
}

static void drop_link(struct inode *inode)
{
    inode->attributes.nlink = inode_is_directory(inode) ? 0 : inode->attributes.nlink - 1;
}

int tmpfs_lookup(struct task *task, struct inode *directory, const char *name, struct inode **result)
{
    const struct entry *entry = find(directory, name);

    if (!entry)
        return -ENOENT;
    *result = inode_get(entry->inode);
    return 0;
}

int tmpfs_list(struct task *task, struct inode *directory, struct listing *listing)
{
    list_for_each(entry, &tmpfs_node_of(directory)->folder.entries, struct entry, link) {
        int status = listing_add(listing, entry->name, entry->inode->attributes.ino, entry->inode->attributes.mode);
        if (status < 0)
            return status;
    }
    return 0;
}

int tmpfs_create(struct task *task, struct inode *directory, const char *name, const struct new_node *node,
                 struct inode **result)
{
    if (name && find(directory, name))
        return -EEXIST;

    AUTO_INODE struct inode *inode = tmpfs_node_new(tmpfs_of(directory), node);
    if (!inode)
        return -ENOSPC;
    if (name) {
        struct entry *entry = NEW_WITH_TEXT(struct entry, name, name);
        if (!entry)
            return -ENOSPC;
        insert(directory, entry, inode);
    } else {
        inode->attributes.nlink = 0;
    }
    *result = TAKE(inode);
    return 0;
}

int tmpfs_link(struct task *task, struct inode *directory, const char *name, struct inode *inode)
{
    if (find(directory, name))
        return -EEXIST;

    struct entry *entry = NEW_WITH_TEXT(struct entry, name, name);
    if (!entry)
        return -ENOSPC;
    insert(directory, entry, inode);
    inode->attributes.nlink++;
    return 0;
}

int tmpfs_remove(struct task *task, struct inode *directory, const char *name, struct inode *victim)
{
    struct entry *entry = find(directory, name);

    if (!entry)
        return -ENOENT;
    if (is_full_folder(entry->inode))
        return -ENOTEMPTY;
    drop_link(entry->inode);
    erase(directory, entry);
    return 0;
}

int tmpfs_rename(struct task *task, const struct rename_request *request)
{
    struct entry *from = find(request->old_directory, request->old_name);
    struct entry *to = find(request->new_directory, request->new_name);

    if (!from || (!to && (request->flags & RENAME_EXCHANGE)))
        return -ENOENT;
    if (request->flags & RENAME_EXCHANGE) {
        AUTO_INODE struct inode *other = inode_get(to->inode);

        point_at(request->new_directory, to, from->inode);
        point_at(request->old_directory, from, other);
        return 0;
    }
    if (to) {
        if (is_full_folder(to->inode))
            return -ENOTEMPTY;
        drop_link(to->inode);
        point_at(request->new_directory, to, from->inode);
    } else {
        to = NEW_WITH_TEXT(struct entry, name, request->new_name);
        if (!to)
            return -ENOSPC;
        insert(request->new_directory, to, from->inode);
    }
    erase(request->old_directory, from);
    return 0;
}

void tmpfs_folder_clear(struct inode *directory)
{
    struct tmpfs_node *node = tmpfs_node_of(directory);
    struct tmpfs *tmpfs = tmpfs_of(directory);
    struct entry *entry;

    hash_destroy(&node->folder.by_name);
    list_splice(&tmpfs->orphans, &node->folder.entries);
    if (tmpfs->freeing_orphans)
        return;

    tmpfs->freeing_orphans = true;
    while ((entry = list_first(&tmpfs->orphans, struct entry, link))) {
        list_remove(&entry->link);
        inode_put(entry->inode);
        mem_free(entry);
    }
    tmpfs->freeing_orphans = false;
}
