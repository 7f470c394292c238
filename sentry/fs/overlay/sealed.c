/* Brings sealed entries into an overlay's tree as guests ask for them, so that a start costs the same however many. */
#include <string.h>

#include "base/memory.h"
#include "sentry/fs/overlay/node.h"
#include "sentry/vfs/notify.h"

static void adopt_attributes(struct overlay_node *node, const struct held_entry *sealed)
{
    struct attributes *attributes = &node->inode.attributes;

    attributes->mode = sealed->node.mode;
    attributes->uid = sealed->node.uid;
    attributes->gid = sealed->node.gid;
    host_ids_to_guest(&overlay_of(node)->tree, &attributes->uid, &attributes->gid);
    attributes->nlink = S_ISDIR(sealed->node.mode) ? 2 : MAX(sealed->links, 1);
    attributes->size = (int64_t)sealed->node.size;
    attributes->blocks = S_ISLNK(sealed->node.mode) ? 0 : ALIGN_UP(sealed->node.size, PAGE_BYTES) / S_BLKSIZE;
    attributes->atime = ns_to_timespec(sealed->node.atime);
    attributes->mtime = ns_to_timespec(sealed->node.mtime);
    attributes->ctime = ns_to_timespec(sealed->node.ctime);
    node->host_revision = 0;
}

static int adopt_xattrs(struct overlay_node *node, const struct held_entry *sealed)
{
    struct wire_reader reader = wire_reader_on(sealed->xattrs, sealed->xattrs_size);
    struct held_xattr xattr;
    int result = 0;

    xattr_set_clear(&node->xattrs);
    node->has_host_xattrs = node->follows_host && node->host;
    while (result == 0 && held_next_xattr(&reader, &xattr))
        result = xattr_set_store(&node->xattrs, xattr.name, xattr.value, xattr.size, 0);
    return result;
}

void sealed_forget_links(struct overlay_node *node)
{
    if (!node->is_linked)
        return;
    node->is_linked = false;
    hash_remove(&holder_of(node)->linked, &node->by_origin);
    inode_put(&node->inode);
}

int sealed_adopt(struct overlay_node *node, const struct held_entry *sealed)
{
    sealed_forget_links(node);
    node->sealed_id = sealed->node.id;
    node->stamp = sealed->stamp;
    if (sealed->links > 1) {
        node->is_linked = true;
        hash_insert(&holder_of(node)->linked, &node_of(inode_get(&node->inode))->by_origin,
                    hash_integer(node->sealed_id));
    }
    /* A file that a guest is still writing is ahead of the layer. */
    if (content_is_in_open_layer(node))
        return 0;

    node->follows_host = sealed->kind == HELD_UNCHANGED && overlay_of(node)->tree.mount->kind == POLICY_MOUNT_HOST;
    adopt_attributes(node, sealed);
    if (inode_is_directory(&node->inode)) {
        node->merges_by_name = node != overlay_of(node)->root;
        node->has_sealed_entries = true;
        node->has_every_entry = false;
        node->added_subdirectories = sealed->subfolders;
    }
    if (node->content) {
        content_point_at(node, &sealed->content);
        mem_free(TAKE(node->source));
        if (sealed->source && !(node->source = mem_strdup(sealed->source)))
            return -ENOMEM;
    }
    return adopt_xattrs(node, sealed);
}

static struct overlay_node *find_linked(const struct holder *holder, const struct held_entry *sealed)
{
    hash_for_each_match(node, &holder->linked, hash_integer(sealed->node.id), struct overlay_node, by_origin)
        if (node->sealed_id == sealed->node.id && node->stamp == sealed->stamp && !inode_is_directory(&node->inode))
            return node;
    return NULL;
}

/* A guest may be working in the host's directory of that name, which a new view has given changes. */
static struct overlay_node *find_host_directory(const struct overlay_node *directory, const char *name)
{
    const struct host_node *host = directory->host ? host_node_find(directory->host, name) : NULL;
    struct overlay_node *node = host && host->inode ? node_of(host->inode) : NULL;

    return node && !node->is_raised && inode_is_directory(&node->inode) ? node : NULL;
}

static int make_node(struct overlay_entry *entry, const struct held_entry *sealed)
{
    struct overlay_node *directory = entry->directory;
    const struct new_node model = { sealed->node.mode, .rdev = sealed->node.special_device,
                                    .target = sealed->link_text };
    struct overlay_node *node = S_ISDIR(model.mode) ? find_host_directory(directory, entry->name)
                                : sealed->links > 1 ? find_linked(holder_of(directory), sealed)
                                                    : NULL;

    if (node && node->is_linked) {
        overlay_fill_entry(entry, node);
        return 0;
    }
    bool is_new = !node;
    if (is_new && !(node = overlay_node_new(overlay_of(directory), &model)))
        return -ENOMEM;
    AUTO_INODE struct inode *inode = is_new ? &node->inode : inode_get(&node->inode);
    int result = sealed_adopt(node, sealed);
    if (result < 0) {
        sealed_forget_links(node);
        return result;
    }
    if (is_new) {
        overlay_renumber(node);
        inode->attributes.btime = (struct timespec){ 0 };
    } else {
        node->is_raised = true;
        inode_put(&TAKE(node->parent)->inode);
    }
    overlay_fill_entry(entry, node);
    return 0;
}

static int fetch(struct overlay_node *directory, const char *name, const struct held_entry *sealed,
                 struct overlay_entry **result)
{
    if (!held_is_present(sealed) && sealed->kind != HELD_DELETED)
        return 0;
    struct overlay_entry *entry = overlay_reserve_entry(directory, name);
    int status = !entry ? -ENOMEM : held_is_present(sealed) ? make_node(entry, sealed) : 0;

    if (status < 0 && entry)
        overlay_free_entry(entry);
    if (status < 0)
        return status;
    entry->hides_host = true;
    *result = entry;
    return 0;
}

static bool may_lack_entries(const struct overlay_node *directory)
{
    return directory->has_sealed_entries && !directory->has_every_entry && directory->inode.attributes.nlink;
}

static void watch_for_damage(struct holder *holder)
{
    if (held_view_is_damaged(&holder->view))
        holder_report_damage(holder, "");
}

int sealed_find_entry(struct overlay_node *directory, const char *name, struct overlay_entry **entry)
{
    if ((*entry = overlay_find_entry(directory, name)) || !may_lack_entries(directory))
        return 0;
    const struct held_entry sealed = held_view_find(&holder_of(directory)->view, key_of_name(directory, name));
    watch_for_damage(holder_of(directory));
    return fetch(directory, name, &sealed, entry);
}

int sealed_fetch_all(struct overlay_node *directory)
{
    if (!may_lack_entries(directory))
        return 0;
    AUTO_FREE char *folder = mem_strdup(key_of_name(directory, NULL));
    AUTO_FREE struct held_cursor *cursor = NEW(struct held_cursor);
    struct overlay_entry *entry;
    struct held_entry sealed;
    int result = folder && cursor ? 0 : -ENOMEM;

    if (result == 0)
        held_cursor_begin(cursor, &holder_of(directory)->view, folder, HELD_CHILDREN);
    while (result == 0 && held_cursor_next(cursor, &sealed)) {
        const char *name = held_key_beneath(sealed.key, folder);
        if (!overlay_find_entry(directory, name))
            result = fetch(directory, name, &sealed, &entry);
    }
    watch_for_damage(holder_of(directory));
    directory->has_every_entry = result == 0;
    return result;
}

int sealed_follow_source(struct overlay_node *node)
{
    if (!node->source || node->follows_host || node->content->place != CONTENT_ON_HOST || node->content->opens ||
        (node->host && host_node_is_fresh(node->host)))
        return 0;

    AUTO_HOST_NODE struct host_node *host = host_node_get(overlay_of(node)->tree.root);
    char name[NAME_MAX + 1];
    for (const char *rest = node->source + 1; *rest++; rest += strlen(name)) {
        struct host_node *next;
        *(char *)mempcpy(name, rest, MIN(strcspn(rest, "/"), NAME_MAX)) = '\0';
        int result = S_ISDIR(host->attributes.mode) ? host_lookup(NULL, host, name, &next) : -ENOENT;
        if (result < 0)
            return result;
        host_node_get(next);
        host_node_put(host);
        host = next;
    }
    if (!S_ISREG(host->attributes.mode))
        return -ENOENT;
    overlay_set_host(node, host);
    return 0;
}

void sealed_drop_entry(struct overlay_entry *entry)
{
    struct overlay_node *directory = entry->directory, *node = overlay_empty_entry(entry);

    overlay_free_entry(entry);
    directory->has_every_entry = false;
    inode_forget_names(&directory->inode);
    if (node && !first_name(node) && !node->is_linked) {
        node->inode.attributes.nlink = 0;
        node->follows_host = false;
        overlay_free_entries(node);
        notify_deleted(&node->inode);
    }
    inode_put(node ? &node->inode : NULL);
}

void sealed_lower_directory(struct overlay_entry *entry)
{
    struct overlay_node *node = entry->node, *directory = entry->directory;

    if (!inode_is_directory(&node->inode) || !node->follows_host || node->has_sealed_entries ||
        !list_is_empty(&node->entries) || is_recorded(node) || overlay_merge_with_host(entry) < 0)
        return;
    if (!node->host) {
        sealed_drop_entry(entry);
        return;
    }
    node->is_raised = node->merges_by_name = false;
    node->parent = node_of(inode_get(&directory->inode));
    node->host_revision = 0;
    overlay_empty_entry(entry);
    overlay_free_entry(entry);
    inode_put(&node->inode);
}
