/* Takes a host file into the tree of changes, copying no more of it than the change needs. */
#include <linux/limits.h>
#include <string.h>

#include "base/memory.h"
#include "sentry/fs/overlay/node.h"

#define MOVED_TREE_DEPTH_MAX 512

static int take_entry(struct overlay_node *parent, struct overlay_node *node)
{
    struct overlay_entry *entry = overlay_reserve_entry(parent, node->host->name);

    if (!entry)
        return -ENOMEM;
    entry->hides_host = true;
    overlay_fill_entry(entry, node);
    node->merges_by_name = inode_is_directory(&node->inode);
    /* The name cache may hold what the host has put in its place. */
    if (!node->host->is_attached)
        inode_forget_names(&parent->inode);
    return 0;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by the length of a host path
int overlay_raise(struct overlay_node *node)
{
    struct overlay_node *parent = node->parent;

    if (node->is_raised)
        return 0;
    int result = overlay_raise(parent);
    if (result < 0)
        return result;
    struct overlay_entry *taken = NULL;
    if (parent->host && (result = sealed_find_entry(parent, node->host->name, &taken)) < 0)
        return result;
    if (!parent->inode.attributes.nlink || !parent->host || taken)
        node->inode.attributes.nlink = 0;
    else if ((result = take_entry(parent, node)) < 0)
        return result;
    node->is_raised = true;
    node->parent = NULL;
    inode_put(&parent->inode);
    return 0;
}

int overlay_prepare_directory(struct task *task, struct overlay_node *directory)
{
    int result = record_begin(task, overlay_of(directory));

    if (result < 0 || (result = overlay_raise(directory)) < 0)
        return result;
    if (!directory->inode.attributes.nlink)
        return -ENOENT;
    if (task)
        record_presence(directory);
    return 0;
}

/* Attributes that cannot be read, perhaps because the host has removed the file, are left behind. */
static int copy_xattrs(struct overlay_node *node)
{
    char *names = disk_of(node)->buffer;
    char *value = names + XATTR_LIST_MAX;
    long size = node->has_host_xattrs ? host_node_list_xattrs(node->host, names, XATTR_LIST_MAX) : 0;

    for (const char *name = names; name - names < size; name += strlen(name) + 1) {
        long length = host_node_get_xattr(node->host, name, value, XATTR_SIZE_MAX);
        int result = length < 0 ? 0 : xattr_set_store(&node->xattrs, name, value, (size_t)length, 0);
        if (result < 0)
            return result;
    }
    return 0;
}

/* The host's other names for the file go on showing the old one. */
static void leave_other_links(struct overlay_node *node)
{
    if (inode_is_directory(&node->inode) || node->inode.attributes.nlink <= 1)
        return;
    node->inode.attributes.nlink = 1;
    overlay_renumber(node);
}

static void supersede(struct task *task, struct overlay_node *node)
{
    bool was_recorded = is_recorded(node);

    node->follows_host = node->has_host_xattrs = false;
    leave_other_links(node);
    if (!node->inode.attributes.nlink)
        return;
    record_presence(node);
    if (was_recorded) {
        record_attributes(node);
        record_all_xattrs(node);
    }
    base_record(task, node);
}

static int note_source(struct overlay_node *node)
{
    if (!holder_of(node) || !node->follows_host || !node->content || node->source)
        return 0;
    return (node->source = mem_strdup(key_of_host(node))) ? 0 : -ENOMEM;
}

/* A layer cannot borrow a file that the kernel invented, nor one that the guest may have seen masked. */
static bool needs_own_content(const struct overlay_node *node)
{
    if (!node->content || !keeps_content(node) || node->content->place == CONTENT_IN_STORE)
        return false;
    return node->content->place != CONTENT_ON_HOST || (node->follows_host && node->host->attributes.screening);
}

int overlay_take_over(struct task *task, struct overlay_node *node)
{
    struct overlay *overlay = overlay_of(node);
    int result = record_begin(task, overlay);

    if (result == 0 && node->follows_host)
        result = overlay_refresh(task, &node->inode);
    if (result == 0)
        result = overlay_raise(node);
    if (result == 0)
        result = copy_xattrs(node);
    if (result == 0)
        result = note_source(node);
    if (result == 0 && needs_own_content(node))
        result = content_make_writable(task, node, INT64_MAX);
    if (result < 0)
        return result;

    if (node->has_shared_number)
        overlay_renumber(node);
    if (node->follows_host)
        supersede(task, node);
    else
        record_presence(node);
    /* From here on the host's edits to it do not show. */
    if (!inode_is_directory(&node->inode) && !(node->content && node->content->place == CONTENT_ON_HOST))
        overlay_set_host(node, NULL);
    record_commit(overlay);
    return 0;
}

struct tree_move {
    struct task *task;
    struct overlay_node *directory;
    unsigned depth;
    int32_t subdirectories;
};

static int take_over_tree(struct task *task, struct overlay_node *node, unsigned depth);

static int take_over_child(void *context, const char *name)
{
    struct tree_move *move = context;
    AUTO_INODE struct inode *child = NULL;
    int result = overlay_lookup(NULL, &move->directory->inode, name, &child);

    if (result < 0 || (result = take_over_tree(move->task, node_of(child), move->depth + 1)) < 0)
        return result == -ENOENT ? 0 : result;
    struct overlay_entry *entry = overlay_find_entry(move->directory, name);
    if (entry && entry->node)
        record_name(entry);
    move->subdirectories += inode_is_directory(child);
    move->directory->reach = MAX(move->directory->reach, 1 + (uint32_t)strlen(name) + node_of(child)->reach);
    return 0;
}

static int take_over_tree(struct task *task, struct overlay_node *node, unsigned depth)
{
    struct tree_move move = { task, node, depth, 0 };
    bool is_recording = holder_of(node) && holder_of(node)->may.record;

    /* This is the error on which `mv` and its like copy the tree themselves. */
    if (depth > MOVED_TREE_DEPTH_MAX)
        return -EXDEV;
    int result = overlay_take_over(task, node);
    if (result == 0 && (node->has_sealed_entries || (node->merges_by_name && is_recording))) {
        if ((result = inode_for_each_entry(task, &node->inode, take_over_child, &move)) < 0)
            return result;
        overlay_set_host(node, NULL);
        node->added_subdirectories = move.subdirectories;
        list_for_each_safe(entry, &node->entries, struct overlay_entry, in_directory)
            if (!entry->node)
                overlay_free_entry(entry);
    }
    if (result == 0)
        node->merges_by_name = node->has_sealed_entries = false;
    return result;
}

int overlay_prepare_move(struct task *task, struct overlay_node *node)
{
    return take_over_tree(task, node, 0);
}
