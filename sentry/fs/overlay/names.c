/* Makes, removes and moves names. Each operation does all that can fail first, and is then recorded as one frame. */
#include <stdio.h>

#include "sentry/fs/overlay/node.h"

#define LINKS_MAX 65000

static void commit_directory(struct overlay_node *directory)
{
    inode_touch(&directory->inode);
    record_attributes(directory);
    record_commit(overlay_of(directory));
}

static void put_node(struct overlay_entry *entry, struct overlay_node *node)
{
    overlay_fill_entry(entry, node);
    entry->directory->added_subdirectories += inode_is_directory(&node->inode);
}

/* Hands back the entry's reference. */
static struct inode *take_node(struct overlay_entry *entry)
{
    struct overlay_node *node = overlay_empty_entry(entry);

    if (!node)
        return NULL;
    entry->directory->added_subdirectories -= inode_is_directory(&node->inode);
    return &node->inode;
}

static void add_link(struct overlay_entry *entry, struct overlay_node *node)
{
    put_node(entry, node);
    node->inode.attributes.nlink += inode_is_directory(&node->inode) ? 2 : 1;
}

/* Hands back the entry's reference, which must outlast the commit: the content goes with it. */
static struct inode *drop_link(struct task *task, struct overlay_entry *entry, enum base_fate fate)
{
    struct inode *inode = take_node(entry);

    if (!inode)
        return NULL;
    struct overlay_node *node = node_of(inode);
    bool is_last = node->follows_host || inode_is_directory(inode);
    if (node->content && node->content->place == CONTENT_ON_HOST && node->follows_host)
        base_keep(task, node, fate);
    if (node->follows_host)
        base_record(task, node);
    node->follows_host = false;
    inode->attributes.nlink = is_last ? 0 : inode->attributes.nlink - 1;
    inode->attributes.ctime = inode_now();
    if (!inode->attributes.nlink)
        sealed_forget_links(node);
    return inode;
}

static int invent(struct overlay_node *directory, const char *name, struct overlay_node *node)
{
    struct overlay_entry *entry;
    int result = sealed_find_entry(directory, name, &entry);

    if (result < 0 || !(entry = overlay_reserve_entry(directory, name)))
        return result ?: -ENOMEM;
    if (entry->node && entry->node->sealed_id)
        return -EEXIST;
    node->is_invented = true;
    inode_put(take_node(entry));
    entry->hides_host = true;
    add_link(entry, node);
    return 0;
}

static int add_name(struct overlay_node *directory, const char *name, struct overlay_node *node)
{
    struct overlay_entry *entry = overlay_reserve_entry(directory, name);

    if (!entry)
        return -ENOMEM;
    if (entry->node)
        return -EEXIST;
    add_link(entry, node);
    record_entry(entry);
    commit_directory(directory);
    return 0;
}

int overlay_create(struct task *task, struct inode *inode, const char *name, const struct new_node *model,
                   struct inode **result)
{
    struct overlay_node *directory = node_of(inode);
    struct overlay *overlay = overlay_of(directory);
    int status = name ? overlay_prepare_directory(task, directory) : 0;

    if (status < 0 || (name && (status = record_check_reach(directory, name, 0)) < 0))
        return status;
    struct overlay_node *node = overlay_node_new(overlay, model);
    if (!node)
        return -ENOMEM;
    AUTO_INODE struct inode *created = &node->inode;
    if (task && node->content && (status = content_make_writable(task, node, 0)) < 0)
        return status;
    node->is_writing = task && model->will_open;
    if (name && (status = task ? add_name(directory, name, node) : invent(directory, name, node)) < 0)
        return status;
    *result = TAKE(created);
    return 0;
}

int overlay_link(struct task *task, struct inode *inode, const char *name, struct inode *existing)
{
    if (existing->attributes.nlink >= LINKS_MAX)
        return -EMLINK;
    struct overlay_node *node = node_of(existing);
    const struct attributes old = existing->attributes;
    int result = overlay_take_over(task, node);

    /* A new name is no new file, and `git clone` checks that. */
    node->has_shared_number = existing->attributes.ino != old.ino;
    existing->attributes.ino = old.ino;
    existing->attributes.dev = old.dev;
    /* Only one name can borrow a host file. */
    if (result == 0 && node->content && node->content->place == CONTENT_ON_HOST && keeps_content(node) &&
        (result = content_make_writable(task, node, INT64_MAX)) == 0)
        overlay_set_host(node, NULL);
    if (result < 0 || (result = overlay_prepare_directory(task, node_of(inode))) < 0 ||
        (result = record_check_reach(node_of(inode), name, 0)) < 0)
        return result;
    existing->attributes.ctime = inode_now();
    return add_name(node_of(inode), name, node_of(existing));
}

/* The entry that holds a node, once it is raised. NULL sets `error`. */
static struct overlay_entry *entry_of(struct inode *directory, const char *name, struct inode *inode, int *error)
{
    if ((*error = overlay_raise(node_of(inode))) < 0)
        return NULL;
    struct overlay_entry *entry = overlay_find_entry(node_of(directory), name);
    if (!entry || entry->node != node_of(inode)) {
        *error = -ENOENT;
        return NULL;
    }
    /* Its other names must learn that it has one fewer. */
    if (entry->node->is_linked)
        record_name(entry);
    return entry;
}

int overlay_remove(struct task *task, struct inode *inode, const char *name, struct inode *victim)
{
    struct overlay_node *directory = node_of(inode);
    int result = inode_is_directory(victim) ? overlay_check_empty(node_of(victim)) : 0;

    reserve_set_freeing(&disk_of(directory)->reserve, true);
    result = result ?: overlay_prepare_directory(task, directory);
    reserve_set_freeing(&disk_of(directory)->reserve, false);
    if (result < 0)
        return result;
    struct overlay_entry *entry = entry_of(inode, name, victim, &result);
    if (!entry)
        return result;

    ONLY_HELD AUTO_INODE struct inode *removed = drop_link(task, entry, BASE_IS_REMOVED);
    record_entry(entry);
    overlay_vacate_entry(entry);
    commit_directory(directory);
    return 0;
}

static int prepare_rename(struct task *task, const struct rename_request *request)
{
    int result = 0;

    if (request->flags & RENAME_EXCHANGE)
        result = overlay_prepare_move(task, node_of(request->target));
    else if (request->target && inode_is_directory(request->target))
        result = overlay_check_empty(node_of(request->target));
    if (result == 0)
        result = overlay_prepare_move(task, node_of(request->source));
    if (result == 0)
        result = overlay_prepare_directory(task, node_of(request->old_directory));
    if (result == 0)
        result = overlay_prepare_directory(task, node_of(request->new_directory));
    if (result == 0 && request->flags & RENAME_EXCHANGE)
        result =
            record_check_reach(node_of(request->old_directory), request->old_name, node_of(request->target)->reach);
    return result
               ?: record_check_reach(node_of(request->new_directory), request->new_name,
                                     node_of(request->source)->reach);
}

int overlay_rename(struct task *task, const struct rename_request *request)
{
    int result = prepare_rename(task, request);
    struct overlay_entry *from =
        result < 0 ? NULL : entry_of(request->old_directory, request->old_name, request->source, &result);

    if (!from || (request->target && !entry_of(request->new_directory, request->new_name, request->target, &result)))
        return result;
    struct overlay_entry *to = overlay_reserve_entry(node_of(request->new_directory), request->new_name);
    if (!to)
        return -ENOMEM;

    bool exchanges = request->flags & RENAME_EXCHANGE;
    AUTO_INODE struct inode *moved = take_node(from);
    AUTO_INODE struct inode *displaced = exchanges ? take_node(to) : drop_link(task, to, BASE_IS_REPLACED);
    put_node(to, node_of(moved));
    moved->attributes.ctime = inode_now();
    if (exchanges) {
        put_node(from, node_of(displaced));
        displaced->attributes.ctime = moved->attributes.ctime;
    }
    record_entry(from);
    record_entry(to);
    overlay_vacate_entry(from);
    if (request->old_directory != request->new_directory) {
        inode_touch(request->old_directory);
        record_attributes(node_of(request->old_directory));
    }
    commit_directory(to->directory);
    return 0;
}
