/* Encodes and decodes the journal of held changes. */
#include "store/journal.h"

#include <linux/limits.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/host.h"
#include "base/memory.h"

static uint32_t checksum_of(const void *records, uint32_t size)
{
    return XXH32(records, size, size);
}

struct journal_header journal_new_header(void)
{
    struct journal_header header = { .version = JOURNAL_VERSION };

    memcpy(header.magic, JOURNAL_MAGIC, sizeof header.magic);
    return header;
}

void journal_frame_begin(struct wire_writer *frame)
{
    write_fixed(frame, &(struct journal_frame){ 0 }, sizeof(struct journal_frame));
}

void journal_frame_end(struct wire_writer *frame)
{
    if (frame->failed)
        return;
    struct journal_frame header = { .size = (uint32_t)(frame->size - sizeof header) };
    header.checksum = checksum_of(frame->data + sizeof header, header.size);
    memcpy(frame->data, &header, sizeof header);
}

void journal_write_record(struct wire_writer *frame, const struct journal_record *record)
{
    write_u32(frame, record->type);
    switch (record->type) {
    case JOURNAL_NODE:
        write_fixed(frame, &record->node, sizeof record->node);
        write_string(frame, record->text ? record->text : "");
        break;
    case JOURNAL_LINK:
    case JOURNAL_UNLINK:
        write_u64(frame, record->directory);
        write_string(frame, record->text);
        if (record->type == JOURNAL_LINK)
            write_u64(frame, record->node.id);
        break;
    case JOURNAL_BASE:
        write_string(frame, record->text);
        write_fixed(frame, &record->base, sizeof record->base);
        break;
    case JOURNAL_SET_XATTR:
    case JOURNAL_REMOVE_XATTR:
        write_u64(frame, record->node.id);
        write_string(frame, record->text);
        if (record->type == JOURNAL_SET_XATTR)
            write_bytes(frame, record->value, record->value_size);
        break;
    }
}

static bool is_plain_path(const char *path)
{
    for (;;) {
        size_t length = strcspn(path, "/");
        if (length > NAME_MAX || (length <= 2 && strspn(path, ".") == length))
            return false;
        if (!path[length])
            return true;
        path += length + 1;
    }
}

static bool read_record(struct wire_reader *frame, struct journal_record *record)
{
    *record = (struct journal_record){ .type = read_u32(frame) };
    switch (record->type) {
    case JOURNAL_NODE:
        read_fixed(frame, &record->node, sizeof record->node);
        record->text = read_string(frame, PATH_MAX - 1);
        return !frame->failed;
    case JOURNAL_LINK:
    case JOURNAL_UNLINK:
        record->directory = read_u64(frame);
        record->text = read_name(frame);
        if (record->type == JOURNAL_LINK)
            record->node.id = read_u64(frame);
        return !frame->failed;
    case JOURNAL_BASE:
        record->text = read_string(frame, JOURNAL_PATH_MAX - 1);
        read_fixed(frame, &record->base, sizeof record->base);
        return !frame->failed && is_plain_path(record->text);
    case JOURNAL_SET_XATTR:
    case JOURNAL_REMOVE_XATTR:
        record->node.id = read_u64(frame);
        record->text = read_string(frame, XATTR_NAME_MAX);
        if (record->type == JOURNAL_SET_XATTR)
            record->value = read_bytes(frame, &record->value_size);
        return !frame->failed && record->value_size <= XATTR_SIZE_MAX;
    }
    return false;
}

long journal_read_all(int fd, void **bytes)
{
    struct stat status;
    long size = host_fstat(fd, &status);

    if (size < 0 || status.st_size == 0)
        return size;
    if (!(*bytes = mem_alloc_raw((size_t)status.st_size)))
        return -ENOMEM;
    while (size < status.st_size) {
        long count = host_result(pread(fd, (char *)*bytes + size, (size_t)(status.st_size - size), size));
        if (count <= 0)
            return count < 0 ? count : size;
        size += count;
    }
    return size;
}

static int check_header(const void *journal, size_t size)
{
    struct journal_header header;

    if (size < sizeof header)
        return -EBADMSG;
    memcpy(&header, journal, sizeof header);
    if (memcmp(header.magic, JOURNAL_MAGIC, sizeof header.magic) != 0 || header.version == 0)
        return -EBADMSG;
    return header.version > JOURNAL_VERSION ? -EPROTONOSUPPORT : 0;
}

long journal_replay(const void *journal, size_t size, int (*apply)(void *context, const struct journal_record *record),
                    void *context)
{
    if (size == 0)
        return 0;
    int result = check_header(journal, size);
    if (result < 0)
        return result;

    size_t position = sizeof(struct journal_header);
    struct journal_frame header;
    while (size - position >= sizeof header) {
        const uint8_t *records = (const uint8_t *)journal + position + sizeof header;
        memcpy(&header, records - sizeof header, sizeof header);
        if (header.size > size - position - sizeof header || header.checksum != checksum_of(records, header.size))
            break;
        for (struct wire_reader frame = wire_reader_on(records, header.size); read_has_more(&frame);) {
            struct journal_record record;
            if (!read_record(&frame, &record))
                return -EBADMSG;
            if ((result = apply(context, &record)) < 0)
                return result;
        }
        position += sizeof header + header.size;
    }
    return (long)position;
}
