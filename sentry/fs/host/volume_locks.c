/*
 * Mirrors the guests' file locks on the host, where the whole sandbox is one owner. It locks through a description of
 * its own, which is never mapped: one that a guest had been given would keep its locks for as long as the mapping.
 */
#include <sys/file.h>

#include "base/host.h"
#include "sentry/fs/host/volume_node.h"

static int lock_fd_of(const struct file *file)
{
    struct volume_node *node = volume_node_of(file->inode);

    if (node->lock_fd >= 0)
        return node->lock_fd;
    /* Guests may lock for reading through one file and for writing through another, so ask for all that is allowed. */
    int fd = host_node_open_private(node->host, O_RDWR);
    if (fd == -EACCES || fd == -EPERM || fd == -EROFS || fd == -ETXTBSY)
        fd = host_node_open_private(node->host, MIN(file->flags & O_ACCMODE, O_RDWR));
    node->lock_fd = MAX(fd, -1);
    return fd;
}

static struct flock range_of(const struct host_lock *lock)
{
    return (struct flock){
        .l_type = lock->type,
        .l_whence = SEEK_SET,
        .l_start = lock->start,
        .l_len = lock->end == INT64_MAX ? 0 : lock->end - lock->start + 1,
    };
}

int volume_lock(struct file *file, const struct host_lock *lock)
{
    if (lock->type == F_UNLCK && volume_node_of(file->inode)->lock_fd < 0)
        return 0;
    int fd = lock_fd_of(file);
    /* A file that the host will not open again, having no name or no permissions, is locked among guests only. */
    if (fd < 0)
        return fd == -ENOENT || fd == -EACCES ? 0 : -ENOLCK;

    if (lock->whole_file) {
        int operation = lock->type == F_UNLCK ? LOCK_UN : lock->type == F_WRLCK ? LOCK_EX : LOCK_SH;
        return (int)host_result(flock(fd, operation | LOCK_NB));
    }
    struct flock range = range_of(lock);
    int result = (int)host_result(fcntl(fd, F_OFD_SETLK, &range));
    return result == -EBADF ? -ENOLCK : result;
}

bool volume_find_lock(struct file *file, struct host_lock *lock)
{
    struct flock range = range_of(lock);
    int fd = lock_fd_of(file);

    if (fd < 0 || fcntl(fd, F_OFD_GETLK, &range) < 0 || range.l_type == F_UNLCK)
        return false;
    lock->type = range.l_type;
    lock->start = range.l_start;
    lock->end = range.l_len ? range.l_start + range.l_len - 1 : INT64_MAX;
    return true;
}
