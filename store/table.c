#include "store/table.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/host.h"
#include "base/memory.h"

#define MAGIC "agentsentry rows"
#define WRITE_BYTES (256 * KIB)

struct header {
    char magic[16];
    uint32_t version, count, anchored_count, anchored_checksum;
    uint64_t lists, checksum;
};

struct row_header {
    uint32_t checksum; /* of all that follows it in the row, seeded with the row's offset */
    uint32_t position, size;
};

static uint64_t checksum_of_header(const struct header *header)
{
    return hash_bytes(header, offsetof(struct header, checksum), 0);
}

static uint32_t checksum_of_row(const uint8_t *row, uint32_t size, uint64_t offset)
{
    return (uint32_t)hash_bytes(row + sizeof(uint32_t), sizeof(struct row_header) - sizeof(uint32_t) + size, offset);
}

/* Fills in `header` and `row` if a whole row begins there. */
static bool parse_row(const struct table *table, uint64_t offset, struct row_header *header, struct table_row *row)
{
    if (offset > table->size || table->size - offset < sizeof *header)
        return false;
    memcpy(header, table->bytes + offset, sizeof *header);
    if (header->size > table->size - offset - sizeof *header || header->position >= table->count ||
        header->checksum != checksum_of_row(table->bytes + offset, header->size, offset))
        return false;
    row->key = (const char *)table->bytes + offset + sizeof *header;
    size_t length = strnlen(row->key, header->size) + 1;
    row->entries = wire_reader_on(row->key + length, header->size - MIN(length, header->size));
    return length <= MIN(header->size, HELD_KEY_MAX) && held_key_is_storable(row->key);
}

/* Without memory for the list, every row is lost to this reader. */
static void salvage(struct table *table)
{
    struct row_header header;
    struct table_row row;
    uint32_t found = 0;

    table->salvaged = mem_alloc_array(table->count + 1UL, sizeof *table->salvaged);
    for (uint64_t offset = sizeof(struct header); table->salvaged && offset < table->size;) {
        bool is_whole = parse_row(table, offset, &header, &row) && !table->salvaged[header.position];
        if (is_whole)
            table->salvaged[header.position] = offset;
        found += is_whole;
        offset += is_whole ? sizeof header + header.size : 1;
    }
    table->has_lost_rows |= found != table->count;
    if (!table->salvaged)
        table->count = 0;
}

int table_open(struct table *table, int fd)
{
    struct header header = { 0 };
    struct stat status;

    *table = (struct table){ .fd = MAX(fd, -1) };
    int result = fd < 0 ? fd : host_fstat(fd, &status);
    if (result < 0)
        return result;
    void *bytes = status.st_size ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (bytes == MAP_FAILED)
        return -errno;
    table->bytes = bytes;
    table->size = (size_t)status.st_size;
    if (bytes && table->size >= sizeof header)
        memcpy(&header, bytes, sizeof header);

    bool has_header = header.checksum == checksum_of_header(&header);
    if (has_header && header.version > TABLE_VERSION)
        return -EPROTONOSUPPORT;
    table->count = has_header ? header.count : (uint32_t)(table->size / sizeof(struct row_header) + 1);
    table->anchored_count = header.anchored_count;
    table->anchored_checksum = header.anchored_checksum;
    table->lists = header.lists;
    if (!has_header ||
        header.lists + sizeof(uint64_t) * ((uint64_t)header.count + header.anchored_count) != table->size)
        salvage(table);
    return 0;
}

void table_close(struct table *table)
{
    if (table->bytes)
        munmap((void *)table->bytes, table->size);
    mem_free(table->salvaged);
    close_variable(&table->fd);
    *table = TABLE_CLOSED;
}

static uint64_t listed_offset(const struct table *table, uint64_t index)
{
    uint64_t offset;

    memcpy(&offset, table->bytes + table->lists + index * sizeof offset, sizeof offset);
    return offset;
}

bool table_read(struct table *table, uint32_t *position, struct table_row *row)
{
    struct row_header header;

    while (*position < table->count) {
        uint64_t offset = table->salvaged ? table->salvaged[*position] : listed_offset(table, *position);
        if (offset && parse_row(table, offset, &header, row) && header.position == *position)
            return true;
        if (table->salvaged)
            ++*position;
        else
            salvage(table);
    }
    return false;
}

void table_verify(struct table *table)
{
    struct table_row row;

    for (uint32_t position = 0; table_read(table, &position, &row);)
        position++;
}

static bool has_whole_anchors(const struct table *table)
{
    const uint8_t *list = table->bytes + table->lists + sizeof(uint64_t) * table->count;

    return (uint32_t)hash_bytes(list, sizeof(uint64_t) * table->anchored_count, 0) == table->anchored_checksum;
}

/* An anchored row's place in its list is never past its position, so a search of all rows can go on from there. */
bool table_read_anchored(struct table *table, uint32_t *position, struct table_row *row)
{
    struct row_header header;

    if (!table->salvaged && table->count && (*position || has_whole_anchors(table))) {
        if (*position >= table->anchored_count)
            return false;
        if (parse_row(table, listed_offset(table, (uint64_t)table->count + *position), &header, row))
            return true;
    }
    if (!table->salvaged)
        salvage(table);
    return table_read(table, position, row);
}

uint32_t table_seek(struct table *table, const char *key, bool passes_beneath)
{
    uint32_t low = 0, high = table->count;
    struct table_row row;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2, found = middle;
        int order = table_read(table, &found, &row) && found < high ? held_compare_paths(row.key, key) : 1;
        if (order < 0 || (passes_beneath && found < high && (order == 0 || held_key_beneath(row.key, key))))
            low = found + 1;
        else
            high = middle;
    }
    return low;
}

bool table_find(struct table *table, const char *key, struct table_row *row)
{
    uint32_t position = table_seek(table, key, false);

    return table_read(table, &position, row) && strcmp(row->key, key) == 0;
}

void table_decode(struct table *table, struct table_row row, struct held_entry *entry, struct held_entry *before)
{
    *entry = held_nothing(row.key);
    if (before)
        *before = *entry;
    if (held_entry_read(&row.entries, entry) &&
        (!before || !read_has_more(&row.entries) || held_entry_read(&row.entries, before)))
        return;
    table->has_lost_rows = true;
    *entry = held_nothing(row.key);
    if (before)
        *before = *entry;
}

static void flush(struct table_writer *writer, struct buffer *bytes)
{
    for (size_t done = 0; writer->result == 0 && !bytes->failed && done < bytes->size;) {
        long count = host_result(pwrite(writer->fd, bytes->data + done, bytes->size - done, (off_t)writer->written));
        writer->result = (int)MIN(count, 0);
        done += (size_t)MAX(count, 0);
        writer->written += (size_t)MAX(count, 0);
    }
    if (bytes->failed)
        writer->result = -ENOMEM;
    buffer_truncate(bytes, 0);
}

void table_write(struct table_writer *writer, const struct held_entry *entry, const struct held_entry *before)
{
    struct buffer *pending = &writer->pending;
    struct row_header header = { .position = (uint32_t)(writer->offsets.size / sizeof(uint64_t)) };
    size_t start = pending->size;

    writer->written = MAX(writer->written, sizeof(struct header));
    uint64_t offset = writer->written + start;
    buffer_append(pending, &header, sizeof header);
    buffer_append(pending, entry->key, strlen(entry->key) + 1);
    held_entry_write(pending, entry);
    if (before && before->kind != HELD_NOTHING)
        held_entry_write(pending, before);
    if (!pending->failed) {
        header.size = (uint32_t)(pending->size - start - sizeof header);
        memcpy(pending->data + start, &header, sizeof header);
        header.checksum = checksum_of_row((const uint8_t *)pending->data + start, header.size, offset);
        memcpy(pending->data + start, &header, sizeof header);
    }
    buffer_append(&writer->offsets, &offset, sizeof offset);
    if (held_is_anchored(entry))
        buffer_append(&writer->anchored, &offset, sizeof offset);
    if (pending->size >= WRITE_BYTES)
        flush(writer, pending);
}

long table_finish(struct table_writer *writer)
{
    struct header header = {
        .version = TABLE_VERSION,
        .count = (uint32_t)(writer->offsets.size / sizeof(uint64_t)),
        .anchored_count = (uint32_t)(writer->anchored.size / sizeof(uint64_t)),
        .anchored_checksum = (uint32_t)hash_bytes(buffer_text(&writer->anchored), writer->anchored.size, 0),
        .lists = MAX(writer->written, sizeof header) + writer->pending.size,
    };

    memcpy(header.magic, MAGIC, sizeof header.magic);
    header.checksum = checksum_of_header(&header);
    writer->written = MAX(writer->written, sizeof header);
    flush(writer, &writer->pending);
    flush(writer, &writer->offsets);
    flush(writer, &writer->anchored);
    writer->written = 0;
    buffer_append(&writer->pending, &header, sizeof header);
    flush(writer, &writer->pending);
    buffer_free(&writer->pending);
    buffer_free(&writer->offsets);
    buffer_free(&writer->anchored);
    return writer->result < 0 ? writer->result : (long)header.count;
}
