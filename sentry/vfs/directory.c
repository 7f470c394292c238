/*
 * An open folder reads a snapshot, taken when it is read from its start. A position is then an index into that, which
 * no later change can disturb, and no filesystem needs cursors of its own.
 */
#include "sentry/vfs/directory.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/notify.h"

struct directory_file {
    struct file file;
    struct listing listing;
    size_t cursor;        /* a byte offset into the records */
    int64_t cursor_index; /* the index of the record there */
};

static const struct file_ops directory_ops;

int listing_add(struct listing *listing, const char *name, uint64_t ino, uint32_t mode)
{
    size_t name_length = strlen(name);
    size_t length = ALIGN_UP(offsetof(struct directory_record, name) + name_length + 1, sizeof(uint64_t));
    struct directory_record *record = buffer_extend(&listing->records, length);

    if (!record)
        return -ENOMEM;
    memset(record, 0, length);
    record->ino = ino;
    record->next_position = ++listing->count;
    record->length = length;
    record->type = IFTODT(mode);
    memcpy(record->name, name, name_length);
    return 0;
}

static const struct directory_record *record_at(const struct listing *listing, size_t offset)
{
    return offset < listing->records.size ? (const void *)(listing->records.data + offset) : NULL;
}

static int list_entries(struct task *task, struct inode *directory, struct listing *listing)
{
    int status = directory->ops->list ? directory->ops->list(task, directory, listing) : 0;

    return status == 0 && listing->records.failed ? -ENOMEM : status;
}

int inode_for_each_entry(struct task *task, struct inode *directory, int (*visit)(void *context, const char *name),
                         void *context)
{
    struct listing listing = { 0 };
    const struct directory_record *record;
    int status = list_entries(task, directory, &listing);

    for (size_t offset = 0; status == 0 && (record = record_at(&listing, offset)); offset += record->length)
        status = visit(context, record->name);
    buffer_free(&listing.records);
    return status;
}

static void drop_snapshot(struct directory_file *directory)
{
    buffer_truncate(&directory->listing.records, 0);
    directory->listing.count = 0;
    directory->cursor = 0;
    directory->cursor_index = 0;
}

int directory_list(struct task *task, const struct path *path, struct listing *listing)
{
    struct inode *inode = path_inode(path);
    const struct dentry *parent = path->dentry->parent;
    int status = listing_add(listing, ".", inode->attributes.ino, S_IFDIR);

    if (status == 0)
        status = listing_add(listing, "..", (parent ? parent->inode : inode)->attributes.ino, S_IFDIR);
    return status ?: list_entries(task, inode, listing);
}

static int take_snapshot(struct task *task, struct directory_file *directory)
{
    drop_snapshot(directory);
    int status = directory_list(task, &directory->file.path, &directory->listing);
    if (status < 0)
        drop_snapshot(directory);
    return status;
}

static void step_cursor(struct directory_file *directory)
{
    directory->cursor += record_at(&directory->listing, directory->cursor)->length;
    directory->cursor_index++;
}

static void move_cursor_to_position(struct directory_file *directory)
{
    int64_t index = MIN(directory->file.position, directory->listing.count);

    if (index < directory->cursor_index) {
        directory->cursor = 0;
        directory->cursor_index = 0;
    }
    while (directory->cursor_index < index)
        step_cursor(directory);
}

static struct directory_file *directory_of(const struct file *file)
{
    return file->ops == &directory_ops && file->path.mount ? container_of(file, struct directory_file, file) : NULL;
}

bool directory_is_at_end(const struct file *file)
{
    const struct directory_file *directory = directory_of(file);

    return directory && directory->listing.count && file->position >= directory->listing.count;
}

int directory_read_whole(struct file *file, const char *records, size_t size, int64_t count)
{
    struct directory_file *directory = directory_of(file);

    if (!directory)
        return -ENOTDIR;
    if (records) {
        drop_snapshot(directory);
        buffer_append(&directory->listing.records, records, size);
        if (directory->listing.records.failed)
            return -ENOMEM;
        directory->listing.count = count;
    } else if (file->position == 0) {
        take_snapshot(NULL, directory);
    }
    file->position = MAX(file->position, directory->listing.count);
    notify_path(&file->path, IN_ACCESS);
    return 0;
}

long directory_peek(struct task *task, struct file *file, size_t size, const char **records)
{
    if (!inode_is_directory(file->inode) || !file->path.mount)
        return -ENOTDIR;
    if (file->inode->removed)
        return -ENOENT;

    struct directory_file *directory = container_of(file, struct directory_file, file);
    if (file->position == 0 || directory->listing.count == 0) {
        int status = take_snapshot(task, directory);
        if (status < 0)
            return status;
    }
    move_cursor_to_position(directory);
    notify_path(&file->path, IN_ACCESS);

    const struct directory_record *record;
    size_t used = 0;
    while ((record = record_at(&directory->listing, directory->cursor + used)) && record->length <= size - used)
        used += record->length;
    *records = directory->listing.records.data + directory->cursor;
    return record && used == 0 ? -EINVAL : (long)used;
}

void directory_advance(struct file *file, size_t size)
{
    struct directory_file *directory = container_of(file, struct directory_file, file);
    size_t end = directory->cursor + size;

    while (directory->cursor < end) {
        step_cursor(directory);
        file->position++;
    }
}

static long directory_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    return -EISDIR;
}

static int64_t directory_seek(struct task *task, struct file *file, int64_t offset, int whence)
{
    return whence == SEEK_END && offset == 0 ? INT64_MAX : file_seek_plain(task, file, offset, whence);
}

static int directory_sync(struct task *task, struct file *file, bool data_only)
{
    return file->inode->ops->sync_directory ? file->inode->ops->sync_directory(task, file->inode) : 0;
}

static void directory_destroy(struct file *file)
{
    buffer_free(&container_of(file, struct directory_file, file)->listing.records);
}

static const struct file_ops directory_ops = {
    .read = directory_read,
    .seekable = true,
    .seek = directory_seek,
    .sync = directory_sync,
    .destroy = directory_destroy,
};

int directory_open(struct inode *inode, int flags, struct file **result)
{
    struct directory_file *directory = NEW(struct directory_file);

    if (!directory)
        return -ENOMEM;
    file_init(&directory->file, &directory_ops, inode, flags);
    *result = &directory->file;
    return 0;
}
