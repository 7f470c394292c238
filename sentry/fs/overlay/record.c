/* Says in the journal what guests do to the nodes and names of held overlays. */
#include <string.h>

#include "sentry/fs/overlay/node.h"

/* A frame that has grown past this is written at the next point where its records make sense alone. */
#define FRAME_LARGE_BYTES (16 * KIB)
/* So many directories with the longest names add 12 KiB to a frame. */
#define MOST_REPEATED 32
/* Twice what one call can name, so that programs still meet Linux's own limits first. */
#define GUEST_KEY_MAX (2 * PATH_MAX)

static struct holder *recorder_of(const struct overlay *overlay)
{
    return overlay->holder && overlay->holder->may.record ? overlay->holder : NULL;
}

int record_begin(struct task *task, struct overlay *overlay)
{
    attempt_commit(overlay->superblock.kernel);
    return task && recorder_of(overlay) ? journal_prepare(task, overlay->holder) : 0;
}

void record_commit(struct overlay *overlay)
{
    if (recorder_of(overlay))
        journal_commit(overlay->holder);
}

int record_sync(struct overlay *overlay)
{
    return overlay->holder && overlay->holder->may.keep_content ? journal_sync(overlay->holder) : 0;
}

static void commit_if_large(struct holder *holder)
{
    if (holder->journal.frame.size > FRAME_LARGE_BYTES)
        journal_commit(holder);
}

static size_t key_length(const struct overlay_node *directory)
{
    size_t length = 1;

    for (const struct overlay_entry *entry; (entry = first_name(directory)); directory = entry->directory)
        length += 1 + strlen(entry->name);
    return length;
}

static char *put_name_before(char *end, const char *name)
{
    size_t length = strlen(name);

    // NOLINTNEXTLINE(bugprone-not-null-terminated-result): the key is filled from its end
    memcpy(end - length, name, length);
    *(end -= length + 1) = '/';
    return end;
}

const char *key_of_name(const struct overlay_node *directory, const char *name)
{
    struct buffer *key = &holder_of(directory)->key;
    size_t length = key_length(directory) + (name ? 1 + strlen(name) : 0);

    buffer_truncate(key, 0);
    /* Only a name that is looked up can be too long, and no layer has that. */
    char *end = length < HELD_KEY_MAX ? buffer_extend(key, length) : NULL;
    if (!end)
        return "?";
    *end = overlay_of(directory)->tree.mount->area;
    end = name ? put_name_before(end + length, name) : end + length;
    for (const struct overlay_entry *entry; (entry = first_name(directory)); directory = entry->directory)
        end = put_name_before(end, entry->name);
    return key->data;
}

const char *key_of_host(const struct overlay_node *node)
{
    struct buffer *key = &holder_of(node)->key;

    buffer_truncate(key, 0);
    buffer_append_char(key, overlay_of(node)->tree.mount->area);
    buffer_append_char(key, '/');
    host_node_format_path(node->host, key);
    return key->data;
}

int record_check_reach(struct overlay_node *directory, const char *name, uint32_t reach)
{
    reach += 1 + (uint32_t)strlen(name);
    if (!holder_of(directory))
        return 0;
    if (key_length(directory) + reach > GUEST_KEY_MAX)
        return -ENAMETOOLONG;
    for (const struct overlay_entry *entry; directory->reach < reach; directory = entry->directory) {
        directory->reach = reach;
        if (!(entry = first_name(directory)))
            break;
        reach += 1 + (uint32_t)strlen(entry->name);
    }
    return 0;
}

static void put_record(const struct overlay_node *node, struct journal_record record)
{
    if (is_recorded(node) && node->inode.attributes.nlink)
        journal_write_record(&holder_of(node)->journal.frame, &record);
}

static bool borrows(const struct overlay_node *node)
{
    return node->content && (node->content->place == CONTENT_ON_HOST ||
                             (node->content->place == CONTENT_IN_STORE && !content_is_in_open_layer(node)));
}

void record_attributes(const struct overlay_node *node)
{
    const struct attributes *attributes = &node->inode.attributes;
    struct held_node recorded = {
        .id = node->id,
        .size = (uint64_t)attributes->size,
        .special_device = attributes->rdev,
        .atime = timespec_to_ns(attributes->atime),
        .mtime = timespec_to_ns(attributes->mtime),
        .ctime = timespec_to_ns(attributes->ctime),
        .mode = attributes->mode,
        .uid = attributes->uid,
        .gid = attributes->gid,
        .flags = (node->follows_host && !node->content ? JOURNAL_NODE_IMPLIED : 0) |
                 (node->is_writing ? JOURNAL_NODE_WRITING : 0) | (borrows(node) ? JOURNAL_NODE_BORROWS : 0) |
                 (node->is_linked ? JOURNAL_NODE_LINKED : 0),
    };

    host_ids_to_host(&overlay_of(node)->tree, &recorded.uid, &recorded.gid);
    put_record(node, (struct journal_record){ JOURNAL_NODE, .node = recorded, .text = node->link_text });
}

void record_xattr(const struct overlay_node *node, const char *name, const void *value, size_t size)
{
    put_record(node, (struct journal_record){ value ? JOURNAL_SET_XATTR : JOURNAL_REMOVE_XATTR, .node.id = node->id,
                                              .text = name, .value = value, .value_size = size });
    if (is_recorded(node))
        commit_if_large(holder_of(node));
}

void record_all_xattrs(const struct overlay_node *node)
{
    char *names = disk_of(node)->buffer;
    char *value = names + XATTR_LIST_MAX;
    long size = xattr_set_list(&node->xattrs, names, XATTR_LIST_MAX);

    for (const char *name = names; name - names < size; name += strlen(name) + 1)
        record_xattr(node, name, value, (size_t)xattr_set_get(&node->xattrs, name, value, XATTR_SIZE_MAX));
}

static void record_node(struct overlay_node *node)
{
    struct holder *holder = holder_of(node);
    struct journal_origin origin = { node->sealed_id, node->stamp };

    if (is_recorded(node) || !node->inode.attributes.nlink)
        return;
    node->recorded_in = holder->may.layer;
    node->sole_record = holder->journal.length;
    list_move_to_end(&holder->in_layer, &node->in_layer);
    record_attributes(node);
    if (borrows(node) && node->content->place == CONTENT_IN_STORE)
        origin.content = node->content->blob;
    if (origin.id || node->source)
        put_record(node, (struct journal_record){ JOURNAL_ORIGIN, .node.id = node->id, .origin = origin,
                                                  .text = node->source });
    record_all_xattrs(node);
}

/* Sealing needs to know what the guest started from: a run's view has merges, and other runs seal layers too. */
static void record_seen(const struct overlay_entry *entry)
{
    struct holder *holder = holder_of(entry->directory);
    const char *key = key_of_name(entry->directory, entry->name);
    struct held_entry seen = held_view_find(&holder->view, key);
    struct buffer *bytes = &holder->seen;

    if (seen.kind == HELD_DELETED || (seen.kind == HELD_NOTHING && !seen.stamp))
        return;
    seen.xattrs_size = 0;
    buffer_truncate(bytes, 0);
    held_entry_write(bytes, &seen);
    put_record(entry->directory,
               (struct journal_record){ JOURNAL_SEEN, .text = key, .value = bytes->data, .value_size = bytes->size });
}

static void record_link(const struct overlay_node *node, uint64_t directory, const char *name)
{
    put_record(node,
               (struct journal_record){ JOURNAL_LINK, .directory = directory, .text = name, .node.id = node->id });
}

/* A damaged frame must not take all that is beneath its directories with it, so a later frame repeats them. */
static void repeat_directories(struct holder *holder, struct overlay_node *directory)
{
    struct overlay_node *repeated[MOST_REPEATED] = { 0 };
    size_t count = 0;

    for (int level = 0; directory && level < MOST_REPEATED; level++) {
        const struct overlay_entry *name = first_name(directory);

        if (is_recorded(directory) && directory->sole_record && directory->sole_record != holder->journal.length)
            repeated[count++] = directory;
        directory = name ? name->directory : NULL;
    }
    while (count-- > 0) {
        const struct overlay_entry *name = first_name(directory = repeated[count]);

        directory->sole_record = 0;
        record_attributes(directory);
        if (directory == overlay_of(directory)->root)
            record_link(directory, JOURNAL_ROOT_ID, (char[]){ overlay_of(directory)->tree.mount->area, '\0' });
        else if (name && name->recorded_in == holder->may.layer)
            record_link(directory, name->directory->id, name->name);
    }
}

void record_entry(struct overlay_entry *entry)
{
    const struct overlay_node *directory = entry->directory;
    struct holder *holder = recorder_of(overlay_of(directory));

    if (!holder)
        return;
    repeat_directories(holder, entry->directory);
    if (entry->node)
        record_node(entry->node);
    if (entry->recorded_in != holder->may.layer && holder->view.count)
        record_seen(entry);
    entry->recorded_in = holder->may.layer;
    put_record(directory,
               (struct journal_record){ entry->node ? JOURNAL_LINK : JOURNAL_UNLINK, .directory = directory->id,
                                        .text = entry->name, .node.id = entry->node ? entry->node->id : 0 });
}

static void record_root(struct overlay_node *root)
{
    const char area[] = { overlay_of(root)->tree.mount->area, '\0' };

    if (is_recorded(root))
        return;
    record_node(root);
    record_link(root, JOURNAL_ROOT_ID, area);
}

/* It works from the top down, without a stack as deep as the tree. */
void record_name(struct overlay_entry *entry)
{
    struct holder *holder = recorder_of(overlay_of(entry->directory));

    while (holder && entry->recorded_in != holder->may.layer) {
        struct overlay_entry *top = entry;

        for (struct overlay_entry *above;
             (above = first_name(top->directory)) && above->recorded_in != holder->may.layer;)
            top = above;
        if (top->directory == overlay_of(top->directory)->root)
            record_root(top->directory);
        commit_if_large(holder);
        record_entry(top);
    }
}

void record_presence(struct overlay_node *node)
{
    /* Sealing finds its other names by their stamp, which another run's step may have changed by then. */
    if (node->is_linked)
        list_for_each(entry, &node->names, struct overlay_entry, of_node)
            record_name(entry);
    if (!recorder_of(overlay_of(node)) || is_recorded(node))
        return;
    if (first_name(node))
        record_name(first_name(node));
    else if (node == overlay_of(node)->root)
        record_root(node);
    else if (node->is_linked)
        record_node(node);
}
