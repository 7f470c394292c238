/* The overlay's nodes: how they are made and freed, and their attributes. */
#include "sentry/fs/overlay/overlay.h"

#include <linux/magic.h>
#include <string.h>

#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/overlay/node.h"
#include "sentry/vfs/atlas.h"
#include "sentry/vfs/vfs.h"

/* Above any host's inode numbers, and below the 2^53 that JavaScript can count to. */
#define FIRST_OWN_INODE (UINT64_C(1) << 48)

static const struct inode_ops overlay_inode_ops;

void overlay_renumber(struct overlay_node *node)
{
    struct overlay_node *directory = first_name(node) ? first_name(node)->directory : node->parent;

    /* A listing has the number too. */
    if (directory)
        inode_note_entry_change(&directory->inode, VOUCH_LISTING);
    inode_note_change(&node->inode);
    node->has_shared_number = false;
    node->inode.attributes.dev = node->inode.superblock->dev;
    node->inode.attributes.ino = FIRST_OWN_INODE + (node->sealed_id ?: node->id);
}

static struct overlay_node *allocate_node(struct overlay *overlay, const struct new_node *model)
{
    struct overlay_node *node = NEW(struct overlay_node);

    if (!node)
        return NULL;
    inode_init(&node->inode, &overlay_inode_ops, &overlay->superblock, model->mode, model->uid, model->gid);
    node->id = overlay->holder ? ++overlay->holder->last_id : ++overlay->last_id;
    overlay_renumber(node);
    return node;
}

/* Gives a node the parts that its type needs, or frees it. */
static struct overlay_node *complete_node(struct overlay_node *node, const char *link_text, enum content_place place)
{
    bool is_whole = true;

    if (inode_is_link(&node->inode))
        is_whole = (node->link_text = mem_strdup(link_text)) != NULL;
    if (inode_is_regular(&node->inode))
        is_whole = (node->content = content_new(node->inode.superblock->kernel, place)) != NULL;
    if (is_whole)
        return node;
    inode_put(&node->inode);
    return NULL;
}

struct overlay_node *overlay_node_new(struct overlay *overlay, const struct new_node *model)
{
    struct overlay_node *node = allocate_node(overlay, model);

    if (!node)
        return NULL;
    struct attributes *attributes = &node->inode.attributes;
    node->is_raised = true;
    attributes->rdev = model->rdev;
    attributes->nlink = 0;
    if (S_ISLNK(model->mode))
        attributes->size = (int64_t)strlen(model->target);
    if (S_ISDIR(model->mode)) {
        attributes->size = PAGE_BYTES;
        attributes->blocks = PAGE_BYTES / S_BLKSIZE;
    }
    return complete_node(node, model->target, CONTENT_IN_MEMORY);
}

static void count_directory_links(struct overlay_node *node)
{
    int64_t links = node->host ? node->host->attributes.links : 2;

    /* Some filesystems count no subdirectories, and say so with a 1. */
    if (node->inode.attributes.nlink)
        node->inode.attributes.nlink = links < 2 ? 1 : (uint32_t)MAX(links + node->added_subdirectories, 2);
}

/* A build must notice the host's edit to a file whose content is still the host's. */
static void follow_content(struct overlay_node *node)
{
    struct attributes *attributes = &node->inode.attributes;
    const struct file_attributes *host = &node->host->attributes;

    attributes->size = (int64_t)host->size;
    attributes->blocks = host->blocks;
    if (host->ctime > timespec_to_ns(attributes->ctime)) {
        attributes->mtime = ns_to_timespec(host->mtime);
        attributes->ctime = ns_to_timespec(host->ctime);
    }
}

static void follow_host(struct overlay_node *node)
{
    struct attributes *attributes = &node->inode.attributes;
    const struct attributes own = *attributes;

    if (node->host_revision == node->host->revision)
        return;
    node->host_revision = node->host->revision;
    if (!node->follows_host) {
        if (node->content && node->content->place == CONTENT_ON_HOST)
            follow_content(node);
        return;
    }
    host_node_present(node->host, attributes);
    if (!node->is_raised)
        return;
    if (!own.nlink)
        attributes->nlink = 0;
    if (inode_is_directory(&node->inode) && timespec_is_later(own.mtime, attributes->mtime)) {
        attributes->mtime = own.mtime;
        attributes->ctime = own.ctime;
    }
}

void overlay_set_host(struct overlay_node *node, struct host_node *host)
{
    if (node->host == host)
        return;
    inode_note_change(&node->inode);
    atlas_forget_entries(&node->inode);
    if (node->host && node->host->inode == &node->inode)
        node->host->inode = NULL;
    if (host)
        host_node_get(host);
    host_node_put(node->host);
    node->host = host;
    node->host_revision = 0;
    if (!host) {
        node->has_host_xattrs = false;
        return;
    }
    if (node->follows_host || !node->content)
        host->inode = &node->inode;
    node->has_host_xattrs = node->follows_host;
    follow_host(node);
}

struct overlay_node *overlay_node_from_host(struct overlay_node *parent, struct host_node *host)
{
    struct overlay_node *node = allocate_node(overlay_of(parent), &(struct new_node){ .mode = host->attributes.mode });

    if (!node)
        return NULL;
    node->parent = node_of(inode_get(&parent->inode));
    node->follows_host = true;
    overlay_set_host(node, host);
    return complete_node(node, host->link_text, CONTENT_ON_HOST);
}

static int refresh_from_host(struct overlay_node *node)
{
    int result = sealed_follow_source(node);

    if (result == -ENOENT || result == 0)
        result = node->host ? host_node_refresh(node->host) : 0;
    if (node->host && result == 0)
        follow_host(node);
    return result;
}

int overlay_refresh(struct task *task, struct inode *inode)
{
    struct overlay_node *node = node_of(inode);
    int result = refresh_from_host(node);

    if (inode_is_directory(inode))
        count_directory_links(node);
    else if (node->content)
        overlay_count_blocks(node);
    return result;
}

static int overlay_permit(struct task *task, struct inode *inode, int access)
{
    int result = node_of(inode)->follows_host ? refresh_from_host(node_of(inode)) : 0;
    return result < 0 ? result : inode_permit_by_mode(task, inode, access);
}

static long overlay_read_link(struct task *task, struct inode *inode, char *buffer, size_t size)
{
    return host_copy_link(node_of(inode)->link_text, buffer, size);
}

/* Ends a change to a node's own attributes. */
static int commit_change(struct overlay_node *node, int result)
{
    record_attributes(node);
    record_commit(overlay_of(node));
    return result;
}

static int overlay_change(struct task *task, struct inode *inode, const struct attribute_change *change)
{
    struct overlay_node *node = node_of(inode);
    bool resizes = (change->mask & CHANGE_SIZE) && node->content;
    struct reserve *reserve = &disk_of(node)->reserve;

    reserve_set_freeing(reserve, resizes && change->size < inode->attributes.size);
    int result = overlay_take_over(task, node);
    if (result == 0) {
        result = resizes ? overlay_truncate(task, node, change->size) : 0;
        result = commit_change(node, result ?: inode_change_in_memory(task, inode, change));
    }
    reserve_set_freeing(reserve, false);
    return result;
}

static long overlay_get_xattr(struct task *task, struct inode *inode, const char *name, void *value, size_t size)
{
    struct overlay_node *node = node_of(inode);

    if (node->has_host_xattrs)
        return host_node_get_xattr(node->host, name, value, size);
    return xattr_set_get(&node->xattrs, name, value, size);
}

static long overlay_list_xattrs(struct task *task, struct inode *inode, char *names, size_t size)
{
    struct overlay_node *node = node_of(inode);

    if (node->has_host_xattrs)
        return host_node_list_xattrs(node->host, names, size);
    return xattr_set_list(&node->xattrs, names, size);
}

static int overlay_set_xattr(struct task *task, struct inode *inode, const char *name, const void *value, size_t size,
                             int flags)
{
    struct overlay_node *node = node_of(inode);
    int result = overlay_take_over(task, node);

    if (result < 0)
        return result;
    if ((result = xattr_set_store(&node->xattrs, name, value, size, flags)) == 0) {
        inode->attributes.ctime = inode_now();
        record_xattr(node, name, size ? value : "", size);
    }
    return commit_change(node, result);
}

static int overlay_remove_xattr(struct task *task, struct inode *inode, const char *name)
{
    struct overlay_node *node = node_of(inode);
    long result = overlay_get_xattr(task, inode, name, NULL, 0);

    if (result < 0 || (result = overlay_take_over(task, node)) < 0)
        return (int)result;
    if ((result = xattr_set_remove(&node->xattrs, name)) == 0) {
        inode->attributes.ctime = inode_now();
        record_xattr(node, name, NULL, 0);
    }
    return commit_change(node, (int)result);
}

static int overlay_sync_directory(struct task *task, struct inode *directory)
{
    return record_sync(overlay_of(node_of(directory)));
}

static void overlay_set_watched(struct inode *inode, bool watched)
{
    if (watched && node_of(inode)->host)
        host_watch_node(node_of(inode)->host);
}

static void overlay_destroy_node(struct inode *inode)
{
    struct overlay_node *node = node_of(inode);
    struct overlay_node *parent = node->parent;

    overlay_free_entries(node);
    if (node->content)
        content_destroy(node);
    overlay_set_host(node, NULL);
    xattr_set_clear(&node->xattrs);
    mem_free(node->link_text);
    mem_free(node->source);
    list_remove(&node->in_layer);
    if (overlay_of(node)->root == node)
        overlay_of(node)->root = NULL;
    if (parent)
        inode_put(&parent->inode);
}

static const struct inode_ops overlay_inode_ops = {
    .lookup = overlay_lookup,
    .still_valid = overlay_still_valid,
    .vouch = overlay_vouch,
    .list = overlay_list,
    .create = overlay_create,
    .link = overlay_link,
    .remove = overlay_remove,
    .rename = overlay_rename,
    .open = overlay_open,
    .read_link = overlay_read_link,
    .refresh = overlay_refresh,
    .change = overlay_change,
    .permit = overlay_permit,
    .get_xattr = overlay_get_xattr,
    .list_xattrs = overlay_list_xattrs,
    .set_xattr = overlay_set_xattr,
    .remove_xattr = overlay_remove_xattr,
    .sync_directory = overlay_sync_directory,
    .set_watched = overlay_set_watched,
    .destroy = overlay_destroy_node,
};

static int overlay_usage(struct task *task, struct inode *inode, struct filesystem_usage *result)
{
    return host_tree_usage(&overlay_of(node_of(inode))->tree, result);
}

static int overlay_sync(struct task *task, struct superblock *superblock)
{
    return record_sync(container_of(superblock, struct overlay, superblock));
}

static void overlay_destroy(struct superblock *superblock)
{
    struct overlay *overlay = container_of(superblock, struct overlay, superblock);

    list_remove(&overlay->in_holder);
    host_tree_destroy(&overlay->tree);
    hash_destroy(&overlay->entries);
}

static const struct superblock_ops overlay_superblock_ops = {
    .usage = overlay_usage,
    .sync = overlay_sync,
    .destroy = overlay_destroy,
};

static bool is_shadowed(struct inode *directory, const char *name)
{
    const struct overlay_entry *entry = overlay_find_entry(node_of(directory), name);
    return entry && !(entry->node && entry->node->follows_host);
}

static struct overlay_node *make_root(struct overlay *overlay)
{
    const struct policy_mount *mount = overlay->tree.mount;
    struct host_node *host = mount->kind == POLICY_MOUNT_HOST ? overlay->tree.root : NULL;
    const struct new_node model = { host ? host->attributes.mode : S_IFDIR | mount->mode, mount->uid, mount->gid };
    struct overlay_node *root = allocate_node(overlay, &model);

    if (!root)
        return NULL;
    root->is_raised = root->is_invented = true;
    root->follows_host = host != NULL;
    if (host)
        root->inode.attributes.mtime = (struct timespec){ 0 };
    overlay_set_host(root, host);
    return overlay->root = complete_node(root, NULL, CONTENT_ON_HOST);
}

int overlay_new(struct host_cache *cache, uint32_t mount_index, struct inode **root)
{
    const struct policy_mount *mount = &cache->kernel->policy->mounts[mount_index];
    struct overlay *overlay = NEW(struct overlay);

    if (!overlay)
        return -ENOMEM;
    superblock_init(&overlay->superblock, &overlay_superblock_ops, cache->kernel, "overlay", OVERLAYFS_SUPER_MAGIC);
    overlay->superblock.is_on_disk = true;
    overlay->superblock.is_system = !mount->live && mount->writes != POLICY_WRITES_HELD;
    if (mount->writes == POLICY_WRITES_HELD) {
        overlay->superblock.links_with = overlay->holder = cache->kernel->holder;
        list_append(&overlay->holder->overlays, &overlay->in_holder);
    }
    int result = host_tree_init(&overlay->tree, cache, mount_index, &overlay->superblock);
    overlay->tree.is_shadowed = is_shadowed;
    struct overlay_node *node = result < 0 ? NULL : make_root(overlay);
    superblock_put(&overlay->superblock);
    if (!node)
        return -ENOMEM;

    AUTO_INODE struct inode *inode = &node->inode;
    if (overlay->holder) {
        if (!inode_is_directory(inode))
            return -ENOTDIR;
        const struct held_entry sealed = held_view_find(&overlay->holder->view, key_of_name(node, NULL));
        if (held_is_folder(&sealed) && (result = sealed_adopt(node, &sealed)) < 0)
            return result;
    }
    *root = TAKE(inode);
    return 0;
}
