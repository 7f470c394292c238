/*
 * Regular files of tmpfs: a memory file, its times, and its share of the filesystem's size limit.
 *
 * Counting the pages of a large file costs a host call, so a write counts them only under a limit, and otherwise leaves
 * that to the next stat or close.
 */
#include <unistd.h>

#include "sentry/fs/tmpfs/node.h"
#include "sentry/task/observe.h"
#include "sentry/vfs/file.h"

#define SECONDS_PER_DAY (24 * 60 * 60)

static struct memory_file *content_of(const struct inode *inode)
{
    return &tmpfs_node_of(inode)->file.content;
}

void tmpfs_recount(struct inode *inode)
{
    struct tmpfs_node *node = tmpfs_node_of(inode);
    uint64_t bytes = memory_file_allocated_bytes(&node->file.content);

    tmpfs_of(inode)->used_bytes += bytes - node->file.charged_bytes;
    node->file.charged_bytes = bytes;
    node->file.charge_is_stale = false;
    inode->attributes.size = node->file.content.size;
    inode->attributes.blocks = bytes / S_BLKSIZE;
}

static void content_changed(struct inode *inode)
{
    inode_touch(inode);
    inode->attributes.size = content_of(inode)->size;
    tmpfs_node_of(inode)->file.charge_is_stale = true;
    if (tmpfs_of(inode)->size_limit)
        tmpfs_recount(inode);
}

int tmpfs_truncate(struct inode *inode, int64_t size)
{
    int status = memory_file_truncate(content_of(inode), size);

    tmpfs_recount(inode);
    return status;
}

/* How many of `size` bytes at `offset` the limit lets through: those on pages that exist, then whole free pages. */
static uint64_t bytes_that_fit(struct inode *inode, int64_t offset, uint64_t size)
{
    const struct tmpfs *tmpfs = tmpfs_of(inode);
    uint64_t room = ALIGN_DOWN(tmpfs->size_limit - MIN(tmpfs->used_bytes, tmpfs->size_limit), PAGE_BYTES);

    if (!tmpfs->size_limit || size + PAGE_BYTES <= room)
        return size;

    int64_t page = ALIGN_DOWN(offset, PAGE_BYTES);
    int64_t hole = memory_file_seek(content_of(inode), page, SEEK_HOLE);
    uint64_t end = ALIGN_UP((uint64_t)MAX(hole, page), PAGE_BYTES) + room;
    return end > (uint64_t)offset ? MIN(size, end - offset) : 0;
}

static int refuse_for_space(struct task *task, const struct inode *inode)
{
    observe_limit(inode->superblock->kernel, task, LIMIT_TMPFS);
    return -ENOSPC;
}

/* relatime */
static bool needs_access_time(const struct attributes *attributes)
{
    return !timespec_is_later(attributes->atime, attributes->mtime) ||
           !timespec_is_later(attributes->atime, attributes->ctime) ||
           attributes->atime.tv_sec <= inode_now().tv_sec - SECONDS_PER_DAY;
}

static long regular_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    if (!(file->flags & O_NOATIME) && needs_access_time(&file->inode->attributes)) {
        inode_note_change(file->inode);
        file->inode->attributes.atime = inode_now();
    }
    return memory_file_read(content_of(file->inode), to, offset);
}

static bool regular_is_at_rest(struct file *file)
{
    return !tmpfs_node_of(file->inode)->file.is_mapped && !needs_access_time(&file->inode->attributes);
}

static size_t regular_promise_room(struct file *file, bool is_bulk)
{
    const struct tmpfs_node *node = tmpfs_node_of(file->inode);

    if (tmpfs_of(file->inode)->size_limit || xattr_set_list(&node->xattrs, NULL, 0) != 0)
        return 0;
    return memory_file_sure_room(&node->file.content, file->position);
}

static int regular_write_promised(struct file *file, const void *bytes, size_t size, int64_t offset,
                                  struct timespec time)
{
    int status = memory_file_write_promised(content_of(file->inode), bytes, size, offset);

    if (status < 0)
        return status;
    file->inode->attributes.size = content_of(file->inode)->size;
    inode_touch_at(file->inode, time);
    tmpfs_node_of(file->inode)->file.charge_is_stale = true;
    return 0;
}

static long regular_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    uint64_t size = bytes_that_fit(file->inode, offset, guest_io_left(from));

    if (size == 0 && guest_io_left(from) > 0)
        return refuse_for_space(task, file->inode);
    from->total = from->done + size;

    long count = memory_file_write(content_of(file->inode), from, offset);
    if (count > 0)
        content_changed(file->inode);
    return count;
}

static int64_t regular_seek(struct task *task, struct file *file, int64_t offset, int whence)
{
    if (whence == SEEK_DATA || whence == SEEK_HOLE)
        return memory_file_seek(content_of(file->inode), offset, whence);
    return file_seek_plain(task, file, offset, whence);
}

static int regular_allocate(struct task *task, struct file *file, int mode, int64_t offset, int64_t length)
{
    if (!(mode & FALLOC_FL_PUNCH_HOLE) && bytes_that_fit(file->inode, offset, length) < (uint64_t)length)
        return refuse_for_space(task, file->inode);

    int status = memory_file_allocate(content_of(file->inode), mode, offset, length);
    if (status == 0)
        content_changed(file->inode);
    return status;
}

static long regular_control(struct task *task, struct file *file, int command, uint64_t argument)
{
    if (command == F_GET_SEALS)
        return content_of(file->inode)->seals;
    return command == F_ADD_SEALS ? -EPERM : -EINVAL;
}

static int regular_map_source(struct task *task, struct file *file, bool writable)
{
    struct tmpfs_node *node = tmpfs_node_of(file->inode);

    node->file.is_mapped |= writable;
    return memory_file_map_source(&node->file.content, writable);
}

static void regular_destroy(struct file *file)
{
    struct tmpfs_node *node = tmpfs_node_of(file->inode);

    if (node->file.charge_is_stale)
        tmpfs_recount(file->inode);
    memory_file_set_idle(&node->file.content, --node->file.opens == 0);
}

static const struct file_ops regular_ops = {
    .read = regular_read,
    .write = regular_write,
    .is_at_rest = regular_is_at_rest,
    .promise_room = regular_promise_room,
    .write_promised = regular_write_promised,
    .takes_times = true,
    .seekable = true,
    .seek = regular_seek,
    .control = regular_control,
    .map_source = regular_map_source,
    .allocate = regular_allocate,
    .destroy = regular_destroy,
};

int tmpfs_open(struct task *task, struct inode *inode, int flags, struct file **result)
{
    if (file_new(&regular_ops, inode, flags, result) < 0)
        return -ENOMEM;
    tmpfs_node_of(inode)->file.opens++;
    memory_file_set_idle(content_of(inode), false);
    return 0;
}
