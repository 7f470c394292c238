/* Builds the tree that a journal describes, checking every record against it. */
#include "store/tree.h"

#include <string.h>

#include "base/host.h"
#include "base/memory.h"

/* Leaves a later run room to count on. */
#define NODE_ID_MAX (UINT64_C(1) << 48)

static uint64_t hash_of_id(const struct held_tree *tree, uint64_t id)
{
    return hash_bytes(&id, sizeof id, tree->seed);
}

static uint64_t hash_of_name(const struct held_tree *tree, uint64_t directory, const char *name)
{
    return hash_bytes(name, strlen(name), tree->seed + directory);
}

struct held_node *held_tree_node(const struct held_tree *tree, uint64_t id)
{
    hash_for_each_match(node, &tree->nodes, hash_of_id(tree, id), struct held_node, in_tree) {
        if (node->attributes.id == id)
            return node;
    }
    return NULL;
}

struct held_base *held_tree_base(const struct held_tree *tree, const char *path)
{
    hash_for_each_match(base, &tree->bases, hash_of_name(tree, 0, path), struct held_base, in_tree) {
        if (!strcmp(base->path, path))
            return base;
    }
    return NULL;
}

static bool is_valid_node(const struct journal_node *node, const char *link_text)
{
    mode_t mode = node->mode;
    bool has_type = S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode) || S_ISSOCK(mode) ||
                    S_ISCHR(mode) || S_ISBLK(mode);

    if (!has_type || (mode & ~(mode_t)(S_IFMT | ALLPERMS)) || S_ISLNK(mode) != (link_text[0] != '\0'))
        return false;
    if ((node->flags & JOURNAL_NODE_IMPLIED) && !S_ISDIR(mode))
        return false;
    return node->id && node->id < NODE_ID_MAX && node->size <= INT64_MAX;
}

static int set_node(struct held_tree *tree, const struct journal_node *attributes, const char *link_text)
{
    if (!is_valid_node(attributes, link_text))
        return -EBADMSG;
    struct held_node *known = held_tree_node(tree, attributes->id);
    if (known) {
        if ((known->attributes.mode ^ attributes->mode) & S_IFMT)
            return -EBADMSG;
        known->attributes = *attributes;
        tree->is_compact &= attributes->id == JOURNAL_ROOT_ID;
        return 0;
    }

    AUTO_FREE struct held_node *node = NEW(struct held_node);
    if (!node || (link_text[0] && !(node->link_text = mem_strdup(link_text))))
        return -ENOMEM;
    node->attributes = *attributes;
    hash_insert(&tree->nodes, &TAKE(node)->in_tree, hash_of_id(tree, attributes->id));
    return 0;
}

static void remove_entry(struct held_tree *tree, const struct held_node *directory, const char *name)
{
    uint64_t hash = hash_of_name(tree, directory->attributes.id, name);

    hash_for_each_match(entry, &tree->entries, hash, struct held_entry, in_tree) {
        if (entry->directory == directory && !strcmp(entry->name, name)) {
            hash_remove(&tree->entries, &entry->in_tree);
            list_remove(&entry->in_directory);
            mem_free(entry);
            tree->is_compact = false;
            return;
        }
    }
}

static int set_entry(struct held_tree *tree, const struct journal_record *record)
{
    struct held_node *directory = held_tree_node(tree, record->directory);

    if (!directory || !S_ISDIR(directory->attributes.mode))
        return -EBADMSG;
    remove_entry(tree, directory, record->text);
    if (record->type == JOURNAL_UNLINK) {
        tree->is_compact = false;
        return 0;
    }

    struct held_node *node = held_tree_node(tree, record->node.id);
    if (!node)
        return -EBADMSG;
    struct held_entry *entry = NEW_WITH_TEXT(struct held_entry, name, record->text);
    if (!entry)
        return -ENOMEM;
    entry->directory = directory;
    entry->node = node;
    list_append(&directory->entries, &entry->in_directory);
    hash_insert(&tree->entries, &entry->in_tree, hash_of_name(tree, record->directory, entry->name));
    return 0;
}

/* The first record for a path stands: it is the version that the guest started from. */
static int add_base(struct held_tree *tree, const char *path, const struct journal_version *version)
{
    if (held_tree_base(tree, path))
        return 0;
    struct held_base *base = NEW_WITH_TEXT(struct held_base, path, path);
    if (!base)
        return -ENOMEM;
    base->version = *version;
    hash_insert(&tree->bases, &base->in_tree, hash_of_name(tree, 0, path));
    return 0;
}

static void remove_xattr(struct held_xattr **link)
{
    struct held_xattr *xattr = *link;

    *link = xattr->next;
    mem_free(xattr->name);
    mem_free(xattr);
}

static int set_xattr(struct held_tree *tree, const struct journal_record *record)
{
    struct held_node *node = held_tree_node(tree, record->node.id);

    if (!node)
        return -EBADMSG;
    struct held_xattr **link = &node->xattrs;
    while (*link && strcmp((*link)->name, record->text) != 0)
        link = &(*link)->next;
    tree->is_compact &= !*link && record->type == JOURNAL_SET_XATTR;
    if (*link)
        remove_xattr(link);
    if (record->type == JOURNAL_REMOVE_XATTR)
        return 0;

    AUTO_FREE struct held_xattr *xattr = mem_alloc(sizeof *xattr + record->value_size);
    if (!xattr || !(xattr->name = mem_strdup(record->text)))
        return -ENOMEM;
    xattr->size = record->value_size;
    memcpy(xattr->value, record->value, xattr->size);
    xattr->next = *link;
    *link = TAKE(xattr);
    return 0;
}

static int apply_record(void *context, const struct journal_record *record)
{
    switch (record->type) {
    case JOURNAL_NODE:
        return set_node(context, &record->node, record->text);
    case JOURNAL_LINK:
    case JOURNAL_UNLINK:
        return set_entry(context, record);
    case JOURNAL_BASE:
        return add_base(context, record->text, &record->base);
    case JOURNAL_SET_XATTR:
    case JOURNAL_REMOVE_XATTR:
        return set_xattr(context, record);
    }
    return -EBADMSG;
}

int held_tree_replay(struct held_tree *tree, const void *journal, size_t size)
{
    long length = journal_replay(journal, size, apply_record, tree);

    tree->is_compact &= length == (long)size;
    return (int)MIN(length, 0);
}

struct held_tree *held_tree_new(void)
{
    const struct journal_node root = { .id = JOURNAL_ROOT_ID, .mode = S_IFDIR | 0755, .flags = JOURNAL_NODE_IMPLIED };
    AUTO_FREE struct held_tree *tree = NEW(struct held_tree);

    if (!tree)
        return NULL;
    host_random(&tree->seed, sizeof tree->seed);
    tree->is_compact = true;
    return set_node(tree, &root, "") < 0 ? NULL : TAKE(tree);
}

void held_tree_free(struct held_tree *tree)
{
    if (!tree)
        return;
    hash_for_each(node, &tree->nodes, struct held_node, in_tree) {
        while (node->xattrs)
            remove_xattr(&node->xattrs);
        mem_free(node->link_text);
        mem_free(node);
    }
    hash_destroy(&tree->nodes);
    hash_free_all(&tree->entries, offsetof(struct held_entry, in_tree));
    hash_free_all(&tree->bases, offsetof(struct held_base, in_tree));
    mem_free(tree);
}
