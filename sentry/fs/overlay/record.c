/* Writes the guest's changes to the journal as it makes them, so that they outlive a crash of ours. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/overlay/node.h"

/* A frame that has grown past this is written at the next point where its records make sense alone. */
#define FRAME_LARGE_BYTES (JOURNAL_FRAME_MAX / 8)

/* Disk space is set aside in steps, so that a change that has been made can be recorded. */
#define RESERVE_STEP_BYTES ((int64_t)(64 * KIB))
#define RESERVE_LEAST_BYTES ((int64_t)(16 * KIB))

/* It outlives the node, which the caches may drop. A collision of paths could only cause a false conflict. */
struct first_read {
    struct hash_node by_path;
    struct journal_version version;
};

static struct overlay_journal *journal_of(const struct overlay_node *node)
{
    struct overlay_journal *journal = &overlay_of(node)->journal;
    return journal->fd < 0 ? NULL : journal;
}

static int append(struct overlay *overlay, const void *bytes, size_t size)
{
    struct overlay_journal *journal = &overlay->journal;
    long count = host_result(pwrite(journal->fd, bytes, size, journal->length));

    /* The next attempt overwrites a part that was written. */
    if (count < (long)size)
        return count < 0 ? (int)count : -ENOSPC;
    journal->length += count;
    overlay->tree.cache->disk.bookkeeping += size;
    return 0;
}

int record_start(struct overlay *overlay, int fd, int64_t length)
{
    struct overlay_journal *journal = &overlay->journal;

    journal->fd = fd;
    journal->length = length;
    journal->frame = wire_writer_on(mem_alloc_raw(JOURNAL_FRAME_MAX), JOURNAL_FRAME_MAX);
    /* With this room set aside, recording a change that has been made cannot fail. */
    if (!journal->frame.data || !buffer_extend(&journal->path, JOURNAL_PATH_MAX))
        return -ENOMEM;
    journal_frame_begin(&journal->frame);
    return 0;
}

void record_stop(struct overlay *overlay)
{
    struct overlay_journal *journal = &overlay->journal;

    record_begin(NULL, overlay);
    hash_free_all(&journal->first_reads, offsetof(struct first_read, by_path));
    buffer_free(&journal->unwritten);
    buffer_free(&journal->path);
    mem_free(journal->frame.data);
    close_variable(&journal->fd);
}

static int write_header(struct overlay *overlay)
{
    const struct journal_header header = journal_new_header();
    return append(overlay, &header, sizeof header);
}

/* It asks early, so that a guest that has filled the disk can still remove what it wrote. */
static int reserve_room(struct overlay_journal *journal)
{
    int64_t room = journal->reserved_length - journal->length;

    if (room >= RESERVE_STEP_BYTES || !journal->keeps_data)
        return 0;
    int result = (int)host_result(fallocate(journal->fd, FALLOC_FL_KEEP_SIZE, journal->length, 2 * RESERVE_STEP_BYTES));
    if (result == -ENOSPC || result == -EDQUOT)
        return room < RESERVE_LEAST_BYTES ? result : 0;
    /* Some filesystems cannot reserve. There a failed write waits in `unwritten`, and stops later changes. */
    journal->reserved_length = journal->length + 2 * RESERVE_STEP_BYTES;
    return 0;
}

int record_begin(struct task *task, struct overlay *overlay)
{
    struct overlay_journal *journal = &overlay->journal;
    int result = 0;

    if (journal->fd < 0)
        return 0;
    if (journal->unwritten.failed)
        return -EIO;
    if (task && (result = reserve_room(journal)) == 0 && !journal->length)
        result = write_header(overlay);
    if (result == 0 && journal->unwritten.size &&
        (result = append(overlay, journal->unwritten.data, journal->unwritten.size)) == 0)
        buffer_truncate(&journal->unwritten, 0);
    return result < 0 || !task ? result : disk_check_bookkeeping(&overlay->tree.cache->disk, task);
}

void record_commit(struct overlay *overlay)
{
    struct overlay_journal *journal = &overlay->journal;
    struct wire_writer *frame = &journal->frame;

    if (frame->size <= sizeof(struct journal_frame))
        return;
    INVARIANT(!frame->failed);
    journal_frame_end(frame);
    if (journal->unwritten.size || journal->unwritten.failed || append(overlay, frame->data, frame->size) < 0)
        buffer_append(&journal->unwritten, frame->data, frame->size);
    frame->size = 0;
    journal_frame_begin(frame);
}

static void commit_if_large(struct overlay *overlay)
{
    if (overlay->journal.frame.size > FRAME_LARGE_BYTES)
        record_commit(overlay);
}

static void put_record(const struct overlay_node *node, struct journal_record record)
{
    struct overlay_journal *journal = journal_of(node);

    if (journal && node->is_recorded)
        journal_write_record(&journal->frame, &record);
}

void record_attributes(const struct overlay_node *node)
{
    const struct attributes *attributes = &node->inode.attributes;
    struct journal_node recorded = {
        .id = node->id,
        .size = (uint64_t)attributes->size,
        .special_device = attributes->rdev,
        .atime = timespec_to_ns(attributes->atime),
        .mtime = timespec_to_ns(attributes->mtime),
        .ctime = timespec_to_ns(attributes->ctime),
        .mode = attributes->mode,
        .uid = attributes->uid,
        .gid = attributes->gid,
        .flags = (node->follows_host ? JOURNAL_NODE_IMPLIED : 0) | (node->is_writing ? JOURNAL_NODE_WRITING : 0),
    };

    host_ids_to_host(&overlay_of(node)->tree, &recorded.uid, &recorded.gid);
    put_record(node, (struct journal_record){ JOURNAL_NODE, .node = recorded, .text = node->link_text });
}

void record_entry(const struct overlay_node *directory, const char *name, const struct overlay_node *node)
{
    put_record(directory, (struct journal_record){ node ? JOURNAL_LINK : JOURNAL_UNLINK, .directory = directory->id,
                                                   .text = name, .node.id = node ? node->id : 0 });
}

void record_xattr(const struct overlay_node *node, const char *name, const void *value, size_t size)
{
    put_record(node, (struct journal_record){ value ? JOURNAL_SET_XATTR : JOURNAL_REMOVE_XATTR, .node.id = node->id,
                                              .text = name, .value = value, .value_size = size });
    commit_if_large(overlay_of(node));
}

void record_all_xattrs(const struct overlay_node *node)
{
    char *names = disk_of(node)->buffer;
    char *value = names + XATTR_LIST_MAX;
    long size = xattr_set_list(&node->xattrs, names, XATTR_LIST_MAX);

    for (const char *name = names; name - names < size; name += strlen(name) + 1)
        record_xattr(node, name, value, (size_t)xattr_set_get(&node->xattrs, name, value, XATTR_SIZE_MAX));
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by the length of a host path or a mount point
void record_presence(struct overlay_node *node)
{
    const struct overlay_entry *home = node->home;

    if (!journal_of(node) || node->is_recorded || !home)
        return;
    record_presence(home->directory);
    commit_if_large(overlay_of(node));
    node->is_recorded = true;
    node->home = NULL;
    record_attributes(node);
    record_all_xattrs(node);
    record_entry(home->directory, home->name, node);
}

/* Leaves the host's path for a node in journal->path, and returns its hash. */
static uint64_t format_path(struct overlay_journal *journal, const struct overlay_node *node)
{
    buffer_truncate(&journal->path, 0);
    host_node_format_path(node->host, &journal->path);
    return hash_bytes(journal->path.data, journal->path.size, node->inode.superblock->kernel->hash_seed);
}

static const struct first_read *find_first_read(const struct overlay_journal *journal, uint64_t hash)
{
    return hash_next_match(&journal->first_reads, NULL, hash, offsetof(struct first_read, by_path));
}

static struct journal_version version_of(const struct host_node *host)
{
    const struct file_attributes *attributes = &host->attributes;

    return (struct journal_version){
        .inode = attributes->inode,
        .size = attributes->size,
        .mtime = attributes->mtime,
        .ctime = attributes->ctime,
        .mode = attributes->mode,
        .masked_as = attributes->masked_as,
    };
}

int record_first_read(struct overlay_node *node)
{
    struct overlay_journal *journal = journal_of(node);

    if (!journal || node->was_read)
        return 0;
    uint64_t hash = format_path(journal, node);
    if (!find_first_read(journal, hash)) {
        struct first_read *first_read = NEW(struct first_read);
        if (!first_read)
            return -ENOMEM;
        first_read->version = version_of(node->host);
        hash_insert(&journal->first_reads, &first_read->by_path, hash);
    }
    node->was_read = true;
    return 0;
}

void record_base(const struct overlay_node *node)
{
    struct overlay_journal *journal = journal_of(node);

    if (!journal || !node->host || !node->host->parent)
        return;
    const struct first_read *first_read = find_first_read(journal, format_path(journal, node));
    const struct journal_record record = {
        JOURNAL_BASE,
        .text = buffer_text(&journal->path),
        .base = first_read ? first_read->version : version_of(node->host),
    };
    journal_write_record(&journal->frame, &record);
}

int record_sync(struct overlay *overlay)
{
    struct overlay_journal *journal = &overlay->journal;
    int64_t length = journal->length;

    if (!journal->keeps_data || (length == journal->durable_length && !journal->unwritten.size))
        return 0;
    int result = record_begin(NULL, overlay);
    if (result == 0 && (result = disk_sync(&overlay->tree.cache->disk, journal->fd, true)) == 0)
        journal->durable_length = length;
    return result;
}
