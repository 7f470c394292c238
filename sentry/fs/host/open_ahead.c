/*
 * Opens files before a sweep reaches them, in the host's order. Batches grow while the guest goes on, and opening the
 * first file of one sends for the next.
 */
#include "sentry/fs/host/cache.h"

/* How many nodes to look at for a regular file, and for a batch, which lies behind the one that is being read. */
#define SIBLING_SEARCH_MAX 64
#define BATCH_SEARCH_MAX (6 * FILE_BATCH_MAX)
/* A file that was among this many last opens is taken to have been read in this sweep. */
#define RECENT_OPENS 1024

static bool is_regular(const struct host_node *node)
{
    return !node->error && S_ISREG(node->attributes.mode);
}

static bool was_just_opened(const struct host_node *node)
{
    return node->opened_as && node->tree->cache->open_count - node->opened_as < RECENT_OPENS;
}

static bool follows_an_opened_file(const struct host_node *node)
{
    const struct list *children = &node->parent->directory->children;
    const struct list *link = node->sibling.previous;

    for (int i = 0; link != children && i < SIBLING_SEARCH_MAX; i++, link = link->previous) {
        const struct host_node *sibling = container_of(link, const struct host_node, sibling);
        if (is_regular(sibling))
            return was_just_opened(sibling);
    }
    return true;
}

/* Whether the guest seems to be reading all of this file's directory, in the host's order or in another. */
static bool is_part_of_a_sweep(const struct host_node *node)
{
    const struct host_directory *directory = node->parent->directory;

    if (!directory->listed_at || was_just_opened(node))
        return false;
    return follows_an_opened_file(node) ||
           (!node->opened_as && directory->opened_children * 4 >= directory->child_count);
}

/* What comes after a node, or NULL. Depth first, it ends at a directory that has not been listed. */
static struct host_node *next_node(struct host_node *node, bool is_depth_first)
{
    const struct host_directory *inside = is_depth_first && node->name[0] != '.' ? node->directory : NULL;

    if (inside && !inside->listed_at)
        return NULL;
    if (inside && !list_is_empty(&inside->children))
        return list_first(&inside->children, struct host_node, sibling);
    for (;; node = node->parent) {
        struct host_node *next = list_next(&node->parent->directory->children, node, struct host_node, sibling);
        if (next || !is_depth_first || !node->parent->is_attached || !node->parent->parent->directory->is_read)
            return next;
    }
}

/* The descriptor of a place for secrets is not kept. */
static bool is_wanted(const struct host_node *node)
{
    return is_regular(node) && node->fd < 0 && !node->is_asked && !node->attributes.screening && !was_just_opened(node);
}

static void send_batch(struct host_node *from, bool is_missing)
{
    size_t most = from->tree->cache->open_ahead, count = 0;
    bool is_depth_first = from->parent->directory->is_read && host_tree_is_swept(from->tree);
    struct host_node *batch[FILE_BATCH_MAX], *node = from;

    if (is_missing)
        batch[count++] = from;
    for (int i = 0; count < most && i < BATCH_SEARCH_MAX && (node = next_node(node, is_depth_first)); i++) {
        if (is_wanted(node))
            batch[count++] = node;
    }
    if (count == is_missing)
        return;
    batch[is_missing]->leads_batch = true;
    host_errand_send(ERRAND_OPEN, batch, count);
}

void host_open_ahead(struct host_node *node)
{
    struct host_cache *cache = node->tree->cache;
    bool is_missing = node->fd < 0 && !node->is_asked;

    if (node->is_attached && (is_missing ? !node->attributes.screening : node->leads_batch)) {
        bool goes_on = !is_missing || is_part_of_a_sweep(node);

        cache->open_ahead = goes_on ? MIN(2 * cache->open_ahead + 1, FILE_BATCH_MAX) : 0;
        if (cache->open_ahead > 1 && host_errands_pay(node->tree) &&
            host_errands_collect(cache, ERRAND_OPEN) < ERRANDS_OUT_MAX)
            send_batch(node, is_missing);
    }
    node->leads_batch = false;
    if (node->is_asked)
        host_errands_await(node, ERRAND_OPEN);
}
