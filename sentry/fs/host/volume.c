/* A volume's inodes: how names lead to them, and their attributes. */
#include "sentry/fs/host/volume.h"

#include <linux/magic.h>
#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/host/volume_node.h"
#include "sentry/vfs/vfs.h"

void volume_follow_host(struct volume_node *node)
{
    struct hash_table *nodes = &volume_of(&node->inode)->nodes;
    uint64_t hash = hash_integer(node->host->attributes.inode);

    if (node->host_revision == node->host->revision)
        return;
    node->host_revision = node->host->revision;
    host_node_present(node->host, &node->inode.attributes);
    if (node->in_volume.hash != hash) {
        hash_remove(nodes, &node->in_volume);
        hash_insert(nodes, &node->in_volume, hash);
    }
}

static void set_host(struct volume_node *node, struct host_node *host)
{
    if (node->host && node->host->inode == &node->inode)
        node->host->inode = NULL;
    if (host)
        host_node_get(host)->inode = &node->inode;
    host_node_put(node->host);
    node->host = host;
    node->host_revision = 0;
}

/* The host reuses the numbers of files that have gone, so a match counts only if the file is known to live on. */
static struct volume_node *find_by_number(const struct volume *volume, const struct host_node *host)
{
    const struct file_attributes *wanted = &host->attributes;

    if (S_ISDIR(wanted->mode) || wanted->screening == FILE_MASKED)
        return NULL;
    hash_for_each_match(node, &volume->nodes, hash_integer(wanted->inode), struct volume_node, in_volume) {
        const struct file_attributes *known = &node->host->attributes;
        bool lives_on = wanted->links > 1 || !list_is_empty(&node->files) || node->inode.special;
        if (lives_on && !node->host->is_copy && known->inode == wanted->inode && known->device == wanted->device &&
            !((known->mode ^ wanted->mode) & S_IFMT))
            return node;
    }
    return NULL;
}

static bool has_other_names(const struct host_node *host)
{
    return host->attributes.links > 1 && !S_ISDIR(host->attributes.mode);
}

struct inode *volume_inode_for(struct volume *volume, struct host_node *host)
{
    struct volume_node *node = host->inode ? volume_node_of(host->inode) : find_by_number(volume, host);

    if (node) {
        inode_get(&node->inode);
    } else {
        if (!(node = NEW(struct volume_node)))
            return NULL;
        inode_init(&node->inode, &volume_inode_ops, &volume->superblock, host->attributes.mode, 0, 0);
        node->created_fd = node->lock_fd = -1;
        hash_insert(&volume->nodes, &node->in_volume, hash_integer(host->attributes.inode));
    }
    if (node->host != host) {
        /* What was cached under this name missed the changes made through the other. */
        host->is_outdated |= node->host || (has_other_names(host) && host->checked_at < host->tree->changed_at);
        set_host(node, host);
    }
    volume_follow_host(node);
    return &node->inode;
}

int volume_lookup(struct task *task, struct inode *inode, const char *name, struct inode **result)
{
    struct host_node *directory = volume_node_of(inode)->host;
    struct host_node *host;
    int status = placeholder_lookup(volume_of(inode), directory, name, result);

    if (status != -ENOENT || (status = host_lookup(task, directory, name, &host)) < 0)
        return status;
    *result = volume_inode_for(volume_of(inode), host);
    return *result ? 0 : -ENOMEM;
}

static bool volume_still_valid(struct task *task, struct inode *inode, const char *name, struct inode *child)
{
    if (!child || child->ops != &volume_inode_ops)
        return child != NULL;
    const struct host_node *host = volume_node_of(child)->host;
    return host->parent == volume_node_of(inode)->host && host_node_is_fresh(host) && !strcmp(host->name, name);
}

static int64_t volume_vouch(struct inode *inode, const char *name)
{
    const struct host_node *host = volume_node_of(inode)->host;

    if (name == VOUCH_ATTRIBUTES)
        return host->is_outdated || has_other_names(host) ? 0 : host_node_expiry(host);
    return placeholder_exists(volume_of(inode), host, name) ? 0 : host_entry_expiry(host, name[0] ? name : NULL);
}

static int volume_list(struct task *task, struct inode *inode, struct listing *listing)
{
    const struct volume *volume = volume_of(inode);
    struct host_node *directory = volume_node_of(inode)->host;
    int result = host_list(directory);

    if (result < 0)
        return result;
    list_for_each(child, &directory->directory->children, struct host_node, sibling) {
        if (result == 0 && !child->error && !placeholder_exists(volume, directory, child->name))
            result = listing_add(listing, child->name, child->attributes.inode, child->attributes.mode);
    }
    return result < 0 ? result : placeholder_list(volume, directory, listing);
}

int volume_refresh(struct task *task, struct inode *inode)
{
    struct volume_node *node = volume_node_of(inode);
    int fd = volume_open_fd(node);
    /* Host processes may be writing the same file, so an open one is always asked afresh. */
    int result = fd >= 0 ? host_node_refresh_from(node->host, fd) : host_node_refresh(node->host);

    volume_follow_host(node);
    return result;
}

static int volume_permit(struct task *task, struct inode *inode, int access)
{
    struct volume_node *node = volume_node_of(inode);
    bool mode_holds = host_node_is_fresh(node->host) && !(node->host->is_outdated && has_other_names(node->host));
    int result = mode_holds ? 0 : volume_refresh(task, inode);

    volume_follow_host(node);
    return result < 0 ? result : inode_permit_by_mode(task, inode, access);
}

static long volume_read_link(struct task *task, struct inode *inode, char *buffer, size_t size)
{
    return host_copy_link(volume_node_of(inode)->host->link_text, buffer, size);
}

static struct file_change encode_change(const struct volume_node *node, const struct attribute_change *change)
{
    const struct attributes *current = &node->inode.attributes;
    bool is_now = change->mask & CHANGE_TIMES_TO_NOW;
    struct file_change encoded = {
        .atime = is_now ? FILE_TIME_NOW : MAX(timespec_to_ns(change->atime), FILE_TIME_NOW + 1),
        .mtime = is_now ? FILE_TIME_NOW : MAX(timespec_to_ns(change->mtime), FILE_TIME_NOW + 1),
        .mode = change->mode,
        .uid = (change->mask & CHANGE_UID) && change->uid != current->uid ? change->uid : UINT32_MAX,
        .gid = (change->mask & CHANGE_GID) && change->gid != current->gid ? change->gid : UINT32_MAX,
    };

    host_ids_to_host(node->host->tree, &encoded.uid, &encoded.gid);
    encoded.what = (change->mask & CHANGE_MODE ? FILE_CHANGE_MODE : 0) |
                   (change->mask & (CHANGE_UID | CHANGE_GID) ? FILE_CHANGE_OWNER : 0) |
                   (change->mask & CHANGE_ATIME ? FILE_CHANGE_ATIME : 0) |
                   (change->mask & CHANGE_MTIME ? FILE_CHANGE_MTIME : 0);
    return encoded;
}

/* What the guest already holds stays usable beneath a directory that can no longer be searched. */
static void keep_contents_reachable(struct volume_node *directory)
{
    list_for_each(node, &volume_of(&directory->inode)->open_nodes, struct volume_node, in_open_nodes)
        host_node_pin(node->host);
    if (!directory->host->directory)
        return;
    list_for_each(child, &directory->host->directory->children, struct host_node, sibling) {
        if (child->inode && inode_is_directory(child->inode))
            host_node_bind(child);
    }
}

static int volume_change(struct task *task, struct inode *inode, const struct attribute_change *change)
{
    struct volume_node *node = volume_node_of(inode);
    const struct file_change encoded = encode_change(node, change);
    int result = host_node_check_alterable(task, node->host);

    if (result == 0 && (change->mask & CHANGE_SIZE))
        result = volume_truncate(task, node, change->file, change->size);
    if (result < 0 || !encoded.what)
        return result;
    if (inode_is_directory(inode) && (change->mask & CHANGE_MODE) && !(change->mode & S_IXUSR))
        keep_contents_reachable(node);
    AUTO_REPLY struct gofer_reply reply = { 0 };
    struct wire_writer *request = host_request(node->host, NULL, FILE_CHANGE, &result);
    if (!request)
        return result;
    write_fixed(request, &encoded, sizeof encoded);
    if ((result = host_call(node->host, &reply)) < 0)
        return result;
    host_node_read_attributes(node->host, &reply.fields);
    host_expect_echo(node->host);
    volume_follow_host(node);
    return 0;
}

static long volume_get_xattr(struct task *task, struct inode *inode, const char *name, void *value, size_t size)
{
    return host_node_get_xattr(volume_node_of(inode)->host, name, value, size);
}

static long volume_list_xattrs(struct task *task, struct inode *inode, char *names, size_t size)
{
    return host_node_list_xattrs(volume_node_of(inode)->host, names, size);
}

static int finish_xattr_change(struct host_node *host)
{
    int result = host_call(host, NULL);

    if (result == 0) {
        host->is_outdated = true;
        host_expect_echo(host);
    }
    return result;
}

static int volume_set_xattr(struct task *task, struct inode *inode, const char *name, const void *value, size_t size,
                            int flags)
{
    struct host_node *host = volume_node_of(inode)->host;
    int result;
    struct wire_writer *request = host_request(host, NULL, FILE_SET_XATTR, &result);

    if (!request)
        return result;
    write_string(request, name);
    write_bytes(request, value, size);
    write_u32(request, (uint32_t)flags);
    return finish_xattr_change(host);
}

static int volume_remove_xattr(struct task *task, struct inode *inode, const char *name)
{
    struct host_node *host = volume_node_of(inode)->host;
    int result;
    struct wire_writer *request = host_request(host, NULL, FILE_REMOVE_XATTR, &result);

    if (!request)
        return result;
    write_string(request, name);
    return finish_xattr_change(host);
}

static int volume_sync_directory(struct task *task, struct inode *inode)
{
    struct host_node *host = volume_node_of(inode)->host;
    int result;

    if (inode->removed)
        return 0;
    return host_slot_request(host, FILE_FLUSH, &result) ? host_call(host, NULL) : result;
}

static void volume_set_watched(struct inode *inode, bool watched)
{
    if (watched)
        host_watch_node(volume_node_of(inode)->host);
}

static void volume_destroy_node(struct inode *inode)
{
    struct volume_node *node = volume_node_of(inode);

    if (!inode->attributes.nlink)
        disk_refund(&node->host->tree->cache->disk, &node->charged, node->charged);
    if (!node->host->is_attached)
        host_node_release_slot(node->host);
    close_variable(&node->created_fd);
    hash_remove(&volume_of(inode)->nodes, &node->in_volume);
    set_host(node, NULL);
}

const struct inode_ops volume_inode_ops = {
    .lookup = volume_lookup,
    .still_valid = volume_still_valid,
    .vouch = volume_vouch,
    .list = volume_list,
    .create = volume_create,
    .link = volume_link,
    .remove = volume_remove,
    .rename = volume_rename,
    .open = volume_open,
    .read_link = volume_read_link,
    .refresh = volume_refresh,
    .change = volume_change,
    .permit = volume_permit,
    .get_xattr = volume_get_xattr,
    .list_xattrs = volume_list_xattrs,
    .set_xattr = volume_set_xattr,
    .remove_xattr = volume_remove_xattr,
    .sync_directory = volume_sync_directory,
    .set_watched = volume_set_watched,
    .destroy = volume_destroy_node,
};

static int volume_usage(struct task *task, struct inode *inode, struct filesystem_usage *result)
{
    return host_tree_usage(&volume_of(inode)->tree, result);
}

static void volume_destroy(struct superblock *superblock)
{
    struct volume *volume = container_of(superblock, struct volume, superblock);

    placeholders_destroy(volume);
    host_tree_destroy(&volume->tree);
    hash_destroy(&volume->nodes);
}

static const struct superblock_ops volume_superblock_ops = { .usage = volume_usage, .destroy = volume_destroy };

bool volume_owns(const struct inode *inode)
{
    return inode->superblock->ops == &volume_superblock_ops;
}

int volume_new(struct host_cache *cache, uint32_t mount_index, struct inode **root)
{
    struct volume *volume = NEW(struct volume);

    if (!volume)
        return -ENOMEM;
    superblock_init(&volume->superblock, &volume_superblock_ops, cache->kernel, "hostfs", HOSTFS_SUPER_MAGIC);
    volume->superblock.is_on_disk = volume->superblock.is_shared_with_host = true;
    int result = host_tree_init(&volume->tree, cache, mount_index, &volume->superblock);
    *root = result < 0 ? NULL : volume_inode_for(volume, volume->tree.root);
    superblock_put(&volume->superblock);
    return *root ? 0 : -ENOMEM;
}
