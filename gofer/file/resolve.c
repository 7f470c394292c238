/* Reaches host objects one name at a time, without ever following a link. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/file/server.h"

struct fd_name fd_name_of(int fd)
{
    struct fd_name name;
    snprintf(name.text, sizeof name.text, "%d", fd);
    return name;
}

static int open_how(int directory, const char *name, int flags, mode_t mode, uint64_t resolve)
{
    /* Should the host swap a FIFO or a terminal in, or hold a lease, the open must not wait or take it. */
    int care = flags & O_PATH ? O_CLOEXEC : O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    struct open_how how = { .flags = (uint32_t)(flags | care), .mode = mode, .resolve = resolve };

    return (int)host_result(syscall(SYS_openat2, directory, name, &how, sizeof how));
}

int open_beneath(int directory, const char *name, int flags, mode_t mode)
{
    return open_how(directory, name, flags | O_NOFOLLOW, mode, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

int open_again(int fd, int flags)
{
    return open_how(AT_FDCWD, fd_name_of(fd).text, flags, 0, 0);
}

int target_stat(const struct server *server, struct target target, struct stat *status)
{
    if (target.slot->fd < 0)
        return target.slot->fd;
    if (fstatat(target.slot->fd, target.name, status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return -errno;
    return check_visible(server, target, status);
}

int target_open(const struct server *server, struct target target, int flags, struct stat *status)
{
    const struct slot *slot = target.slot;

    if (slot->fd < 0)
        return slot->fd;
    AUTO_CLOSE int fd = target.name[0] ? open_beneath(slot->fd, target.name, flags, 0) : open_again(slot->fd, flags);
    if (fd < 0)
        return fd;
    int result = host_fstat(fd, status);
    if (result == 0)
        result = check_visible(server, target, status);
    if (result == 0 && status->st_dev != slot->device && is_kernel_filesystem(fd))
        result = -EACCES;
    return result < 0 ? result : take_fd(&fd);
}
