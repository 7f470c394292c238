/* Rebuilds the changes of earlier runs. The launcher has checked the journal, and left no record that undoes another.
 */
#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/fs/overlay/node.h"

struct loader {
    struct overlay *overlay;
    struct overlay_node *root;
    struct hash_table nodes; /* a reference on each */
};

static struct overlay_node *find_node(const struct loader *loader, uint64_t id)
{
    if (id == JOURNAL_ROOT_ID)
        return loader->root;
    hash_for_each_match(node, &loader->nodes, hash_integer(id), struct overlay_node, by_id) {
        if (node->id == id)
            return node;
    }
    return NULL;
}

static void set_attributes(struct overlay_node *node, const struct journal_node *recorded)
{
    struct attributes *attributes = &node->inode.attributes;

    node->follows_host = recorded->flags & JOURNAL_NODE_IMPLIED;
    node->has_host_xattrs &= node->follows_host;
    attributes->mode = recorded->mode;
    attributes->uid = recorded->uid;
    attributes->gid = recorded->gid;
    host_ids_to_guest(&overlay_of(node)->tree, &attributes->uid, &attributes->gid);
    attributes->size = (int64_t)recorded->size;
    attributes->blocks = S_ISLNK(recorded->mode) ? 0 : ALIGN_UP(recorded->size, PAGE_BYTES) / S_BLKSIZE;
    attributes->atime = ns_to_timespec(recorded->atime);
    attributes->mtime = ns_to_timespec(recorded->mtime);
    attributes->ctime = ns_to_timespec(recorded->ctime);
    attributes->btime = (struct timespec){ 0 };
}

static int load_node(struct loader *loader, const struct journal_record *record)
{
    const struct new_node model = { .mode = record->node.mode,
                                    .rdev = record->node.special_device,
                                    .target = record->text };
    struct overlay_node *node = find_node(loader, record->node.id);

    if (node && (node != loader->root || !S_ISDIR(model.mode)))
        return -EBADMSG;
    if (!node) {
        if (!(node = overlay_node_new(loader->overlay, &model, record->node.id)))
            return -ENOMEM;
        hash_insert(&loader->nodes, &node->by_id, hash_integer(node->id));
        node->is_recorded = true;
        node->merges_by_name = S_ISDIR(model.mode);
    }
    if (node->content)
        node->content->place = CONTENT_IN_STORE;
    set_attributes(node, &record->node);
    return 0;
}

static int load_link(const struct loader *loader, const struct journal_record *record)
{
    struct overlay_node *directory = find_node(loader, record->directory);
    struct overlay_node *node = find_node(loader, record->node.id);

    if (!directory || !node || !inode_is_directory(&directory->inode))
        return -EBADMSG;
    struct overlay_entry *entry = overlay_reserve_entry(directory, record->text);
    if (!entry || entry->node)
        return entry ? -EBADMSG : -ENOMEM;
    overlay_fill_entry(entry, node);
    entry->hides_host |= node->follows_host;
    bool is_directory = inode_is_directory(&node->inode);
    node->inode.attributes.nlink += is_directory ? 2 : 1;
    directory->added_subdirectories += is_directory && !node->follows_host;
    return 0;
}

static int load_base(const struct loader *loader, const struct journal_record *record)
{
    struct overlay_node *directory = loader->root;
    const char *rest = record->text;
    char name[NAME_MAX + 1];

    for (const char *slash; (slash = strchr(rest, '/')); rest = slash + 1) {
        memcpy(name, rest, (size_t)(slash - rest));
        name[slash - rest] = '\0';
        const struct overlay_entry *entry = overlay_find_entry(directory, name);
        /* A directory above it has gone too, which hides it already. */
        if (!entry || !entry->node || !inode_is_directory(&entry->node->inode))
            return 0;
        directory = entry->node;
    }
    struct overlay_entry *entry = overlay_reserve_entry(directory, rest);
    if (!entry)
        return -ENOMEM;
    entry->hides_host = true;
    directory->added_subdirectories -= S_ISDIR(record->base.mode);
    return 0;
}

static int load_record(void *context, const struct journal_record *record)
{
    struct overlay_node *node;

    switch (record->type) {
    case JOURNAL_NODE:
        return load_node(context, record);
    case JOURNAL_LINK:
        return load_link(context, record);
    case JOURNAL_BASE:
        return load_base(context, record);
    case JOURNAL_SET_XATTR:
        node = find_node(context, record->node.id);
        return node ? xattr_set_store(&node->xattrs, record->text, record->value, record->value_size, 0) : -EBADMSG;
    default:
        return -EBADMSG;
    }
}

static long replay(struct overlay *overlay, struct overlay_node *root, int fd)
{
    struct loader loader = { .overlay = overlay, .root = root };
    AUTO_FREE void *bytes = NULL;
    long result = journal_read_all(fd, &bytes);

    if (result > 0)
        result = journal_replay(bytes, (size_t)result, load_record, &loader);
    hash_for_each(node, &loader.nodes, struct overlay_node, by_id)
        inode_put(&node->inode);
    hash_destroy(&loader.nodes);
    return result;
}

int overlay_load(struct overlay *overlay, struct overlay_node *root)
{
    struct gofer_client *gofer = &overlay->tree.cache->gofer;
    AUTO_REPLY struct gofer_reply reply = { 0 };

    if (!inode_is_directory(&root->inode))
        return -ENOTDIR;
    write_u32(gofer_request(gofer, FILE_JOURNAL), overlay->tree.mount_index);
    int result = gofer_call(gofer, &reply);
    if (result < 0 || !reply.fds.count)
        return result;

    uint32_t flags = read_u32(&reply.fields);
    AUTO_CLOSE int fd = gofer_reply_take_fd(&reply, 0);
    long length = replay(overlay, root, fd);
    if (length < 0 || !(flags & FILE_JOURNAL_APPEND))
        return (int)MIN(length, 0);
    overlay->journal.keeps_data = flags & FILE_JOURNAL_KEEP_DATA;
    return record_start(overlay, take_fd(&fd), length);
}
