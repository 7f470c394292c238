#include "secrets/git_index.h"

#include <limits.h>

#define HEADER_BYTES 12
#define CTIME_OFFSET 0
#define MTIME_OFFSET 8
#define MODE_OFFSET 24
#define SIZE_OFFSET 36
#define OBJECT_OFFSET 40
#define FLAG_ASSUME_UNCHANGED 0x8000
#define FLAG_EXTENDED 0x4000
/* Among the extended flags. */
#define FLAG_SKIP_WORKTREE 0x4000
#define FLAG_INTENT 0x2000
#define NAME_LENGTH_MASK 0xfff
#define SHA1_BYTES 20
#define SHA256_BYTES 32

struct reader {
    struct slice rest;
    size_t id_size;
    bool is_packed; /* each path says how much it keeps of the one before */
    size_t length;
    char path[4 * PATH_MAX];
};

static uint32_t big_endian(const char *bytes, size_t size)
{
    uint32_t value = 0;

    for (size_t index = 0; index < size; index++)
        value = value << 8 | (uint8_t)bytes[index];
    return value;
}

size_t git_index_count(struct slice index)
{
    if (slice_size(index) < HEADER_BYTES || !slice_starts_with(index, "DIRC"))
        return 0;
    size_t count = big_endian(index.start + 8, 4);
    return count <= slice_size(index) / (OBJECT_OFFSET + SHA1_BYTES) ? count : 0;
}

/* Reads a packed path. Returns its terminating NUL, or NULL. */
static const char *unpack_path(struct reader *reader, const char *at)
{
    size_t dropped = 0;

    for (bool goes_on = true; goes_on; at++) {
        if (at == reader->rest.end || dropped > sizeof(reader->path))
            return NULL;
        goes_on = *at & 0x80;
        dropped = (dropped << 7 | (*at & 0x7f)) + goes_on;
    }
    const char *end = memchr(at, '\0', (size_t)(reader->rest.end - at));
    if (!end || dropped > reader->length || reader->length - dropped + (size_t)(end - at) > sizeof(reader->path))
        return NULL;
    memcpy(reader->path + reader->length - dropped, at, (size_t)(end - at));
    reader->length += (size_t)(end - at) - dropped;
    return end;
}

static bool read_entry(struct reader *reader, struct git_entry *entry)
{
    const char *start = reader->rest.start;
    size_t fixed = OBJECT_OFFSET + reader->id_size + 2;

    if (slice_size(reader->rest) <= fixed + 2)
        return false;
    uint32_t flags = big_endian(start + fixed - 2, 2);
    uint32_t extended = flags & FLAG_EXTENDED ? big_endian(start + fixed, 2) : 0;
    const char *name = start + fixed + (flags & FLAG_EXTENDED ? 2 : 0);
    const char *end =
        reader->is_packed ? unpack_path(reader, name) : memchr(name, '\0', (size_t)(reader->rest.end - name));
    if (!end)
        return false;
    *entry = (struct git_entry){
        .path = reader->is_packed ? slice_of(reader->path, reader->length) : (struct slice){ name, end },
        .mode = slice_of(start + MODE_OFFSET, 4),
        .staged = { start + OBJECT_OFFSET, end },
        .stamp = big_endian(start + MTIME_OFFSET, 4) ^ big_endian(start + MTIME_OFFSET + 4, 4),
        .change_stamp = big_endian(start + CTIME_OFFSET, 4) ^ big_endian(start + CTIME_OFFSET + 4, 4),
        .object = slice_of(start + OBJECT_OFFSET, reader->id_size),
        .size = big_endian(start + SIZE_OFFSET, 4),
        .is_intent = extended & FLAG_INTENT,
        .is_unwatched = (flags & FLAG_ASSUME_UNCHANGED) || (extended & FLAG_SKIP_WORKTREE),
    };
    size_t size = (size_t)(end + 1 - start);
    reader->rest.start += MIN(reader->is_packed ? size : ALIGN_UP(size, 8), slice_size(reader->rest));
    return MIN(slice_size(entry->path), NAME_LENGTH_MASK) == (flags & NAME_LENGTH_MASK);
}

static bool read_entries(struct slice index, size_t id_size, git_entry_visitor *visit, void *context)
{
    struct reader reader = { { index.start + HEADER_BYTES, index.end }, id_size, big_endian(index.start + 4, 4) == 4 };
    struct git_entry entry;

    for (uint32_t left = big_endian(index.start + 8, 4); left > 0; left--) {
        if (!read_entry(&reader, &entry))
            return false;
        if (visit)
            visit(context, &entry);
    }
    return slice_size(reader.rest) >= id_size && !slice_starts_with(reader.rest, "link");
}

bool git_index_visit(struct slice index, git_entry_visitor *visit, void *context)
{
    if (slice_size(index) < HEADER_BYTES || !slice_starts_with(index, "DIRC"))
        return false;
    /* Only the repository's settings say which hash it uses, but the wrong one never parses. */
    size_t id_size = read_entries(index, SHA1_BYTES, NULL, NULL) ? SHA1_BYTES : SHA256_BYTES;
    return (id_size == SHA1_BYTES || read_entries(index, id_size, NULL, NULL)) &&
           read_entries(index, id_size, visit, context);
}
