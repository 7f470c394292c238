/* The entries of the tree of changes, and how look-ups and listings merge them with the host's. */
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/overlay/node.h"

/* Bounds the walks from a host file up to its mount, and the path that the journal records for it. */
#define HOST_PATH_MAX PATH_MAX

static uint64_t hash_name(const struct overlay_node *directory, const char *name)
{
    return hash_bytes(name, strlen(name), directory->inode.superblock->kernel->hash_seed ^ (uintptr_t)directory);
}

struct overlay_entry *overlay_find_entry(const struct overlay_node *directory, const char *name)
{
    if (list_is_empty(&directory->entries))
        return NULL;
    hash_for_each_match(entry, &overlay_of(directory)->entries, hash_name(directory, name), struct overlay_entry,
                        in_overlay) {
        if (entry->directory == directory && !strcmp(entry->name, name))
            return entry;
    }
    return NULL;
}

struct overlay_entry *overlay_reserve_entry(struct overlay_node *directory, const char *name)
{
    struct overlay_entry *entry = overlay_find_entry(directory, name);

    if (entry || !(entry = NEW_WITH_TEXT(struct overlay_entry, name, name)))
        return entry;
    entry->directory = directory;
    inode_note_entry_change(&directory->inode, VOUCH_LISTING); /* its order */

    list_append(&directory->entries, &entry->in_directory);
    hash_insert(&overlay_of(directory)->entries, &entry->in_overlay, hash_name(directory, name));
    return entry;
}

void overlay_fill_entry(struct overlay_entry *entry, struct overlay_node *node)
{
    INVARIANT(!entry->node);
    entry->node = node_of(inode_get(&node->inode));
    entry->directory->entry_count++;
    list_append(&node->names, &entry->of_node);
}

struct overlay_node *overlay_empty_entry(struct overlay_entry *entry)
{
    if (!entry->node)
        return NULL;
    entry->directory->entry_count--;
    list_remove(&entry->of_node);
    return TAKE(entry->node);
}

static void free_entry(struct overlay *overlay, struct overlay_entry *entry)
{
    hash_remove(&overlay->entries, &entry->in_overlay);
    list_remove(&entry->in_directory);
    list_remove(&entry->of_node);
    mem_free(entry);
}

void overlay_free_entry(struct overlay_entry *entry)
{
    INVARIANT(!entry->node);
    free_entry(overlay_of(entry->directory), entry);
}

void overlay_vacate_entry(struct overlay_entry *entry)
{
    if (!entry->node && !entry->hides_host)
        free_entry(overlay_of(entry->directory), entry);
}

void overlay_free_entries(struct overlay_node *directory)
{
    struct overlay *overlay = overlay_of(directory);

    /* What lies deeper joins this list, so that a deep tree needs no deep stack. */
    for (struct overlay_entry *entry; (entry = list_first(&directory->entries, struct overlay_entry, in_directory));) {
        struct overlay_node *node = entry->node;
        free_entry(overlay, entry);
        if (node) {
            list_splice(&directory->entries, &node->entries);
            node->entry_count = 0;
            inode_put(&node->inode);
        }
    }
}

static int look_up_on_host(struct task *task, const struct overlay_node *directory, const char *name,
                           struct host_node **host)
{
    if (!directory->host)
        return -ENOENT;
    int result = host_lookup(task, directory->host, name, host);
    if (result == 0 && directory->host_path_length + 1 + strlen(name) >= HOST_PATH_MAX)
        return -ENAMETOOLONG;
    return result;
}

int overlay_merge_with_host(struct overlay_entry *entry)
{
    struct overlay_node *directory = entry->directory, *node = entry->node;
    const char *name = entry->name;
    struct host_node *host = NULL;
    int result = look_up_on_host(NULL, directory, name, &host);

    if (result < 0 && result != -ENOENT && result != -ENAMETOOLONG)
        return result;
    overlay_set_host(node, result == 0 && S_ISDIR(host->attributes.mode) ? host : NULL);
    node->host_path_length = directory->host_path_length + 1 + (uint32_t)strlen(name);
    return 0;
}

int overlay_lookup(struct task *task, struct inode *inode, const char *name, struct inode **result)
{
    struct overlay_node *directory = node_of(inode);
    struct overlay_entry *entry;
    struct host_node *host;
    int status = sealed_find_entry(directory, name, &entry);

    if (status < 0 || (entry && !entry->node))
        return status ?: -ENOENT;
    if (entry && entry->node->merges_by_name && (status = overlay_merge_with_host(entry)) < 0)
        return status;
    if (entry) {
        *result = inode_get(&entry->node->inode);
        return 0;
    }

    if ((status = look_up_on_host(task, directory, name, &host)) < 0)
        return status;
    if (host->inode && !node_of(host->inode)->is_raised) {
        *result = inode_get(host->inode);
        return 0;
    }
    struct overlay_node *node = overlay_node_from_host(directory, host);
    if (!node)
        return -ENOMEM;
    node->host_path_length = directory->host_path_length + 1 + (uint32_t)strlen(name);
    *result = &node->inode;
    return 0;
}

bool overlay_still_valid(struct task *task, struct inode *inode, const char *name, struct inode *child)
{
    const struct overlay_node *directory = node_of(inode);
    const struct overlay_node *node = child ? node_of(child) : NULL;

    if (node && node->is_raised && !node->merges_by_name)
        return true;
    if (node && node->host)
        return node->host->parent == directory->host && host_node_is_fresh(node->host);
    return !directory->host || !directory->host->tree->mount->live;
}

static int64_t vouch_for_attributes(const struct overlay_node *node)
{
    const struct host_node *host = node->host;

    if (node->is_writing || (node->content && node->content->is_mapped) || node->source)
        return 0;
    /* The cache tells only one inode of a change. */
    if (host && (host->is_outdated || (host->inode != &node->inode && host->tree->mount->live)))
        return 0;
    return host ? host_node_expiry(host) : NO_DEADLINE;
}

int64_t overlay_vouch(struct inode *inode, const char *name)
{
    const struct overlay_node *node = node_of(inode);

    if (name == VOUCH_ATTRIBUTES)
        return vouch_for_attributes(node);
    const struct overlay_entry *entry = overlay_find_entry(node, name);
    if (!node->host || (entry && !(entry->node && entry->node->merges_by_name)))
        return NO_DEADLINE;
    return node->host->inode == inode ? host_entry_expiry(node->host, name[0] ? name : NULL) : 0;
}

static bool shows_through(const struct overlay_node *directory, const struct host_node *child)
{
    return !child->error && !overlay_find_entry(directory, child->name);
}

/* Gives NULL if there are none, or sets `error`. */
static const struct list *host_entries(struct overlay_node *directory, int *error)
{
    int result = sealed_fetch_all(directory) ?: directory->host ? host_list(directory->host) : -ENOENT;

    *error = result == -ENOENT ? 0 : result;
    return result < 0 ? NULL : &directory->host->directory->children;
}

int overlay_list(struct task *task, struct inode *inode, struct listing *listing)
{
    struct overlay_node *directory = node_of(inode);
    int result;
    const struct list *children = host_entries(directory, &result);

    if (children) {
        list_for_each(child, children, struct host_node, sibling) {
            if (result == 0 && shows_through(directory, child))
                result = listing_add(listing, child->name, child->attributes.inode, child->attributes.mode);
        }
    }
    list_for_each(entry, &directory->entries, struct overlay_entry, in_directory) {
        const struct attributes *attributes = entry->node ? &entry->node->inode.attributes : NULL;
        if (result == 0 && attributes)
            result = listing_add(listing, entry->name, attributes->ino, attributes->mode);
    }
    return result;
}

int overlay_check_empty(struct overlay_node *directory)
{
    if (directory->entry_count)
        return -ENOTEMPTY;
    int result;
    const struct list *children = host_entries(directory, &result);
    if (!children || directory->entry_count)
        return directory->entry_count ? -ENOTEMPTY : result;
    list_for_each(child, children, struct host_node, sibling) {
        if (shows_through(directory, child))
            return -ENOTEMPTY;
    }
    return 0;
}
