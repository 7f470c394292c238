/* Makes, removes and moves names on the host, and keeps the cache in step so that the next look-up needs no request. */
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "sentry/fs/host/volume_node.h"
#include "sentry/vfs/vfs.h"

/* Roughly what an inode and its name take of a disk. */
#define NODE_BOOKKEEPING_BYTES 256

static struct host_node *host_of(struct inode *inode)
{
    return volume_node_of(inode)->host;
}

static bool is_placeholder(const struct inode *inode)
{
    return inode && inode->ops != &volume_inode_ops;
}

/* After a failure that the cache did not foresee. */
static void distrust_entry(struct host_node *directory, const char *name)
{
    struct host_node *known = host_node_find(directory, name);

    if (known)
        known->checked_at = 0;
    if (directory->directory)
        directory->directory->listed_at = 0;
}

static int call_about_entry(struct host_node *directory, const char *name, struct gofer_reply *reply)
{
    int result = host_call(directory, reply);

    if (result == -EEXIST || result == -ENOENT)
        distrust_entry(directory, name);
    directory->is_outdated |= result == 0;
    directory->tree->changed_at = monotonic_now();
    return result;
}

static void write_new_file(struct wire_writer *request, const struct host_tree *tree, const struct new_node *model)
{
    uint32_t uid = model->uid, gid = model->gid;

    host_ids_to_host(tree, &uid, &gid);
    write_u32(request, model->mode);
    write_u32(request, uid);
    write_u32(request, gid);
}

/* Each gives a reference. */
static int create_named(struct host_node *directory, const char *name, const struct new_node *model,
                        struct gofer_reply *reply, struct host_node **created)
{
    int result;
    struct wire_writer *request = host_request(directory, name, FILE_CREATE, &result);

    if (!request)
        return result;
    write_new_file(request, directory->tree, model);
    write_string(request, S_ISLNK(model->mode) ? model->target : "");
    if ((result = call_about_entry(directory, name, reply)) < 0)
        return result;
    /* The host may give the new file the number of one that it had under this name. */
    struct host_node *host = host_node_find(directory, name);
    if (host)
        host_node_detach(host);
    if (!(host = host_node_record_reply(directory, name, &reply->fields, monotonic_now())))
        return -ENOMEM;
    host_expect_echo(host);
    if (S_ISDIR(model->mode) && host_node_directory(host))
        host->directory->listed_at = host->checked_at;
    *created = host_node_get(host);
    return 0;
}

static int create_unnamed(struct host_node *directory, const struct new_node *model, struct gofer_reply *reply,
                          struct host_node **created)
{
    AUTO_HOST_NODE struct host_node *host = host_node_new_unnamed(directory->tree);
    int slot = host ? host_node_reserve_slot(host) : -ENOMEM;
    int result = slot;
    struct wire_writer *request = slot < 0 ? NULL : host_slot_request(directory, FILE_CREATE_UNNAMED, &result);

    if (!request)
        return result;
    write_u32(request, (uint32_t)slot);
    write_new_file(request, directory->tree, model);
    if ((result = host_call(directory, reply)) < 0)
        return result;
    host_node_read_attributes(host, &reply->fields);
    *created = TAKE(host);
    return 0;
}

/* open(O_CREAT) has met a file that the host made a moment ago. */
static int use_existing(struct task *task, struct inode *directory, const char *name, int flags, struct inode **result)
{
    AUTO_INODE struct inode *existing = NULL;
    int status = volume_lookup(task, directory, name, &existing);

    if (status < 0 || !inode_is_regular(existing))
        return -EEXIST;
    int access = (flags & O_ACCMODE) == O_RDONLY ? R_OK : (flags & O_ACCMODE) == O_WRONLY ? W_OK : R_OK | W_OK;
    if ((status = inode_permit(task, existing, flags & O_TRUNC ? access | W_OK : access)) < 0)
        return status;
    if ((flags & O_TRUNC) && (status = volume_truncate(task, volume_node_of(existing), NULL, 0)) < 0)
        return status;
    *result = TAKE(existing);
    return 0;
}

int volume_create(struct task *task, struct inode *inode, const char *name, const struct new_node *model,
                  struct inode **result)
{
    struct host_node *directory = host_of(inode);
    struct disk *disk = &directory->tree->cache->disk;
    AUTO_REPLY struct gofer_reply reply = { 0 };
    AUTO_HOST_NODE struct host_node *host = NULL;

    if (!task)
        return placeholder_create(volume_of(inode), directory, name, model, result);
    int status = disk_check_bookkeeping(disk, task);
    if (status < 0)
        return status;
    status =
        name ? create_named(directory, name, model, &reply, &host) : create_unnamed(directory, model, &reply, &host);
    if (status == -EEXIST && model->will_open && !(model->open_flags & O_EXCL))
        return use_existing(task, inode, name, model->open_flags, result);
    if (status < 0)
        return status;
    disk->bookkeeping += NODE_BOOKKEEPING_BYTES;
    if (!(*result = volume_inode_for(volume_of(inode), host)))
        return -ENOMEM;
    if (model->will_open)
        volume_node_of(*result)->created_fd = gofer_reply_take_fd(&reply, 0);
    return 0;
}

int volume_link(struct task *task, struct inode *inode, const char *name, struct inode *existing)
{
    struct host_node *directory = host_of(inode);
    int result = is_placeholder(existing) ? -EPERM : disk_check_bookkeeping(&directory->tree->cache->disk, task);

    if (result < 0 || (result = host_node_check_alterable(task, host_of(existing))) < 0)
        return result;
    struct host_node *host = host_of(existing);
    if (!host_pair_request(host, NULL, directory, name, FILE_LINK, &result) ||
        (result = call_about_entry(directory, name, NULL)) < 0)
        return result;
    host->attributes.links++;
    host->revision++;
    host->is_outdated = true;
    volume_follow_host(volume_node_of(existing));
    distrust_entry(directory, name);

    struct host_node *linked;
    if (host_lookup(NULL, directory, name, &linked) == 0)
        host_expect_echo(linked);
    return 0;
}

/* What is open can still be given a mode, or be opened again through /proc, once its name has gone. */
static void keep_reachable(struct inode *inode)
{
    if (inode && (inode_is_directory(inode) || !list_is_empty(&volume_node_of(inode)->files)))
        host_node_pin(host_of(inode));
}

/* It has kept its name after all. */
static void stop_keeping(struct inode *inode)
{
    if (inode && inode_is_directory(inode))
        host_node_unpin(host_of(inode));
}

static void note_unlinked(struct inode *inode)
{
    struct host_node *host = host_of(inode);

    host->attributes.links = inode_is_directory(inode) || !host->attributes.links ? 0 : host->attributes.links - 1;
    host->revision++;
    volume_follow_host(volume_node_of(inode));
}

static void note_missing(struct host_node *directory, const char *name)
{
    host_expect_echo(host_node_record(directory, name, NULL, NULL, -ENOENT, monotonic_now()));
}

int volume_remove(struct task *task, struct inode *inode, const char *name, struct inode *victim)
{
    struct host_node *directory = host_of(inode);
    int result;

    if (is_placeholder(victim))
        return -EBUSY;
    if ((result = host_node_check_alterable(task, host_of(victim))) < 0)
        return result;
    keep_reachable(victim);
    struct wire_writer *request = host_request(directory, name, FILE_REMOVE, &result);
    if (request) {
        write_u32(request, inode_is_directory(victim));
        result = call_about_entry(directory, name, NULL);
    }
    if (result < 0) {
        stop_keeping(victim);
        return result;
    }
    note_unlinked(victim);
    note_missing(directory, name);
    return 0;
}

static void note_moved(struct inode *inode, struct inode *directory, char *name)
{
    struct host_node *host = host_of(inode);

    host_node_move(host, host_of(directory), name);
    host->is_outdated = true;
    host_expect_echo(host);
}

int volume_rename(struct task *task, const struct rename_request *request)
{
    bool exchanges = request->flags & RENAME_EXCHANGE;

    if (is_placeholder(request->source) || is_placeholder(request->target) || is_placeholder(request->new_directory))
        return -EBUSY;
    if (host_node_check_alterable(task, host_of(request->source)) < 0 ||
        (request->target && host_node_check_alterable(task, host_of(request->target)) < 0))
        return -EACCES;
    struct host_node *from = host_of(request->old_directory), *to = host_of(request->new_directory);
    AUTO_FREE char *old_name = mem_strdup(request->old_name);
    AUTO_FREE char *new_name = mem_strdup(request->new_name);
    if (!old_name || !new_name || !host_node_directory(from) || !host_node_directory(to))
        return -ENOMEM;
    if (!exchanges)
        keep_reachable(request->target);

    int result;
    struct wire_writer *fields = host_pair_request(from, old_name, to, new_name, FILE_RENAME, &result);
    if (fields) {
        write_u32(fields, request->flags);
        result = call_about_entry(to, new_name, NULL);
    }
    if (result < 0) {
        stop_keeping(request->target);
        distrust_entry(from, old_name);
        return result;
    }
    from->is_outdated = true;
    if (request->target && !exchanges)
        note_unlinked(request->target);
    note_moved(request->source, request->new_directory, TAKE(new_name));
    if (exchanges)
        note_moved(request->target, request->old_directory, TAKE(old_name));
    else
        note_missing(from, old_name);
    return 0;
}
