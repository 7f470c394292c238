/* Requests that look names up and open files. */
#include <fcntl.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/file/server.h"

static int look_up(const struct server *server, struct exchange *exchange, struct target target, struct sight *sight)
{
    int result = target_stat(server, target, &sight->status);

    if (result == 0)
        result = screen_target(server, target, sight, -1, SCREEN_STATUS);
    return result < 0 ? result : reply_with_entry(exchange, target, sight);
}

int serve_lookup(struct server *server, struct exchange *exchange)
{
    struct target target = read_target(server, &exchange->request);
    struct sight sight;

    return read_finished(&exchange->request) ? look_up(server, exchange, target, &sight) : -BREACH;
}

/* The host takes setuid bits and capabilities from a file on a write, but not on a store through a mapping. */
static int drop_privileges(const struct server *server, int fd, struct stat *status)
{
    if (server->config->sets_owners)
        return 0;
    /* Removing the attribute would need CAP_SETFCAP, but any change of owner clears it. */
    if (getxattr(fd_name_of(fd).text, "security.capability", NULL, 0) >= 0 &&
        fchownat(fd, "", (uid_t)-1, (gid_t)-1, AT_EMPTY_PATH) < 0)
        return -EACCES;
    if (!(status->st_mode & (S_ISUID | S_ISGID)))
        return 0;
    status->st_mode &= ~(mode_t)(S_ISUID | S_ISGID);
    return fchmodat(AT_FDCWD, fd_name_of(fd).text, status->st_mode & ALLPERMS, 0) < 0 ? -EACCES : 0;
}

static int open_regular(const struct server *server, struct target target, int access, struct sight *sight)
{
    AUTO_CLOSE int fd = target_open_regular(server, target, access, &sight->status);
    int result = fd < 0 ? fd : screen_target(server, target, sight, access == O_WRONLY ? -1 : fd, SCREEN_CONTENT);

    if (result < 0)
        return result;
    if (must_be_copied(target, sight->verdict))
        return access == O_RDONLY ? -FILE_ERROR_COPY : -EACCES;
    if (access == O_RDONLY)
        return take_fd(&fd);
    if ((result = drop_privileges(server, fd, &sight->status)) < 0)
        return result;
    give_to_guest(server, target, &sight->status);
    return take_fd(&fd);
}

int serve_open(struct server *server, struct exchange *exchange)
{
    struct target target = read_target(server, &exchange->request);
    uint32_t access = read_u32(&exchange->request);

    if (!read_finished(&exchange->request) || access > O_RDWR || (exchange->may_be_late && access != O_RDONLY))
        return -BREACH;
    struct sight sight;
    int result = reply_with_fd(exchange, open_regular(server, target, (int)access, &sight));
    if (result == 0)
        reply_with_sight(exchange, &sight);
    return result;
}

int serve_lookup_open(struct server *server, struct exchange *exchange)
{
    struct target target = read_target(server, &exchange->request);
    struct sight sight;
    int result = read_finished(&exchange->request) ? look_up(server, exchange, target, &sight) : -BREACH;

    if (result == 0 && S_ISREG(sight.status.st_mode) && !must_be_copied(target, sight.verdict) &&
        reply_with_fd(exchange, open_regular(server, target, O_RDONLY, &sight)) == 0)
        reply_with_sight(exchange, &sight);
    return result;
}

int serve_open_batch(struct server *server, struct exchange *exchange)
{
    struct target targets[FILE_BATCH_MAX];
    uint32_t count = read_u32(&exchange->request);

    if (count > FILE_BATCH_MAX)
        return -BREACH;
    for (uint32_t i = 0; i < count; i++)
        targets[i] = read_target(server, &exchange->request);
    if (!read_finished(&exchange->request))
        return -BREACH;

    int64_t deadline = deadline_after(BATCH_DURATION);
    for (uint32_t i = 0; i < count && (i == 0 || monotonic_now() < deadline); i++) {
        struct sight sight;
        int result = reply_with_fd(exchange, open_regular(server, targets[i], O_RDONLY, &sight));
        write_u32(&exchange->reply, (uint32_t)result);
        if (result == 0)
            reply_with_sight(exchange, &sight);
    }
    return 0;
}

static int reply_with_space(struct exchange *exchange, int fd)
{
    struct statfs host;

    if (MAY_STALL(fstatfs(fd, &host)) < 0)
        return -errno;
    struct file_space space = {
        .block_size = (uint64_t)host.f_frsize,
        .blocks = host.f_blocks,
        .free_blocks = host.f_bfree,
        .available_blocks = host.f_bavail,
        .files = host.f_files,
        .free_files = host.f_ffree,
    };
    write_fixed(&exchange->reply, &space, sizeof space);
    return 0;
}

int serve_statfs(struct server *server, struct exchange *exchange)
{
    const struct slot *slot = read_slot(server, &exchange->request);

    if (!read_finished(&exchange->request))
        return -BREACH;
    return slot->fd < 0 ? slot->fd : reply_with_space(exchange, slot->fd);
}

int serve_state_space(struct server *server, struct exchange *exchange)
{
    if (!read_finished(&exchange->request))
        return -BREACH;
    return server->spill < 0 ? -EOPNOTSUPP : reply_with_space(exchange, server->spill);
}
