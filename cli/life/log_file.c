#include "cli/life/log_file.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/host.h"
#include "base/listing.h"
#include "policy/path_text.h"

/* A file is finished once it has this many bytes. */
#define FILE_BYTES ((off_t)(8 * MIB))
#define HEADER offsetof(struct log_piece, bytes)

struct file_name {
    char text[sizeof("18446744073709551615")];
};

static struct file_name name_of(uint64_t number)
{
    struct file_name name;

    snprintf(name.text, sizeof(name.text), "%" PRIu64, number);
    return name;
}

static int open_folder(struct log_file *log, const struct sandbox_state *state)
{
    char path[PATH_MAX];

    path_text_join(path, state->folder, STATE_LOG);
    log->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return log->folder < 0 ? -errno : 0;
}

static int move_to(struct log_file *log, uint64_t number, int flags)
{
    int file = openat(log->folder, name_of(number).text, flags | O_CLOEXEC, 0600);

    if (file < 0)
        return -errno;
    close_variable(&log->file);
    log->file = file;
    log->number = number;
    log->offset = 0;
    return 0;
}

/* The lowest number after ours, or 0. */
static uint64_t find_next(const struct log_file *log)
{
    AUTO_LISTING DIR *listing = opendir(path_of_fd(log->folder).text);
    uint64_t next = 0;

    for (const struct dirent *entry; (entry = listing_next(listing));) {
        uint64_t number = strtoull(entry->d_name, NULL, 10);

        if (number > log->number && (!next || number < next))
            next = number;
    }
    return next;
}

/* Only a writer that is about to exit can still have the lock, since the sandbox's own is ours. */
int log_create(struct log_file *log, const struct sandbox_state *state)
{
    if (mkdirat(state->lock, STATE_LOG, 0700) < 0 && errno != EEXIST)
        return -errno;
    if (open_folder(log, state) < 0 || flock(log->folder, LOCK_EX) < 0)
        return -errno;
    for (uint64_t old; (old = find_next(log)); log->number = old)
        unlinkat(log->folder, name_of(old).text, 0);
    return move_to(log, log->number + 1, O_WRONLY | O_CREAT | O_EXCL);
}

void log_append(struct log_file *log, struct log_piece *piece, size_t size)
{
    if (log->offset >= FILE_BYTES) {
        unlinkat(log->folder, name_of(log->number - 1).text, 0);
        if (move_to(log, log->number + 1, O_WRONLY | O_CREAT | O_EXCL) < 0)
            return;
    }
    piece->size = htobe32((uint32_t)size);
    if (pwrite(log->file, piece, HEADER + size, log->offset) == (ssize_t)(HEADER + size))
        log->offset += (off_t)(HEADER + size);
    else if (ftruncate(log->file, log->offset) < 0)
        log->offset = FILE_BYTES;
}

/* The writer may remove a file between our listing and our opening it. */
static int advance(struct log_file *log)
{
    uint64_t before = log->number;
    int result = -ENOENT;

    for (uint64_t next; result == -ENOENT && (next = find_next(log)); log->number = next)
        result = move_to(log, next, O_RDONLY);
    log->has_skipped |= before && log->number > before + 1;
    return result;
}

int log_open(struct log_file *log, const struct sandbox_state *state)
{
    int result = open_folder(log, state);

    return result < 0 ? result : advance(log);
}

size_t log_read(struct log_file *log, struct log_piece *piece)
{
    if (log->offset >= FILE_BYTES && advance(log) < 0)
        return 0;

    size_t size = pread(log->file, piece, HEADER, log->offset) == HEADER ? be32toh(piece->size) : 0;
    if (!size || size > sizeof(piece->bytes) ||
        pread(log->file, piece->bytes, size, log->offset + (off_t)HEADER) != (ssize_t)size)
        return 0;
    log->offset += (off_t)(HEADER + size);
    return size;
}

bool log_has_writer(const struct log_file *log)
{
    return flock(log->folder, LOCK_SH | LOCK_NB) < 0 || flock(log->folder, LOCK_UN) < 0;
}

void log_close(struct log_file *log)
{
    close_variable(&log->file);
    close_variable(&log->folder);
}
