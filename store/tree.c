/* Builds the tree that a journal describes, checking every record against it. */
#include "store/tree.h"

#include <string.h>

#include "base/host.h"
#include "base/memory.h"

static uint64_t hash_of_id(const struct journal_tree *tree, uint64_t id)
{
    return hash_bytes(&id, sizeof id, tree->seed);
}

static uint64_t hash_of_name(const struct journal_tree *tree, uint64_t directory, const char *name)
{
    return hash_bytes(name, strlen(name), tree->seed + directory);
}

struct tree_node *journal_tree_node(const struct journal_tree *tree, uint64_t id)
{
    hash_for_each_match(node, &tree->nodes, hash_of_id(tree, id), struct tree_node, in_tree) {
        if (node->attributes.id == id)
            return node;
    }
    return NULL;
}

static int set_node(struct journal_tree *tree, const struct held_node *attributes, const char *link_text)
{
    if (!held_node_is_valid(attributes, link_text) ||
        ((attributes->flags & JOURNAL_NODE_IMPLIED) && !S_ISDIR(attributes->mode)))
        return -EBADMSG;
    struct tree_node *known = journal_tree_node(tree, attributes->id);
    if (known) {
        if ((known->attributes.mode ^ attributes->mode) & S_IFMT)
            return -EBADMSG;
        known->attributes = *attributes;
        return 0;
    }

    AUTO_FREE struct tree_node *node = NEW(struct tree_node);
    if (!node || (link_text[0] && !(node->link_text = mem_strdup(link_text))))
        return -ENOMEM;
    node->attributes = *attributes;
    hash_insert(&tree->nodes, &TAKE(node)->in_tree, hash_of_id(tree, attributes->id));
    return 0;
}

static int set_origin(struct journal_tree *tree, const struct journal_record *record)
{
    struct tree_node *node = journal_tree_node(tree, record->node.id);

    if (!node)
        return -EBADMSG;
    node->origin = record->origin;
    mem_free(TAKE(node->source));
    return record->text[0] && !(node->source = mem_strdup(record->text)) ? -ENOMEM : 0;
}

static void remove_name(struct journal_tree *tree, const struct tree_node *directory, const char *text)
{
    uint64_t hash = hash_of_name(tree, directory->attributes.id, text);

    hash_for_each_match(name, &tree->names, hash, struct tree_name, in_tree) {
        if (name->directory == directory && !strcmp(name->text, text)) {
            hash_remove(&tree->names, &name->in_tree);
            list_remove(&name->in_directory);
            mem_free(name);
            return;
        }
    }
}

static int set_name(struct journal_tree *tree, const struct journal_record *record)
{
    struct tree_node *directory = journal_tree_node(tree, record->directory);

    if (!directory || !S_ISDIR(directory->attributes.mode))
        return -EBADMSG;
    remove_name(tree, directory, record->text);
    if (record->type == JOURNAL_UNLINK)
        return 0;

    struct tree_node *node = journal_tree_node(tree, record->node.id);
    if (!node)
        return -EBADMSG;
    struct tree_name *name = NEW_WITH_TEXT(struct tree_name, text, record->text);
    if (!name)
        return -ENOMEM;
    name->directory = directory;
    name->node = node;
    list_append(&directory->names, &name->in_directory);
    hash_insert(&tree->names, &name->in_tree, hash_of_name(tree, record->directory, name->text));
    return 0;
}

static struct tree_base *reserve_base(struct journal_tree *tree, const char *key)
{
    uint64_t hash = hash_of_name(tree, 0, key);

    hash_for_each_match(base, &tree->bases, hash, struct tree_base, in_tree) {
        if (!strcmp(base->key, key))
            return base;
    }
    struct tree_base *base = NEW_WITH_TEXT(struct tree_base, key, key);
    if (base)
        hash_insert(&tree->bases, &base->in_tree, hash);
    return base;
}

/* The first record of each type stands: it is what the guest started from. A copy knows better than a base. */
static int set_base(struct journal_tree *tree, const struct journal_record *record)
{
    struct tree_base *base = reserve_base(tree, record->text);

    if (!base)
        return -ENOMEM;
    if (record->type == JOURNAL_SEEN) {
        base->seen_size = base->seen ? base->seen_size : record->value_size;
        return base->seen || (base->seen = mem_copy(record->value, record->value_size)) ? 0 : -ENOMEM;
    }
    if (!base->is_copied && (!base->is_superseded || record->type == JOURNAL_COPIED)) {
        base->version = record->base;
        base->number = record->number;
    }
    base->is_copied |= record->type == JOURNAL_COPIED;
    base->is_superseded |= record->type == JOURNAL_BASE;
    return 0;
}

static void remove_xattr(struct tree_xattr **link)
{
    struct tree_xattr *xattr = *link;

    *link = xattr->next;
    mem_free(xattr->name);
    mem_free(xattr);
}

static int set_xattr(struct journal_tree *tree, const struct journal_record *record)
{
    struct tree_node *node = journal_tree_node(tree, record->node.id);

    if (!node)
        return -EBADMSG;
    struct tree_xattr **link = &node->xattrs;
    while (*link && strcmp((*link)->name, record->text) != 0)
        link = &(*link)->next;
    if (*link)
        remove_xattr(link);
    if (record->type == JOURNAL_REMOVE_XATTR)
        return 0;

    AUTO_FREE struct tree_xattr *xattr = mem_alloc(sizeof *xattr + record->value_size);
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
    struct journal_tree *tree = context;

    switch (record->type) {
    case JOURNAL_NODE:
        return set_node(tree, &record->node, record->text);
    case JOURNAL_ORIGIN:
        return set_origin(tree, record);
    case JOURNAL_LINK:
    case JOURNAL_UNLINK:
        return set_name(tree, record);
    case JOURNAL_BASE:
    case JOURNAL_COPIED:
    case JOURNAL_SEEN:
        return set_base(tree, record);
    case JOURNAL_SET_XATTR:
    case JOURNAL_REMOVE_XATTR:
        return set_xattr(tree, record);
    case JOURNAL_SYNCED:
        tree->is_synced = true;
        return 0;
    }
    return -EBADMSG;
}

long journal_tree_load(struct journal_tree *tree, int fd)
{
    const struct held_node root = { .id = JOURNAL_ROOT_ID, .mode = S_IFDIR | 0755, .flags = JOURNAL_NODE_IMPLIED };

    *tree = (struct journal_tree){ 0 };
    host_random(&tree->seed, sizeof tree->seed);
    return set_node(tree, &root, "") ?: journal_replay(fd, apply_record, tree);
}

void journal_tree_free(struct journal_tree *tree)
{
    hash_for_each(node, &tree->nodes, struct tree_node, in_tree) {
        while (node->xattrs)
            remove_xattr(&node->xattrs);
        mem_free(node->link_text);
        mem_free(node->source);
        mem_free(node);
    }
    hash_for_each(base, &tree->bases, struct tree_base, in_tree)
        mem_free(base->seen);
    hash_destroy(&tree->nodes);
    hash_free_all(&tree->names, offsetof(struct tree_name, in_tree));
    hash_free_all(&tree->bases, offsetof(struct tree_base, in_tree));
}
