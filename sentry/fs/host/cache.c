/* The life of cached nodes. A child keeps its parent, so only leaves are ever unused, and no release recurses. */
#include "sentry/fs/host/cache.h"

#include <string.h>

#include "base/memory.h"
#include "sentry/core/kernel.h"

#define UNUSED_NODES_MAX 32768

static uint64_t hash_name(const struct host_node *directory, const char *name)
{
    return hash_bytes(name, strlen(name), directory->tree->cache->kernel->hash_seed ^ (uintptr_t)directory);
}

static struct host_node *new_node(struct host_tree *tree, const char *name)
{
    struct host_node *node = NEW_WITH_TEXT(struct host_node, first_name, name);

    if (!node)
        return NULL;
    node->tree = tree;
    node->name = node->first_name;
    node->references = 1;
    node->slot = NO_SLOT;
    node->fd = -1;
    return node;
}

struct host_node *host_node_new_unnamed(struct host_tree *tree)
{
    return new_node(tree, "");
}

static void free_name(struct host_node *node)
{
    if (node->name != node->first_name)
        mem_free(node->name);
}

/* Hands back the reference that it had on its parent. */
static struct host_node *destroy(struct host_node *node)
{
    struct host_node *parent = node->parent;

    if (node->directory)
        host_unwatch_directory(node->directory);
    host_node_release_slot(node);
    host_node_drop_descriptor(node);
    free_name(node);
    mem_free(node->directory);
    mem_free(node->link_text);
    mem_free(node);
    return parent;
}

struct host_node *host_node_get(struct host_node *node)
{
    if (node->references++ == 0) {
        list_remove(&node->unused);
        node->tree->cache->unused_count--;
    }
    return node;
}

void host_node_put(struct host_node *node)
{
    while (node && --node->references == 0) {
        if (node->is_attached) {
            list_append(&node->tree->cache->unused_nodes, &node->unused);
            node->tree->cache->unused_count++;
            return;
        }
        node = destroy(node);
    }
}

static void attach(struct host_node *node, struct host_node *directory)
{
    node->parent = host_node_get(directory);
    node->is_attached = true;
    hash_insert(&node->tree->cache->nodes, &node->in_cache, hash_name(directory, node->name));
    list_append(&directory->directory->children, &node->sibling);
    directory->directory->child_count++;
}

static void leave_directory(struct host_node *node)
{
    if (!node->is_attached)
        return;
    node->is_attached = false;
    hash_remove(&node->tree->cache->nodes, &node->in_cache);
    list_remove(&node->sibling);
    if (node->directory)
        list_remove(&node->directory->in_parent);
    node->parent->directory->child_count--;
}

static void evict(struct host_node *unused)
{
    if (!unused->error)
        unused->parent->directory->listed_at = unused->parent->directory->began_at = 0;
    leave_directory(host_node_get(unused));
    host_node_put(unused);
}

void host_node_detach(struct host_node *node)
{
    if (node->is_attached && !node->error && node->parent->inode)
        inode_note_entry_change(node->parent->inode, node->name);

    leave_directory(host_node_get(node));
    /* No look-up leads to these any more, and they would keep it. */
    if (node->directory) {
        list_for_each_safe(child, &node->directory->children, struct host_node, sibling) {
            if (child->references == 0)
                evict(child);
        }
    }
    host_node_put(node);
}

void host_node_move(struct host_node *node, struct host_node *directory, char *name)
{
    struct host_node *old_parent = node->parent;

    leave_directory(node);
    struct host_node *replaced = host_node_find(directory, name);
    if (replaced)
        host_node_detach(replaced);
    free_name(node);
    node->name = name;
    attach(node, directory);
    host_node_put(old_parent);
}

void host_cache_trim(struct host_cache *cache)
{
    while (cache->unused_count > UNUSED_NODES_MAX)
        evict(list_first(&cache->unused_nodes, struct host_node, unused));
}

struct host_directory *host_node_directory(struct host_node *node)
{
    if (!node->directory && (node->directory = NEW(struct host_directory)))
        node->directory->node = node;
    return node->directory;
}

struct host_node *host_node_find(const struct host_node *directory, const char *name)
{
    hash_for_each_match(node, &directory->tree->cache->nodes, hash_name(directory, name), struct host_node, in_cache) {
        if (node->parent == directory && !strcmp(node->name, name))
            return node;
    }
    return NULL;
}

void host_node_revise(struct host_node *node, const struct file_attributes *attributes)
{
    if (node->inode && memcmp(&node->attributes, attributes, sizeof *attributes) != 0)
        inode_note_change(node->inode);
    node->attributes = *attributes;
    node->is_outdated = false;
    node->revision++;
}

void host_node_set_attributes(struct host_node *node, const struct file_attributes *attributes)
{
    struct file_attributes translated = *attributes;

    if (attributes->is_remote) {
        node->is_remote = true;
        if (node->parent)
            node->parent->is_remote = true;
    }
    translated.is_remote = false;
    host_ids_to_guest(node->tree, &translated.uid, &translated.gid);
    host_node_revise(node, &translated);
}

static bool is_same_object(const struct host_node *node, const struct file_attributes *attributes,
                           const char *link_text)
{
    if (!attributes || node->error)
        return !attributes && node->error;
    /* Those who have a copy open keep it, and the next open gets the new version. */
    if (node->opens && node->attributes.screening && (node->is_copy || attributes->screening == FILE_MASKED) &&
        !is_same_host_version(&node->attributes, attributes))
        return false;
    return node->attributes.inode == attributes->inode && node->attributes.device == attributes->device &&
           !((node->attributes.mode ^ attributes->mode) & S_IFMT) &&
           (!node->link_text || !strcmp(node->link_text, link_text));
}

static struct host_node *add_node(struct host_node *directory, const char *name, const char *link_text)
{
    struct host_node *node = host_node_directory(directory) ? new_node(directory->tree, name) : NULL;

    if (!node)
        return NULL;
    bool is_whole = !link_text || (node->link_text = mem_strdup(link_text));
    if (is_whole)
        attach(node, directory);
    host_node_put(node);
    return is_whole ? node : NULL;
}

struct host_node *host_node_record(struct host_node *directory, const char *name,
                                   const struct file_attributes *attributes, const char *link_text, int error,
                                   int64_t checked_at)
{
    struct host_node *known = host_node_find(directory, name);
    struct host_node *node = known;

    if (!known || !is_same_object(known, attributes, link_text)) {
        if (attributes && directory->inode)
            inode_note_entry_change(directory->inode, name);
        /* `name` may be the old node's, so that one goes last. */

        node = add_node(directory, name, link_text);
        if (known)
            host_node_detach(known);
    }
    if (!node) {
        if (directory->directory)
            directory->directory->listed_at = directory->directory->began_at = 0;
        return NULL;
    }
    node->error = error;
    node->checked_at = checked_at;
    if (attributes)
        host_node_set_attributes(node, attributes);
    return node;
}

int host_tree_init(struct host_tree *tree, struct host_cache *cache, uint32_t mount_index,
                   struct superblock *superblock)
{
    *tree = (struct host_tree){
        .cache = cache,
        .mount = &cache->kernel->policy->mounts[mount_index],
        .mount_index = mount_index,
        .superblock = superblock,
    };
    if (!(tree->root = new_node(tree, "")))
        return -ENOMEM;
    tree->root->attributes.mode = tree->mount->is_file ? S_IFREG : S_IFDIR;
    return 0;
}

void host_tree_destroy(struct host_tree *tree)
{
    struct host_cache *cache = tree->cache;
    struct list others = { 0 };

    host_errands_cancel(tree);
    host_late_cancel(tree);
    /* A parent joins the list as its last child goes, so one pass takes the whole tree. */
    for (struct host_node *node; (node = list_first(&cache->unused_nodes, struct host_node, unused));) {
        if (node->tree == tree) {
            host_node_detach(node);
        } else {
            list_move_to_end(&others, &node->unused);
        }
    }
    list_splice(&cache->unused_nodes, &others);
    host_node_put(tree->root);
    mem_free(tree->devices);
}

int host_cache_init(struct host_cache *cache, struct kernel *kernel, int gofer_socket)
{
    cache->kernel = kernel;
    cache->event_round = 1;
    int result = gofer_client_init(&cache->gofer, gofer_socket, &kernel->gofer_request_count);
    return result < 0 ? result : disk_init(&cache->disk, kernel, &cache->gofer);
}

void host_cache_destroy(struct host_cache *cache)
{
    host_errands_destroy(cache);
    hash_destroy(&cache->nodes);
    hash_destroy(&cache->watches);
    disk_destroy(&cache->disk);
    gofer_client_destroy(&cache->gofer);
}
