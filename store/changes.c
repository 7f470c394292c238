/* Flattens the tree of a store into one sorted list of changes, path by path. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "store/tree.h"

/* Takes over `path`. The list has room for every entry and base. */
static struct held_change *add_change(struct held_store *store, char *path)
{
    if (!path)
        return NULL;
    struct held_change *change = &store->changes[store->count++];
    change->path = path;
    return change;
}

/* A run that was killed could not record how the files that it was writing ended. */
static void settle_written_file(struct held_store *store, struct journal_node *node)
{
    struct stat status;

    if (!(node->flags & JOURNAL_NODE_WRITING))
        return;
    node->flags &= ~(uint32_t)JOURNAL_NODE_WRITING;
    store->tree->is_compact = false;
    if (store->data >= 0 && fstatat(store->data, held_data_name(node->id).text, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        node->size = (uint64_t)status.st_size;
        node->mtime = node->ctime = timespec_to_ns(status.st_mtim);
    }
}

static int list_entry(struct held_store *store, const char *folder, const struct held_entry *entry)
{
    struct held_node *node = entry->node;

    if (node->is_listed && S_ISDIR(node->attributes.mode))
        return -EBADMSG;
    if (strlen(folder) + 1 + strlen(entry->name) >= JOURNAL_PATH_MAX)
        return -ENAMETOOLONG;
    struct held_change *change = add_change(store, mem_format("%s%s%s", folder, folder[0] ? "/" : "", entry->name));
    if (!change)
        return -ENOMEM;
    node->is_listed = true;
    settle_written_file(store, &node->attributes);
    change->node = node->attributes;
    change->link_text = node->link_text;
    change->xattrs = node->xattrs;

    struct held_base *base = held_tree_base(store->tree, change->path);
    if (base) {
        base->is_listed = true;
        change->base = base->version;
        change->kind = HELD_MODIFIED;
    } else {
        change->kind = node->attributes.flags & JOURNAL_NODE_IMPLIED ? HELD_UNCHANGED : HELD_ADDED;
    }
    return 0;
}

static int list_directory(struct held_store *store, const char *path, uint64_t id)
{
    struct held_node *directory = held_tree_node(store->tree, id);

    directory->is_listed = true;
    list_for_each(entry, &directory->entries, struct held_entry, in_directory) {
        int result = list_entry(store, path, entry);
        if (result < 0)
            return result;
    }
    return 0;
}

static int list_deletions(struct held_store *store)
{
    hash_for_each(base, &store->tree->bases, struct held_base, in_tree) {
        if (base->is_listed)
            continue;
        struct held_change *change = add_change(store, mem_strdup(base->path));
        if (!change)
            return -ENOMEM;
        change->kind = HELD_DELETED;
        change->base = base->version;
    }
    return 0;
}

static int rank_of(char byte)
{
    return byte == '/' ? 1 : byte ? (unsigned char)byte + 1 : 0;
}

int held_compare_paths(const char *left, const char *right)
{
    while (*left && *left == *right) {
        left++;
        right++;
    }
    return rank_of(*left) - rank_of(*right);
}

static int compare_changes(const void *left, const void *right)
{
    return held_compare_paths(((const struct held_change *)left)->path, ((const struct held_change *)right)->path);
}

int held_list_changes(struct held_store *store)
{
    size_t most = store->tree->entries.count + store->tree->bases.count;

    if (!(store->changes = mem_alloc_array(most + 1, sizeof *store->changes)))
        return -ENOMEM;
    /* The list is its own queue of directories to visit, so a deep tree needs no deep stack. */
    int result = list_directory(store, "", JOURNAL_ROOT_ID);
    for (size_t i = 0; result == 0 && i < store->count; i++) {
        if (S_ISDIR(store->changes[i].node.mode))
            result = list_directory(store, store->changes[i].path, store->changes[i].node.id);
    }
    if (result == 0)
        result = list_deletions(store);
    if (result == 0)
        qsort(store->changes, store->count, sizeof *store->changes, compare_changes);
    return result;
}

struct held_change *held_find(const struct held_store *store, const char *path)
{
    const struct held_change key = { .path = (char *)path };
    return store->count ? bsearch(&key, store->changes, store->count, sizeof key, compare_changes) : NULL;
}

bool held_version_matches(const struct journal_version *version, const struct stat *host)
{
    if (S_ISDIR(version->mode) || S_ISDIR(host->st_mode))
        return S_ISDIR(version->mode) && S_ISDIR(host->st_mode);
    return version->mode == host->st_mode && version->inode == host->st_ino &&
           (version->masked_as || version->size == (uint64_t)host->st_size) &&
           version->mtime == timespec_to_ns(host->st_mtim) && version->ctime == timespec_to_ns(host->st_ctim);
}
