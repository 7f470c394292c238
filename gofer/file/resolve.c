/* Reaches host objects one name at a time, without ever following a link. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>

#include "base/host.h"
#include "gofer/file/server.h"

struct fd_name fd_name_of(int fd)
{
    struct fd_name name;
    snprintf(name.text, sizeof name.text, "%d", fd);
    return name;
}

int open_beneath(int directory, const char *name, int flags, mode_t mode)
{
    return MAY_STALL(host_open(directory, name, flags | O_NOFOLLOW, mode, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS));
}

int open_again(int fd, int flags)
{
    return MAY_STALL(host_open(AT_FDCWD, fd_name_of(fd).text, flags, 0, 0));
}

int target_stat(const struct server *server, struct target target, struct stat *status)
{
    if (target.slot->fd < 0)
        return target.slot->fd;
    if (MAY_STALL(fstatat(target.slot->fd, target.name, status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) < 0)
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
    int result = MAY_STALL(host_fstat(fd, status));
    if (result == 0)
        result = check_visible(server, target, status);
    if (result == 0 && status->st_dev != slot->device && is_kernel_filesystem(fd))
        result = -EACCES;
    return result < 0 ? result : take_fd(&fd);
}

int target_open_regular(const struct server *server, struct target target, int access, struct stat *status)
{
    /* Look first: merely opening a device can have an effect. */
    int result = target_stat(server, target, status);
    if (result < 0)
        return result;
    if (!S_ISREG(status->st_mode))
        return -ESTALE;
    if (access != O_RDONLY && (result = check_writable(server, target)) < 0)
        return result;

    AUTO_CLOSE int fd = target_open(server, target, access, status);
    return fd < 0 || S_ISREG(status->st_mode) ? take_fd(&fd) : -ESTALE;
}
