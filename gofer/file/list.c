/* Lists directories, with the attributes of every entry that the guest may see. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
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

static bool is_full(const struct exchange *exchange)
{
    return exchange->reply.capacity - exchange->reply.size < LISTING_RESERVE;
}

/* Appends entries until the directory ends or the reply is full. */
static int list_entries(struct server *server, struct exchange *exchange, struct listing *listing, int directory)
{
    for (;;) {
        ssize_t size = MAY_STALL(getdents64(directory, server->scratch, LISTING_BATCH_BYTES));
        if (size < 0)
            return -errno;
        if (size == 0) {
            listing->flags |= FILE_LIST_DONE;
            return 0;
        }
        for (ssize_t position = 0; position < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(server->scratch + position);
            if (is_full(exchange))
                return 0;
            list_entry(server, exchange, listing, entry);
            listing->cookie = (uint64_t)entry->d_off;
            position += entry->d_reclen;
        }
    }
}

static int reply_with_listing(struct server *server, struct exchange *exchange, struct listing *listing)
{
    if (listing->slot->fd < 0)
        return listing->slot->fd;
    AUTO_CLOSE int directory = open_directory(listing->slot);
    if (directory < 0)
        return directory;
    struct stat status;
    if (listing->slot->mount->public_only &&
        (MAY_STALL(host_fstat(directory, &status)) < 0 || !(status.st_mode & S_IROTH)))
        return -EACCES;
    if (listing->cookie && lseek(directory, (off_t)listing->cookie, SEEK_SET) < 0)
        return -errno;

    write_u32(&exchange->reply, 0);
    struct wire_writer time = exchange->reply;
    write_u64(&exchange->reply, 0);
    int result = list_entries(server, exchange, listing, directory);
    write_u64(&time, (uint64_t)monotonic_now());
    write_string(&exchange->reply, "");
    write_u64(&exchange->reply, listing->cookie);
    write_u32(&exchange->reply, listing->flags);
    return result;
}

int serve_list(struct server *server, struct exchange *exchange)
{
    struct listing listings[FILE_BATCH_MAX];
    uint32_t count = read_u32(&exchange->request);

    if (count > FILE_BATCH_MAX)
        return -BREACH;
    for (uint32_t i = 0; i < count; i++) {
        listings[i] = (struct listing){ .slot = read_slot(server, &exchange->request) };
        listings[i].cookie = read_u64(&exchange->request);
    }
    if (!read_finished(&exchange->request))
        return -BREACH;

    int64_t deadline = deadline_after(BATCH_DURATION);
    for (uint32_t i = 0; i < count && (i == 0 || (!is_full(exchange) && monotonic_now() < deadline)); i++) {
        size_t start = exchange->reply.size;
        int result = reply_with_listing(server, exchange, &listings[i]);
        if (result < 0) {
            exchange->reply.size = start;
            write_u32(&exchange->reply, (uint32_t)result);
        }
    }
    return 0;
}
