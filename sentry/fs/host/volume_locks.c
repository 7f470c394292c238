/*
 * Mirrors the guests' file locks on the host, where the whole sandbox is one owner. It locks through a description of
 * its own, which is never mapped: one that a guest had been given would keep its locks for as long as the mapping.
 */
#include <sys/file.h>

#include "base/host.h"
#include "sentry/fs/host/volume_node.h"

/* Guests may lock for reading through one file and for writing through another, so ask for all that the host allows. */
static int open_for_locks(const struct volume_node *node, const struct file *file)
{
    int fd = host_node_open_private(node->host, O_RDWR);
    bool is_refused = fd == -EACCES || fd == -EPERM || fd == -EROFS || fd == -ETXTBSY;

    return is_refused ? host_node_open_private(node->host, MIN(file->flags & O_ACCMODE, O_RDWR)) : fd;
}

static int lock_descriptor(int fd, const struct host_lock *lock)
{
    if (lock->whole_file) {
        int operation = lock->type == F_UNLCK ? LOCK_UN : lock->type == F_WRLCK ? LOCK_EX : LOCK_SH;
        return (int)host_result(flock(fd, operation | LOCK_NB));
    }
    struct flock range = {
        .l_type = lock->type,
        .l_whence = SEEK_SET,
        .l_start = lock->start,
        .l_len = lock->end == INT64_MAX ? 0 : lock->end - lock->start + 1,
    };
    return (int)host_result(fcntl(fd, F_OFD_SETLK, &range));
}

int volume_lock(struct file *file, const struct host_lock *lock)
{
    struct volume_node *node = volume_node_of(file->inode);

    if (node->lock_fd < 0 && lock->type == F_UNLCK)
        return 0;
    if (node->lock_fd < 0)
        node->lock_fd = open_for_locks(node, file);
    /* A file that the host will not open again, having no name or no permissions, is locked among guests only. */
    if (node->lock_fd < 0)
        return node->lock_fd == -ENOENT || node->lock_fd == -EACCES ? 0 : -ENOLCK;
    int result = lock_descriptor(node->lock_fd, lock);
    return result == -EBADF ? -ENOLCK : result;
}
