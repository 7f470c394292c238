/*
 * Names nodes to the gofer. Its slots are a cache of ours: a node that has none takes the one used longest ago, by a
 * notice that travels with the request.
 */
#include "sentry/fs/host/cache.h"

#define PINNED_SLOTS_MAX (FILE_SLOT_COUNT - 64)
#define BIND_DEPTH_MAX 2048

static struct host_slot *slot_of(const struct host_node *node)
{
    return &node->tree->cache->slots[node->slot];
}

static bool is_pinned(const struct host_node *node)
{
    return node->slot != NO_SLOT && !list_is_linked(&slot_of(node)->by_use);
}

static void pin(struct host_node *node)
{
    node->tree->cache->pinned_count += !is_pinned(node);
    list_remove(&slot_of(node)->by_use);
}

static void unpin(struct host_node *node)
{
    struct host_cache *cache = node->tree->cache;

    cache->pinned_count -= is_pinned(node);
    list_move_to_end(&cache->slots_by_use, &slot_of(node)->by_use);
}

void host_node_release_slot(struct host_node *node)
{
    if (node->slot == NO_SLOT)
        return;
    struct host_slot *slot = slot_of(node);
    unpin(node);
    list_remove(&slot->by_use);
    list_prepend(&node->tree->cache->slots_by_use, &slot->by_use);
    slot->node = NULL;
    node->slot = NO_SLOT;
}

static void take_slot(struct host_node *node)
{
    struct host_cache *cache = node->tree->cache;
    struct host_slot *slot = list_first(&cache->slots_by_use, struct host_slot, by_use);

    if ((!slot || slot->node) && cache->slots_made < FILE_SLOT_COUNT)
        slot = &cache->slots[cache->slots_made++];
    INVARIANT(slot);
    if (slot->node)
        slot->node->slot = NO_SLOT;
    slot->node = node;
    node->slot = (int)(slot - cache->slots);
    list_move_to_end(&cache->slots_by_use, &slot->by_use);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by BIND_DEPTH_MAX
static int bind_node(struct host_node *node, unsigned depth)
{
    struct host_tree *tree = node->tree;

    if (node->slot != NO_SLOT) {
        if (!is_pinned(node))
            unpin(node);
        return node->slot;
    }
    if (node != tree->root && !node->is_attached)
        return -ENOENT;
    if (depth > BIND_DEPTH_MAX)
        return -ENAMETOOLONG;
    int parent = node == tree->root ? 0 : bind_node(node->parent, depth + 1);
    if (parent < 0)
        return parent;

    take_slot(node);
    struct wire_writer *notice = gofer_notice(&tree->cache->gofer, node == tree->root ? FILE_BIND_ROOT : FILE_BIND);
    slot_of(node)->bound_in = tree->cache->gofer.message_number;
    write_u32(notice, (uint32_t)node->slot);
    if (node == tree->root) {
        write_u32(notice, tree->mount_index);
    } else {
        write_u32(notice, (uint32_t)parent);
        write_string(notice, node->name);
        write_u64(notice, node->attributes.inode);
    }
    return node->slot;
}

static void forget_lost_slots(struct host_cache *cache)
{
    for (size_t i = 0; cache->gofer.lost_from && i < cache->slots_made; i++) {
        if (cache->slots[i].node && cache->slots[i].bound_in >= cache->gofer.lost_from)
            host_node_release_slot(cache->slots[i].node);
    }
    cache->gofer.lost_from = 0;
}

int host_node_bind_ahead(struct host_node *node)
{
    forget_lost_slots(node->tree->cache);
    return bind_node(node, 0);
}

int host_node_bind(struct host_node *node)
{
    gofer_collect_all(&node->tree->cache->gofer);
    return host_node_bind_ahead(node);
}

int host_node_pin(struct host_node *node)
{
    if (!is_pinned(node) && node->tree->cache->pinned_count >= PINNED_SLOTS_MAX)
        return -ENFILE;
    int slot = host_node_bind(node);
    if (slot >= 0)
        pin(node);
    return slot;
}

void host_node_unpin(struct host_node *node)
{
    if (is_pinned(node))
        unpin(node);
}

int host_node_reserve_slot(struct host_node *node)
{
    if (node->tree->cache->pinned_count >= PINNED_SLOTS_MAX)
        return -ENFILE;
    take_slot(node);
    slot_of(node)->bound_in = 0;
    pin(node);
    return node->slot;
}

struct target {
    struct host_node *holder; /* the node whose slot it names */
    const char *name;
};

/* A file needs no slot of its own while its directory can name it. */
static struct target target_of(struct host_node *node, const char *entry)
{
    if (entry || node->slot != NO_SLOT || !node->is_attached)
        return (struct target){ node, entry ? entry : "" };
    return (struct target){ node->parent, node->name };
}

static void write_target(struct wire_writer *request, struct target target)
{
    write_u32(request, (uint32_t)target.holder->slot);
    write_string(request, target.name);
}

struct wire_writer *host_slot_request(struct host_node *node, enum file_operation operation, int *error)
{
    int slot = host_node_bind(node);

    if (slot < 0) {
        *error = slot;
        return NULL;
    }
    struct wire_writer *request = gofer_request(&node->tree->cache->gofer, operation);
    write_u32(request, (uint32_t)slot);
    return request;
}

struct wire_writer *host_request(struct host_node *node, const char *entry, enum file_operation operation, int *error)
{
    struct target target = target_of(node, entry);
    struct wire_writer *request = host_slot_request(target.holder, operation, error);

    if (request)
        write_string(request, target.name);
    return request;
}

struct wire_writer *host_pair_request(struct host_node *from, const char *from_entry, struct host_node *to,
                                      const char *to_entry, enum file_operation operation, int *error)
{
    struct target first = target_of(from, from_entry);
    int result = host_node_bind(first.holder);

    if (result >= 0) {
        /* Reaching the second must not take the first one's slot. */
        bool was_pinned = is_pinned(first.holder);
        pin(first.holder);
        result = bind_node(to, 0);
        if (!was_pinned)
            unpin(first.holder);
    }
    if (result < 0) {
        *error = result;
        return NULL;
    }
    struct wire_writer *request = gofer_request(&to->tree->cache->gofer, operation);
    write_target(request, first);
    write_target(request, (struct target){ to, to_entry });
    return request;
}

int host_call(struct host_node *node, struct gofer_reply *reply)
{
    return host_note_result(node, host_call_or_defer(node, reply));
}

int host_note_result(struct host_node *node, int result)
{
    if (result != -ESTALE && result != -FILE_ERROR_UNREACHABLE)
        return result;
    /* Any notice on the way here may be the one that failed, and its slot keeps giving that error. */
    for (; node; node = node->parent) {
        if (!is_pinned(node))
            host_node_release_slot(node);
        if (result == -ESTALE)
            node->checked_at = 0;
    }
    return result == -ESTALE ? -ENOENT : -EACCES;
}
