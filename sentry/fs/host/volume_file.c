/* Open regular files of a volume. Readers share the cache's descriptor, and each writer has one of its own. */
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/fs/host/volume_node.h"

struct volume_file {
    struct file file;
    struct list in_node;
    int own_fd;               /* or -1 */
    struct host_node *shared; /* an opened reference, or NULL */
};

static struct volume_file *volume_file_of(struct file *file)
{
    return container_of(file, struct volume_file, file);
}

static int fd_of(const struct volume_file *file)
{
    return file->own_fd >= 0 ? file->own_fd : file->shared->fd;
}

static struct disk *disk_of(const struct volume_node *node)
{
    return &node->host->tree->cache->disk;
}

int volume_open_fd(const struct volume_node *node)
{
    const struct volume_file *file = list_first(&node->files, struct volume_file, in_node);
    return file ? fd_of(file) : -1;
}

static int open_shared(struct volume_file *file, struct host_node *host)
{
    int result = file->shared ? 0 : host_node_open(host);

    if (result == 0 && !file->shared)
        file->shared = host_node_get(host);
    return result < 0 ? result : file->shared->fd;
}

static void note_written(struct volume_node *node)
{
    node->host->is_outdated = true;
    host_expect_echo(node->host);
}

/* The size that a change starts from. It matters only to the limit, so without one it costs no host call. */
static int64_t size_for_limit(struct volume_node *node)
{
    if (disk_room(disk_of(node)) != UINT64_MAX)
        volume_refresh(NULL, &node->inode);
    return node->inode.attributes.size;
}

static long volume_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    return host_read(volume_node_of(file->inode)->host, to, fd_of(volume_file_of(file)), offset);
}

static long volume_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    struct volume_node *node = volume_node_of(file->inode);
    int64_t size = size_for_limit(node);
    long result = disk_fit_write(disk_of(node), task, from, offset, size);

    if (result == 0)
        result = guest_io_pwrite(from, volume_file_of(file)->own_fd, offset, file->flags & O_APPEND,
                                 disk_bounce(disk_of(node)));
    if (result <= 0)
        return result;
    node->inode.attributes.size = MAX(size, offset + result);
    disk_note_resize(disk_of(node), &node->charged, size, node->inode.attributes.size);
    note_written(node);
    return result;
}

static void volume_pace(struct task *task, struct file *file, uint64_t bytes)
{
    disk_pace(disk_of(volume_node_of(file->inode)), task, bytes);
}

int volume_truncate(struct task *task, struct volume_node *node, struct file *through, int64_t size)
{
    if (host_node_check_alterable(task, node->host) < 0)
        return -EACCES;
    bool is_open = through && through->inode == &node->inode && file_is_writable(through);
    AUTO_CLOSE int opened = is_open ? -1 : host_node_open_private(node->host, O_WRONLY);
    int fd = is_open ? volume_file_of(through)->own_fd : opened;

    if (fd < 0)
        return fd;
    int64_t old_size = size_for_limit(node);
    int result = disk_check_resize(disk_of(node), task, old_size, size);
    if (result < 0 || (result = (int)host_result(ftruncate(fd, size))) < 0)
        return result;
    disk_note_resize(disk_of(node), &node->charged, old_size, size);
    note_written(node);
    result = host_node_refresh_from(node->host, fd);
    volume_follow_host(node);
    return result;
}

static int volume_allocate(struct task *task, struct file *file, int mode, int64_t offset, int64_t length)
{
    struct volume_node *node = volume_node_of(file->inode);
    int64_t size = size_for_limit(node);
    int result = disk_check_allocation(disk_of(node), task, size, mode, offset, length);

    if (result < 0 || (result = (int)host_result(fallocate(volume_file_of(file)->own_fd, mode, offset, length))) < 0)
        return result;
    node->inode.attributes.size = disk_note_allocation(disk_of(node), &node->charged, size, mode, offset, length);
    note_written(node);
    return 0;
}

static int64_t volume_seek(struct task *task, struct file *file, int64_t offset, int whence)
{
    if (whence != SEEK_DATA && whence != SEEK_HOLE)
        return file_seek_plain(task, file, offset, whence);
    return host_result(lseek(fd_of(volume_file_of(file)), offset, whence));
}

static int volume_map_source(struct task *task, struct file *file, bool writable)
{
    if (writable)
        return volume_file_of(file)->own_fd;
    return open_shared(volume_file_of(file), volume_node_of(file->inode)->host);
}

static int volume_sync(struct task *task, struct file *file, bool data_only)
{
    return disk_sync(disk_of(volume_node_of(file->inode)), fd_of(volume_file_of(file)), data_only);
}

static void volume_close(struct file *file)
{
    struct volume_node *node = volume_node_of(file->inode);
    struct volume_file *open_file = volume_file_of(file);

    if (open_file->own_fd >= 0) {
        volume_refresh(NULL, file->inode);
        host_expect_echo(node->host);
    }
    list_remove(&open_file->in_node);
    close_variable(&open_file->own_fd);
    if (open_file->shared)
        host_node_close(open_file->shared);
    host_node_put(open_file->shared);
    if (list_is_empty(&node->files)) {
        list_remove(&node->in_open_nodes);
        close_variable(&node->lock_fd);
        if (node->host->is_attached)
            host_node_release_slot(node->host);
        /* An idle descriptor would keep a removed file's blocks in use. */
        if (!node->host->is_attached && !node->host->opens)
            host_node_drop_descriptor(node->host);
    }
}

static bool volume_is_at_rest(struct file *file)
{
    const struct host_node *host = volume_node_of(file->inode)->host;

    return !host->attributes.screening && !host->is_remote;
}

static const struct file_ops volume_file_ops = {
    .read = volume_read,
    .write = volume_write,
    .pace = volume_pace,
    .seekable = true,
    .seek = volume_seek,
    .map_source = volume_map_source,
    .is_at_rest = volume_is_at_rest,
    .sync = volume_sync,
    .allocate = volume_allocate,
    .lock_on_host = volume_lock,
    .find_host_lock = volume_find_lock,
    .destroy = volume_close,
};

int volume_open(struct task *task, struct inode *inode, int flags, struct file **result)
{
    struct volume_node *node = volume_node_of(inode);
    AUTO_FREE struct volume_file *file = NEW(struct volume_file);
    int access = MIN(flags & O_ACCMODE, O_RDWR);

    if (!file)
        return -ENOMEM;
    if (access != O_RDONLY && host_node_check_alterable(task, node->host) < 0)
        return -EACCES;
    int fd = file->own_fd = take_fd(&node->created_fd);
    if (fd < 0 && access == O_RDONLY)
        fd = open_shared(file, node->host);
    else if (fd < 0)
        fd = file->own_fd = host_node_open_private(node->host, access);
    host_node_report_open(task, node->host, MIN(fd, 0));
    if (fd < 0)
        return fd;
    volume_follow_host(node);
    file_init(&file->file, &volume_file_ops, inode, flags);
    if (list_is_empty(&node->files))
        list_append(&volume_of(inode)->open_nodes, &node->in_open_nodes);
    list_append(&node->files, &file->in_node);
    *result = &TAKE(file)->file;
    return 0;
}
