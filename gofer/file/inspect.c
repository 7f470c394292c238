/* Requests that look names up, list directories and open files. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/file/server.h"

#define LISTING_BATCH_BYTES (16 * KIB)
/* The longest entry of a listing, and what ends the reply. */
#define LISTING_RESERVE (NAME_MAX + sizeof(struct file_attributes) + PATH_MAX + 64)

struct listing {
    struct slot *slot;
    uint64_t cookie;
    uint32_t flags; /* FILE_LIST_* */
};

int serve_lookup(struct server *server, struct exchange *exchange)
{
    struct target target = read_target(server, &exchange->request);

    if (!read_finished(&exchange->request))
        return -BREACH;
    struct sight sight;
    int result = target_stat(server, target, &sight.status);
    if (result == 0)
        result = screen_target(server, target, &sight, -1, SCREEN_STATUS);
    return result < 0 ? result : reply_with_entry(exchange, target, &sight);
}

/* For an entry whose status the host refuses. */
static int reply_with_name_only(const struct server *server, struct exchange *exchange, struct target target,
                                const struct dirent64 *entry)
{
    struct stat status = { .st_ino = entry->d_ino, .st_mode = DTTOIF(entry->d_type) };
    int result = check_visible(server, target, &status);

    status.st_mode |= FILE_MODE_NAME_ONLY;
    reply_with_attributes(exchange, &status);
    if (S_ISLNK(status.st_mode))
        write_string(&exchange->reply, "");
    return result;
}

static void list_entry(const struct server *server, struct exchange *exchange, struct listing *listing,
                       const struct dirent64 *entry)
{
    struct target target = { listing->slot, entry->d_name };
    size_t start = exchange->reply.size;
    struct sight sight;

    if (!strcmp(target.name, ".") || !strcmp(target.name, ".."))
        return;
    write_string(&exchange->reply, target.name);
    int result = target_stat(server, target, &sight.status);
    if (result == 0)
        result = screen_target(server, target, &sight, -1, SCREEN_LISTING);
    if (result == 0 && sight.verdict.outcome == SCREEN_UNREAD)
        sight.status = (struct stat){ .st_ino = sight.status.st_ino, .st_mode = S_IFREG | FILE_MODE_NAME_ONLY };
    if (result == 0)
        result = reply_with_entry(exchange, target, &sight);
    else if (result == -EACCES)
        result = reply_with_name_only(server, exchange, target, entry);
    if (result < 0)
        exchange->reply.size = start;
    if (result < 0 && result != -ENOENT)
        listing->flags |= FILE_LIST_FILTERED;
}

static int open_directory(const struct slot *slot)
{
    int fd = open_beneath(slot->fd, ".", O_RDONLY | O_DIRECTORY, 0);

    /* The slower way needs no right to search it. */
    return fd == -EACCES ? open_again(slot->fd, O_RDONLY | O_DIRECTORY) : fd;
}

/* Appends entries until the directory ends or the reply is full. */
static int list_entries(struct server *server, struct exchange *exchange, struct listing *listing, int directory)
{
    for (;;) {
        ssize_t size = getdents64(directory, server->scratch, LISTING_BATCH_BYTES);
        if (size < 0)
            return -errno;
        if (size == 0) {
            listing->flags |= FILE_LIST_DONE;
            return 0;
        }
        for (ssize_t position = 0; position < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(server->scratch + position);
            if (exchange->reply.capacity - exchange->reply.size < LISTING_RESERVE)
                return 0;
            list_entry(server, exchange, listing, entry);
            listing->cookie = (uint64_t)entry->d_off;
            position += entry->d_reclen;
        }
    }
}

int serve_list(struct server *server, struct exchange *exchange)
{
    struct listing listing = { .slot = read_slot(server, &exchange->request) };

    listing.cookie = read_u64(&exchange->request);
    if (!read_finished(&exchange->request))
        return -BREACH;
    if (listing.slot->fd < 0)
        return listing.slot->fd;

    AUTO_CLOSE int directory = open_directory(listing.slot);
    if (directory < 0)
        return directory;
    struct stat status;
    if (listing.slot->mount->public_only && (host_fstat(directory, &status) < 0 || !(status.st_mode & S_IROTH)))
        return -EACCES;
    if (listing.cookie && lseek(directory, (off_t)listing.cookie, SEEK_SET) < 0)
        return -errno;

    int result = list_entries(server, exchange, &listing, directory);
    write_string(&exchange->reply, "");
    write_u64(&exchange->reply, listing.cookie);
    write_u32(&exchange->reply, listing.flags);
    return result;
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

    if (!read_finished(&exchange->request) || access > O_RDWR)
        return -BREACH;
    struct sight sight;
    int result = reply_with_fd(exchange, open_regular(server, target, (int)access, &sight));
    if (result == 0)
        reply_with_sight(exchange, &sight);
    return result;
}

int serve_open_batch(struct server *server, struct exchange *exchange)
{
    struct slot *slot = read_slot(server, &exchange->request);
    uint32_t count = read_u32(&exchange->request);
    const char *names[FILE_OPEN_BATCH_MAX];

    if (count > FILE_OPEN_BATCH_MAX)
        return -BREACH;
    for (uint32_t i = 0; i < count; i++)
        names[i] = read_name(&exchange->request);
    if (!read_finished(&exchange->request))
        return -BREACH;

    for (uint32_t i = 0; i < count; i++) {
        struct sight sight;
        int result = reply_with_fd(exchange, open_regular(server, (struct target){ slot, names[i] }, O_RDONLY, &sight));
        write_u32(&exchange->reply, (uint32_t)result);
        if (result == 0)
            reply_with_sight(exchange, &sight);
    }
    return 0;
}

static int reply_with_space(struct exchange *exchange, int fd)
{
    struct statfs host;

    if (fstatfs(fd, &host) < 0)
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
