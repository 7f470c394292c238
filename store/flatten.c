/* Turns the tree of a journal into entries, path by path. */
#include <string.h>

#include "base/memory.h"
#include "store/tree.h"

/* One of a node's paths. */
struct place {
    struct tree_node *node;
    struct draft_item *item;
};

struct linked_node {
    struct hash_node by_origin;
    struct tree_node *node;
};

struct flattening {
    struct journal_tree *tree;
    struct held_draft *draft;
    uint64_t layer;
    struct place *places; /* it is its own queue of directories to visit, so a deep tree needs no deep stack */
    size_t count;
    struct buffer text;
    long faults;
};

static void keep_xattrs(struct flattening *work, const struct tree_node *node, struct held_entry *entry)
{
    AUTO_BUFFER struct buffer xattrs = { 0 };

    for (const struct tree_xattr *xattr = node->xattrs; xattr; xattr = xattr->next)
        held_append_xattr(&xattrs, &(struct held_xattr){ xattr->name, xattr->value, xattr->size });
    work->draft->failed |= xattrs.failed;
    entry->xattrs = xattrs.size ? draft_keep(work->draft, xattrs.data, xattrs.size) : NULL;
    entry->xattrs_size = entry->xattrs ? xattrs.size : 0;
}

static struct draft_item *add_place(struct flattening *work, const char *key, struct tree_node *node)
{
    const struct held_node *attributes = &node->attributes;
    struct held_entry entry = held_nothing(key);
    bool borrows = attributes->flags & JOURNAL_NODE_BORROWS;

    entry.kind = attributes->flags & JOURNAL_NODE_IMPLIED ? HELD_UNCHANGED : HELD_ADDED;
    entry.stamp = work->layer;
    entry.node = *attributes;
    entry.node.id = node->origin.id ?: attributes->id;
    entry.node.flags &= JOURNAL_NODE_WRITING;
    entry.link_text = draft_keep_text(work->draft, node->link_text);
    if (S_ISREG(attributes->mode)) {
        entry.content =
            borrows ? node->origin.content : (struct held_blob){ work->layer, attributes->id, attributes->size };
        if (node->source && node->source[0] == key[0] && (!entry.content.number || strcmp(node->source, key) != 0))
            entry.source = draft_keep_text(work->draft, node->source);
    }
    keep_xattrs(work, node, &entry);
    if ((S_ISDIR(attributes->mode) && node->visits) || !held_node_is_valid(&entry.node, node->link_text) ||
        (S_ISREG(attributes->mode) && !entry.content.number && !entry.source) ||
        (!key[1] && !S_ISDIR(attributes->mode))) {
        work->faults += !work->draft->failed;
        return NULL;
    }

    struct draft_item *item = MAKE_ROOM(work->places, work->count) ? draft_put(work->draft, &entry) : NULL;
    work->draft->failed |= !item;
    if (item) {
        work->places[work->count++] = (struct place){ node, item };
        node->visits++;
    }
    return item;
}

/* NULL for a key that cannot be. */
static const char *join(struct flattening *work, const char *folder, const char *rest)
{
    buffer_truncate(&work->text, 0);
    buffer_append_text(&work->text, folder);
    if (*folder)
        buffer_append_char(&work->text, '/');
    buffer_append_text(&work->text, rest);
    work->draft->failed |= work->text.failed;
    if (!work->text.failed && work->text.size < HELD_KEY_MAX && (work->text.size == 1 || work->text.data[1] == '/'))
        return work->text.data;
    bool is_too_deep = work->text.size >= HELD_KEY_MAX;
    work->tree->too_deep += is_too_deep;
    work->faults += !work->text.failed && !is_too_deep;
    return NULL;
}

static void add_children(struct flattening *work, const char *folder, const struct tree_node *directory)
{
    list_for_each(name, &directory->names, struct tree_name, in_directory) {
        const char *key = join(work, folder, name->text);
        if (key)
            add_place(work, key, name->node);
    }
}

static const struct held_entry *keep_seen(struct flattening *work, const struct tree_base *base, const char *key)
{
    struct held_entry seen = held_nothing(key);
    struct wire_reader reader = wire_reader_on(base->seen, base->seen_size);

    if (!held_entry_read(&reader, &seen)) {
        work->faults++;
        return NULL;
    }
    seen.link_text = draft_keep_text(work->draft, seen.link_text);
    seen.source = draft_keep_text(work->draft, seen.source);
    seen.xattrs_size = 0;
    return draft_keep(work->draft, &seen, sizeof seen);
}

static void add_base(struct flattening *work, const char *key, const struct tree_base *base)
{
    struct draft_item *item = draft_find(work->draft, key);
    struct held_entry from = held_nothing(key);

    from.stamp = work->layer;
    bool is_refreshed = !item && !base->is_superseded && !base->seen;
    if (is_refreshed) {
        /* A file that had moved away from here has now been copied, as the host has it. */
        from = held_view_find(work->draft->view, key);
        if (!held_has_base(&from))
            return;
    }
    if (!item && !(item = draft_put(work->draft, &from)))
        return;
    if (is_refreshed || base->seen)
        item->seen = is_refreshed ? draft_keep(work->draft, &from, sizeof from) : keep_seen(work, base, item->key);
    item->has_new_base = base->is_superseded || base->is_copied;
    if (item->has_new_base) {
        from.kind = HELD_DELETED;
        from.base = base->version;
        from.original = (struct held_blob){ base->number ? work->layer : 0, base->number };
        held_take_base(&item->entry, &from);
    } else if (item->seen && item->entry.kind != HELD_UNCHANGED) {
        held_take_base(&item->entry, item->seen);
    }
}

/* A change to a file shows under all of its names, including those that no guest used in this step. */
static void add_other_links(struct flattening *work)
{
    struct hash_table linked = { 0 };
    struct held_cursor cursor;
    struct held_entry entry;

    hash_for_each(node, &work->tree->nodes, struct tree_node, in_tree) {
        struct linked_node *link = node->attributes.flags & JOURNAL_NODE_LINKED ? NEW(struct linked_node) : NULL;

        work->draft->failed |= !link && node->attributes.flags & JOURNAL_NODE_LINKED;
        if (link) {
            link->node = node;
            hash_insert(&linked, &link->by_origin, hash_bytes(&node->origin.id, sizeof(uint64_t), work->tree->seed));
        }
    }
    held_cursor_begin(&cursor, work->draft->view, "", HELD_DESCENDANTS);
    while (linked.count && held_cursor_next(&cursor, &entry)) {
        if (entry.links < 2 || draft_find(work->draft, entry.key))
            continue;
        uint64_t hash = hash_bytes(&entry.node.id, sizeof(uint64_t), work->tree->seed);
        hash_for_each_match(link, &linked, hash, struct linked_node, by_origin) {
            const struct journal_origin *origin = &link->node->origin;
            struct draft_item *item = origin->id == entry.node.id && origin->stamp == entry.stamp
                                          ? add_place(work, entry.key, link->node)
                                          : NULL;
            if (item) {
                item->seen = draft_keep(work->draft, &entry, sizeof entry);
                held_take_base(&item->entry, &entry);
                break;
            }
        }
    }
    hash_free_all(&linked, offsetof(struct linked_node, by_origin));
}

long journal_tree_flatten(struct journal_tree *tree, uint64_t layer, char area, struct held_draft *draft)
{
    struct flattening work = { tree, draft, layer };
    struct tree_node *root = journal_tree_node(tree, JOURNAL_ROOT_ID);
    const char top[] = { area, '\0' };

    root->visits = 1;
    add_children(&work, top, root);
    for (size_t index = 0; index < work.count; index++)
        add_children(&work, work.places[index].item->key, work.places[index].node);
    hash_for_each(base, &tree->bases, struct tree_base, in_tree) {
        const char *key = join(&work, top, base->key);
        if (key && key[1])
            add_base(&work, key, base);
    }
    add_other_links(&work);
    for (const struct place *place = work.places; place < work.places + work.count; place++)
        place->item->entry.links = place->node->visits;
    mem_free(work.places);
    buffer_free(&work.text);
    return draft->failed ? -ENOMEM : work.faults;
}
