/* Open regular files of an overlay. A host file is copied at its first write, not when it is opened for writing. */
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/overlay/node.h"

struct overlay_file {
    struct file file;
    struct held_version version; /* of the host's file, if that is what was opened */
};

static const struct file_ops overlay_file_ops;

static bool is_in_memory(const struct overlay_node *node)
{
    return node->content->place == CONTENT_IN_MEMORY;
}

static int begin_writing(struct task *task, struct overlay_node *node)
{
    if (node->is_writing)
        return 0;
    int result = overlay_take_over(task, node);
    if (result < 0 || (result = content_make_writable(task, node, INT64_MAX)) < 0)
        return result;
    overlay_set_host(node, NULL);
    node->is_writing = true;
    record_attributes(node);
    record_commit(overlay_of(node));
    return 0;
}

static long overlay_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    struct overlay_node *node = node_of(file->inode);

    if (is_in_memory(node))
        return memory_file_read(&node->content->memory, to, offset);
    int fd = content_readable_fd(node, false);
    if (node->content->place == CONTENT_ON_HOST)
        return host_read(node->host, to, fd, offset);
    return fd < 0 ? fd : guest_io_pread(to, fd, offset, disk_bounce(disk_of(node)));
}

static void set_size(struct overlay_node *node, int64_t size)
{
    disk_note_resize(disk_of(node), &node->content->charged, node->inode.attributes.size, size);
    node->inode.attributes.size = size;
}

static long write_content(struct overlay_node *node, struct guest_io *from, int64_t offset)
{
    content_expect_size(node, offset + (int64_t)guest_io_left(from));
    if (is_in_memory(node))
        return memory_file_write(&node->content->memory, from, offset);
    int fd = content_writable_fd(node);
    return fd < 0 ? fd : disk_write(disk_of(node), from, fd, offset);
}

/* What the kernel puts in a file that it has invented is no change of the guest's, and counts against no limit. */
static long fill_invented_file(struct overlay_node *node, struct guest_io *from, int64_t offset)
{
    long result = memory_file_write(&node->content->memory, from, offset);

    node->inode.attributes.size = node->content->memory.size;
    return result;
}

static long overlay_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    struct overlay_node *node = node_of(file->inode);
    struct attributes *attributes = &node->inode.attributes;

    if (!task)
        return fill_invented_file(node, from, offset);
    long result = begin_writing(task, node);
    if (file->flags & O_APPEND)
        offset = attributes->size;
    if (result < 0 || (result = disk_fit_write(disk_of(node), task, from, offset, attributes->size)) < 0)
        return result;
    if ((result = write_content(node, from, offset)) <= 0)
        return result;
    set_size(node, MAX(attributes->size, offset + result));
    inode_touch(&node->inode);
    return result;
}

/* Only memory is sure to take a write. A disk may fill up, or have a quota. */
static size_t overlay_promise_room(struct file *file, bool is_bulk)
{
    const struct overlay_node *node = node_of(file->inode);
    const struct policy_limits *limits = &file->inode->superblock->kernel->policy->limits;

    if (!node->is_writing || !is_in_memory(node) || limits->disk_bytes || limits->disk_bytes_per_second ||
        file->position >= IN_MEMORY_MAX_BYTES)
        return 0;
    return MIN(memory_file_sure_room(&node->content->memory, file->position),
               (size_t)(IN_MEMORY_MAX_BYTES - file->position));
}

static int overlay_write_promised(struct file *file, const void *bytes, size_t size, int64_t offset,
                                  struct timespec time)
{
    struct overlay_node *node = node_of(file->inode);
    struct guest_io from;

    guest_io_init_local(&from, (void *)bytes, size);
    /* A write of another's that has closed the desk may have moved the content too. */
    if (is_in_memory(node) ? memory_file_write_promised(&node->content->memory, bytes, size, offset) < 0
                           : write_content(node, &from, offset) != (long)size)
        return -ENOMEM;
    set_size(node, MAX(node->inode.attributes.size, offset + (int64_t)size));
    inode_touch_at(&node->inode, time);
    return 0;
}

static void overlay_pace(struct task *task, struct file *file, uint64_t bytes)
{
    disk_pace(disk_of(node_of(file->inode)), task, bytes);
}

static int resize_content(struct overlay_node *node, int64_t size)
{
    content_expect_size(node, size);
    if (is_in_memory(node))
        return memory_file_truncate(&node->content->memory, size);
    int fd = content_writable_fd(node);
    return fd < 0 ? fd : (int)host_result(ftruncate(fd, size));
}

int overlay_truncate(struct task *task, struct overlay_node *node, int64_t size)
{
    int result = content_make_writable(task, node, size);

    if (result < 0 || (result = disk_check_resize(disk_of(node), task, node->inode.attributes.size, size)) < 0)
        return result;
    overlay_set_host(node, NULL);
    if ((result = content_open(node)) < 0)
        return result;
    /* If we are killed midway, the content has the true size. */
    bool was_writing = node->is_writing;
    node->is_writing = true;
    record_attributes(node);
    record_commit(overlay_of(node));
    if ((result = resize_content(node, size)) == 0)
        set_size(node, size);
    node->is_writing = was_writing;
    overlay_count_blocks(node);
    content_close(node);
    return result;
}

static int overlay_allocate(struct task *task, struct file *file, int mode, int64_t offset, int64_t length)
{
    struct overlay_node *node = node_of(file->inode);
    int result = begin_writing(task, node);

    if (result < 0)
        return result;
    content_expect_size(node, offset + length);
    int64_t size = node->inode.attributes.size;
    int fd = is_in_memory(node) ? 0 : content_writable_fd(node);
    if (fd < 0 || (result = disk_check_allocation(disk_of(node), task, size, mode, offset, length)) < 0)
        return fd < 0 ? fd : result;

    if (is_in_memory(node))
        result = memory_file_allocate(&node->content->memory, mode, offset, length);
    else
        result = disk_allocate(disk_of(node), fd, mode, offset, length);
    if (result < 0)
        return result;
    node->inode.attributes.size =
        disk_note_allocation(disk_of(node), &node->content->charged, size, mode, offset, length);
    inode_touch(&node->inode);
    return 0;
}

static int64_t overlay_seek(struct task *task, struct file *file, int64_t offset, int whence)
{
    struct overlay_node *node = node_of(file->inode);

    if (whence != SEEK_DATA && whence != SEEK_HOLE)
        return file_seek_plain(task, file, offset, whence);
    if (is_in_memory(node))
        return memory_file_seek(&node->content->memory, offset, whence);
    int fd = content_readable_fd(node, false);
    return fd < 0 ? fd : host_result(lseek(fd, offset, whence));
}

static int overlay_map_source(struct task *task, struct file *file, bool writable)
{
    struct overlay_node *node = node_of(file->inode);
    int result = writable ? begin_writing(task, node) : 0;

    if (result < 0)
        return result;
    if (writable)
        inode_touch(&node->inode);
    return content_map_source(node, writable);
}

static uint64_t overlay_content_id(struct file *file)
{
    return content_id(node_of(file->inode));
}

static int overlay_sync(struct task *task, struct file *file, bool data_only)
{
    struct overlay_node *node = node_of(file->inode);

    if (node->content->place != CONTENT_IN_STORE || !keeps_content(node))
        return 0;
    int fd = content_readable_fd(node, false);
    int result = fd < 0 ? fd : disk_sync(disk_of(node), fd, data_only);
    return result < 0 ? result : record_sync(overlay_of(node));
}

void overlay_count_blocks(struct overlay_node *node)
{
    const struct content *content = node->content;
    int fd = MAX(content->fd, content->read_only_fd);
    struct stat status;

    if (is_in_memory(node))
        node->inode.attributes.blocks = memory_file_allocated_bytes(&content->memory) / S_BLKSIZE;
    else if (fd >= 0 && host_fstat(fd, &status) == 0)
        node->inode.attributes.blocks = (uint64_t)status.st_blocks;
}

static void overlay_close(struct file *file)
{
    struct overlay_node *node = node_of(file->inode);

    if (node->is_writing && node->content->opens == 1) {
        node->is_writing = false;
        overlay_count_blocks(node);
        record_attributes(node);
        record_commit(overlay_of(node));
    }
    content_close(node);
}

static bool overlay_is_at_rest(struct file *file)
{
    const struct overlay_node *node = node_of(file->inode);
    const struct host_node *host = node->host;

    /* Reading a remote one ahead could stall. */
    if (node->content->place == CONTENT_ON_HOST && (!host || host->attributes.screening || host->is_remote))
        return false;
    return !node->content->is_mapped && !repository_sees_opens_of(node);
}

static int overlay_reopen(struct task *task, struct file *kept, int flags, struct file **result)
{
    const struct held_version *version = &container_of(kept, struct overlay_file, file)->version;
    struct overlay_node *node = node_of(kept->inode);
    AUTO_FREE struct overlay_file *file = NEW(struct overlay_file);

    if (!file || (node->follows_host && base_note_read(task, node, version) < 0))
        return -ENOMEM;
    node->content->opens++;
    file_init(&file->file, &overlay_file_ops, kept->inode, flags);
    *result = &TAKE(file)->file;
    return 0;
}

static const struct file_ops overlay_file_ops = {
    .read = overlay_read,
    .write = overlay_write,
    .promise_room = overlay_promise_room,
    .write_promised = overlay_write_promised,
    .pace = overlay_pace,
    .seekable = true,
    .seek = overlay_seek,
    .map_source = overlay_map_source,
    .content_id = overlay_content_id,
    .is_at_rest = overlay_is_at_rest,
    .reopen = overlay_reopen,
    .sync = overlay_sync,
    .allocate = overlay_allocate,
    .destroy = overlay_close,
};

int overlay_open(struct task *task, struct inode *inode, int flags, struct file **result)
{
    struct overlay_node *node = node_of(inode);
    AUTO_FREE struct overlay_file *file = NEW(struct overlay_file);
    int status = file ? content_open(node) : -ENOMEM;

    if (node->content->place == CONTENT_ON_HOST && node->host)
        host_node_report_open(task, node->host, status);
    if (status < 0)
        return status;
    if (node->follows_host && (status = overlay_refresh(task, inode)) == 0 && node->host) {
        file->version = base_version_of(node->host);
        status = (flags & O_ACCMODE) == O_WRONLY ? 0 : base_note_read(task, node, &file->version);
    }
    if (status < 0) {
        content_close(node);
        return status;
    }
    if ((flags & O_ACCMODE) != O_RDONLY && keeps_content(node))
        list_move_to_end(&holder_of(node)->in_layer, &node->in_layer);
    file_init(&file->file, &overlay_file_ops, inode, flags);
    *result = &TAKE(file)->file;
    repository_note_open(task, node);
    return 0;
}
