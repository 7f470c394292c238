/* Each side is read as a stream, and a window of its lines is compared by their hashes. */
#include "review/diff/line_count.h"

#include <stdio.h>

#include "base/host.h"
#include "review/diff/versions.h"
#include "review/line_diff.h"
#include "secrets/text/slice.h"

#define WINDOW_LINES ((size_t)32768)
#define PIECE_BYTES 1024

struct window {
    FILE *stream; /* NULL for no content */
    off_t unread;
    struct buffer hashes;
    struct lines lines; /* each is one of the hashes */
};

static void window_close(struct window *window)
{
    if (window->stream)
        fclose(window->stream);
    buffer_free(&window->hashes);
    lines_free(&window->lines);
}

static int window_open(struct window *window, struct version *version)
{
    struct stat status = { .st_size = (off_t)version->content.size };

    if (version->file >= 0 && fstat(version->file, &status) < 0)
        return -errno;
    window->unread = status.st_size;
    if (window->unread == 0)
        return 0;
    window->stream =
        version->file >= 0 ? fdopen(version->file, "r") : fmemopen(version->content.data, version->content.size, "r");
    if (!window->stream)
        return -errno;
    version->file = -1;
    rewind(window->stream);
    return 0;
}

static uint64_t hash_next_line(struct window *window)
{
    char piece[PIECE_BYTES];
    uint64_t hash = (uintptr_t)hash_next_line;
    size_t size = 0;

    for (int byte = 0; byte != '\n' && window->unread > 0;) {
        byte = getc_unlocked(window->stream);
        window->unread = byte == EOF ? 0 : window->unread - 1;
        piece[size++] = (char)byte;
        if (size == sizeof(piece)) {
            hash = hash_bytes(piece, size, hash);
            size = 0;
        }
    }
    return hash_bytes(piece, size, hash);
}

static int window_fill(struct window *window)
{
    while (window->unread > 0 && window->hashes.size < WINDOW_LINES * sizeof(uint64_t) && !window->hashes.failed) {
        uint64_t hash = hash_next_line(window);
        buffer_append(&window->hashes, &hash, sizeof(hash));
    }
    if (window->stream && ferror(window->stream))
        return -EIO;
    lines_free(&window->lines);
    return window->hashes.failed
               ? -ENOMEM
               : lines_split_evenly(&window->lines, window->hashes.data, window->hashes.size, sizeof(uint64_t));
}

/* Lines after the last common one may yet match some that have not been read. */
static size_t count_settled(const struct window *window)
{
    size_t count = window->lines.count;

    while (count && window->lines.items[count - 1].is_changed)
        count--;
    return count;
}

/* Drops the first lines, and returns how many of them have changed. */
static size_t window_advance(struct window *window, size_t count)
{
    size_t changed = 0;

    for (size_t index = 0; index < count; index++)
        changed += window->lines.items[index].is_changed;
    if (count)
        buffer_drop_front(&window->hashes, count * sizeof(uint64_t));
    return changed;
}

/* Most windows of a long file are the same on both sides, or have nothing to be set against. */
static int compare_windows(struct window *old, struct window *new)
{
    if (slice_equals(buffer_slice(&old->hashes), buffer_slice(&new->hashes)))
        return 0;
    if (old->lines.count && new->lines.count)
        return lines_compare(&old->lines, &new->lines);
    struct lines *only = old->lines.count ? &old->lines : &new->lines;
    for (size_t index = 0; index < only->count; index++)
        only->items[index].is_changed = true;
    return 0;
}

static int count_lines(struct window *old, struct window *new, struct line_count *count)
{
    for (bool is_last = false; !is_last;) {
        int result = window_fill(old) ?: window_fill(new) ?: compare_windows(old, new);
        if (result < 0)
            return result;
        is_last = old->unread == 0 && new->unread == 0;
        size_t of_old = is_last ? old->lines.count : count_settled(old);
        size_t of_new = is_last ? new->lines.count : count_settled(new);
        /* With so little in common, the side that has more to come is taken to have a long run of its own. */
        if (!is_last && MAX(of_old, of_new) < WINDOW_LINES / 2)
            *(old->unread > new->unread ? &of_old : &of_new) = WINDOW_LINES / 2;
        count->deletions += window_advance(old, of_old);
        count->insertions += window_advance(new, of_new);
    }
    return 0;
}

int line_count_measure(const struct change *change, struct line_count *count)
{
    AUTO_VERSIONS struct versions versions = NO_VERSIONS;
    CLEANUP(window_close) struct window old = { 0 }, new = { 0 };

    int result = versions_open(&versions, change);
    *count = (struct line_count){ .is_binary = versions_are_binary(&versions) };
    if (result < 0 || count->is_binary)
        return result;
    return window_open(&old, &versions.old) ?: window_open(&new, &versions.new) ?: count_lines(&old, &new, count);
}
