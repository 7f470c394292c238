/* Encodes and decodes the journal of an open layer. */
#include "store/journal.h"

#include <linux/limits.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/host.h"
#include "base/memory.h"

#define MOST_BYTES_SEARCHED JOURNAL_FRAME_MAX
#define MOST_FAULTS_SEARCHED 1000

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
    case JOURNAL_COPIED:
        write_string(frame, record->text);
        write_fixed(frame, &record->base, sizeof record->base);
        if (record->type == JOURNAL_COPIED)
            write_u64(frame, record->number);
        break;
    case JOURNAL_SEEN:
        write_string(frame, record->text);
        write_bytes(frame, record->value, record->value_size);
        break;
    case JOURNAL_ORIGIN:
        write_u64(frame, record->node.id);
        write_fixed(frame, &record->origin, sizeof record->origin);
        write_string(frame, record->text ? record->text : "");
        break;
    case JOURNAL_SYNCED:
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
    case JOURNAL_COPIED:
        record->text = read_string(frame, HELD_KEY_MAX - 1);
        read_fixed(frame, &record->base, sizeof record->base);
        if (record->type == JOURNAL_COPIED)
            record->number = read_u64(frame);
        return !frame->failed && held_path_is_plain(record->text);
    case JOURNAL_SEEN:
        record->text = read_string(frame, HELD_KEY_MAX - 1);
        record->value = read_bytes(frame, &record->value_size);
        return !frame->failed && held_path_is_plain(record->text);
    case JOURNAL_ORIGIN:
        record->node.id = read_u64(frame);
        read_fixed(frame, &record->origin, sizeof record->origin);
        record->text = read_string(frame, HELD_KEY_MAX - 1);
        return !frame->failed && (!*record->text || held_key_is_valid(record->text));
    case JOURNAL_SYNCED:
        return true;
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

static long read_all(int fd, void **bytes)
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

/* The records of the frame that begins there, if it is whole. */
static bool find_frame(const uint8_t *start, size_t left, struct wire_reader *records)
{
    struct journal_frame header;

    if (left < sizeof header)
        return false;
    memcpy(&header, start, sizeof header);
    *records = wire_reader_on(start + sizeof header, header.size);
    return header.size && header.size <= MIN(left - sizeof header, JOURNAL_FRAME_MAX) &&
           header.checksum == checksum_of(records->data, header.size);
}

long journal_replay(int fd, int (*apply)(void *context, const struct journal_record *record), void *context)
{
    AUTO_FREE void *bytes = NULL;
    long size = read_all(fd, &bytes), faults = size > 0 && size < (long)sizeof(struct journal_header);
    struct journal_record record;
    struct wire_reader frame;
    size_t passed = 0;

    for (long position = sizeof(struct journal_header); position < size;) {
        if (!find_frame((const uint8_t *)bytes + position, (size_t)(size - position), &frame)) {
            faults += passed++ == 0;
            /* Damage ends within a few frames. More is a hostile sentry's, and searching it is slow. */
            position = passed > MOST_BYTES_SEARCHED || faults > MOST_FAULTS_SEARCHED ? size : position + 1;
            continue;
        }
        passed = 0;
        position += (long)(sizeof(struct journal_frame) + frame.size);
        while (read_has_more(&frame)) {
            bool is_record = read_record(&frame, &record);
            int result = is_record ? apply(context, &record) : -EBADMSG;
            if (result < 0 && result != -EBADMSG)
                return result;
            faults += result < 0;
            frame.failed |= !is_record;
        }
    }
    return size < 0 ? size : faults;
}
