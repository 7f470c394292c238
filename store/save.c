/* Writes a store's changes out as a fresh journal, and clears away the content that it no longer names. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "store/tree.h"

#define NEW_JOURNAL_NAME JOURNAL_NAME ".new"
#define NEW_DATA_NAME "new"

struct journal_writer {
    int fd;
    struct wire_writer frame;
    int result;
};

static void end_frame(struct journal_writer *writer)
{
    journal_frame_end(&writer->frame);
    if (writer->result == 0 && writer->frame.size > sizeof(struct journal_frame))
        writer->result = host_write_all(writer->fd, writer->frame.data, writer->frame.size);
    writer->frame.size = 0;
    journal_frame_begin(&writer->frame);
}

static void put_record(struct journal_writer *writer, struct journal_record record)
{
    journal_write_record(&writer->frame, &record);
    INVARIANT(!writer->frame.failed);
    if (writer->frame.size > JOURNAL_FRAME_MAX / 4)
        end_frame(writer);
}

static void put_node(struct journal_writer *writer, struct held_node *node, bool is_implied)
{
    struct journal_node attributes = node->attributes;

    if (node->is_saved)
        return;
    node->is_saved = true;
    if (is_implied)
        attributes.flags |= JOURNAL_NODE_IMPLIED;
    put_record(writer, (struct journal_record){ JOURNAL_NODE, .node = attributes, .text = node->link_text });
    for (const struct held_xattr *xattr = node->xattrs; xattr; xattr = xattr->next) {
        put_record(writer, (struct journal_record){ JOURNAL_SET_XATTR, .node.id = attributes.id, .text = xattr->name,
                                                    .value = xattr->value, .value_size = xattr->size });
    }
}

static struct held_change *parent_of(const struct held_store *store, const struct held_change *change)
{
    char *slash = strrchr(change->path, '/');
    char path[JOURNAL_PATH_MAX];

    if (!slash)
        return NULL;
    memcpy(path, change->path, (size_t)(slash - change->path));
    path[slash - change->path] = '\0';
    return held_find(store, path);
}

static void put_change(struct journal_writer *writer, const struct held_store *store, const struct held_change *change)
{
    if (change->kind == HELD_DELETED)
        return;
    const struct held_change *parent = parent_of(store, change);
    const char *name = parent ? change->path + strlen(parent->path) + 1 : change->path;

    put_node(writer, held_tree_node(store->tree, change->node.id), change->forget);
    put_record(writer, (struct journal_record){ JOURNAL_LINK, .directory = parent ? parent->node.id : JOURNAL_ROOT_ID,
                                                .text = name, .node.id = change->node.id });
}

/* A change is needed if it is kept, and a directory also if anything in it is. */
static bool *find_needed(const struct held_store *store)
{
    bool *needed = mem_alloc_array(store->count + 1, sizeof *needed);

    for (size_t i = store->count; needed && i-- > 0;) {
        const struct held_change *change = &store->changes[i];
        needed[i] |= !change->forget && change->kind != HELD_UNCHANGED;
        const struct held_change *parent = needed[i] ? parent_of(store, change) : NULL;
        if (parent && S_ISDIR(parent->node.mode))
            needed[parent - store->changes] = true;
    }
    return needed;
}

int held_write(struct held_store *store, int journal)
{
    AUTO_FREE bool *needed = find_needed(store);
    AUTO_FREE void *storage = mem_alloc_raw(JOURNAL_FRAME_MAX);

    if (!needed || !storage)
        return -ENOMEM;
    const struct journal_header header = journal_new_header();
    struct journal_writer writer = { .fd = journal, .frame = wire_writer_on(storage, JOURNAL_FRAME_MAX) };
    writer.result = host_write_all(journal, &header, sizeof header);
    journal_frame_begin(&writer.frame);

    hash_for_each(node, &store->tree->nodes, struct held_node, in_tree)
        node->is_saved = false;
    put_node(&writer, held_tree_node(store->tree, JOURNAL_ROOT_ID), false);
    for (size_t i = 0; i < store->count; i++) {
        const struct held_change *change = &store->changes[i];
        if (needed[i])
            put_change(&writer, store, change);
        if (!change->forget && (change->kind == HELD_MODIFIED || change->kind == HELD_DELETED))
            put_record(&writer, (struct journal_record){ JOURNAL_BASE, .text = change->path, .base = change->base });
    }
    end_frame(&writer);
    return writer.result;
}

static void remove_unsaved_content(const struct held_store *store)
{
    int fd = openat(store->directory, JOURNAL_DATA_NAME, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_LISTING DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing) {
        close_variable(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        const struct held_node *node = held_tree_node(store->tree, strtoull(entry->d_name, NULL, 10));
        if (entry->d_name[0] != '.' && !(node && node->is_saved))
            unlinkat(fd, entry->d_name, 0);
    }
}

int held_save(struct held_store *store)
{
    AUTO_CLOSE int journal =
        openat(store->directory, NEW_JOURNAL_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (journal < 0)
        return -errno;

    int result = held_write(store, journal);
    if (result == 0)
        result = (int)host_result(fdatasync(journal));
    if (result == 0)
        result = (int)host_result(renameat(store->directory, NEW_JOURNAL_NAME, store->directory, JOURNAL_NAME));
    if (result < 0) {
        unlinkat(store->directory, NEW_JOURNAL_NAME, 0);
        return result;
    }
    /* The old journal must not come back once its content has gone. */
    if (fsync(store->directory) < 0)
        return -errno;
    remove_unsaved_content(store);
    return 0;
}

static bool has_content(const struct held_store *store, const struct held_change *change, const void *content,
                        size_t size)
{
    AUTO_CLOSE int fd = held_open_content(store, change);
    AUTO_FREE char *stored = mem_alloc_raw(size + 1);

    return fd >= 0 && stored && pread(fd, stored, size + 1, 0) == (ssize_t)size && memcmp(stored, content, size) == 0;
}

int held_replace_content(struct held_store *store, struct held_change *change, const void *content, size_t size)
{
    struct held_node *node = held_tree_node(store->tree, change->node.id);
    const struct timespec times[] = { ns_to_timespec(node->attributes.atime), ns_to_timespec(node->attributes.mtime) };

    if (has_content(store, change, content, size))
        return 0;
    /* With this flag the data file has the true size, whichever one is there. */
    node->attributes.flags |= JOURNAL_NODE_WRITING;
    int result = held_save(store);
    if (result < 0)
        return result;
    AUTO_CLOSE int fd = openat(store->data, NEW_DATA_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if ((result = fd < 0 ? -errno : host_write_all(fd, content, size)) < 0)
        return result;
    if (futimens(fd, times) < 0 || fdatasync(fd) < 0 ||
        renameat(store->data, NEW_DATA_NAME, store->data, held_data_name(change->node.id).text) < 0)
        return -errno;
    change->node.size = size;
    return 0;
}
