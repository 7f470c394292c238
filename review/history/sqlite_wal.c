#include "review/history/sqlite_wal.h"

#include <endian.h>
#include <string.h>
#include <unistd.h>

#define DATABASE_MAGIC "SQLite format 3"
#define WAL_MODE 2
#define PAGE_MIN 512
#define LOG_MAGIC 0x377f0682 /* its last bit is set if the checksums are of big-endian words */
#define LOG_VERSION 3007000

/* Every field of these is big-endian. */
struct database_header {
    char magic[sizeof(DATABASE_MAGIC)];
    uint16_t page_size; /* 1 stands for the largest */
    uint8_t write_version, read_version;
};

struct log_header {
    uint32_t magic, version, page_size, checkpoint, salts[2], sums[2];
};

struct frame_header {
    uint32_t page, committed, salts[2], sums[2];
};

uint32_t sqlite_page_size(int database)
{
    struct database_header header;

    if (pread(database, &header, sizeof(header), 0) != sizeof(header) ||
        memcmp(header.magic, DATABASE_MAGIC, sizeof(header.magic)) != 0 || header.read_version != WAL_MODE)
        return 0;
    uint32_t size = be16toh(header.page_size) == 1 ? SQLITE_PAGE_MAX : be16toh(header.page_size);
    return size >= PAGE_MIN && (size & (size - 1)) == 0 ? size : 0;
}

static void add_to_sums(struct wal_reader *reader, const void *bytes, size_t size)
{
    const uint32_t *words = bytes;

    for (size_t index = 0; index < size / sizeof(*words); index++)
        reader->sums[index % 2] +=
            (reader->is_big_endian ? be32toh(words[index]) : le32toh(words[index])) + reader->sums[1 - index % 2];
}

static bool sums_are(const struct wal_reader *reader, const uint32_t stored[static 2])
{
    return reader->sums[0] == be32toh(stored[0]) && reader->sums[1] == be32toh(stored[1]);
}

bool wal_start(struct wal_reader *reader, int file, uint32_t page_size)
{
    struct log_header header;
    ssize_t size = file < 0 ? 0 : pread(file, &header, sizeof(header), 0);

    *reader = (struct wal_reader){ -1, page_size, .offset = sizeof(header) };
    if (size != sizeof(header))
        return size == 0;
    reader->file = file;
    reader->is_big_endian = be32toh(header.magic) & 1;
    memcpy(reader->salts, header.salts, sizeof(header.salts));
    add_to_sums(reader, &header, offsetof(struct log_header, sums));
    return (be32toh(header.magic) & ~1U) == LOG_MAGIC && be32toh(header.version) == LOG_VERSION &&
           be32toh(header.page_size) == page_size && sums_are(reader, header.sums);
}

bool wal_next(struct wal_reader *reader, struct wal_frame *frame)
{
    struct frame_header header;

    frame->offset = reader->offset + (off_t)sizeof(header);
    if (reader->file < 0 || pread(reader->file, &header, sizeof(header), reader->offset) != sizeof(header) ||
        memcmp(header.salts, reader->salts, sizeof(header.salts)) != 0 ||
        pread(reader->file, frame->content, reader->page_size, frame->offset) != reader->page_size)
        return false;
    add_to_sums(reader, &header, offsetof(struct frame_header, salts));
    add_to_sums(reader, frame->content, reader->page_size);
    frame->page = be32toh(header.page);
    frame->committed = be32toh(header.committed);
    reader->offset = frame->offset + reader->page_size;
    return frame->page && sums_are(reader, header.sums);
}
