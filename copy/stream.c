#include "copy/stream.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define LARGEST_RECORD (COPY_CHUNK_BYTES + 64)
/* So that every problem fits in a socket's buffer, where it lies unread while the host packs. */
#define LONGEST_TOLD_PATH 512
#define HIGHEST_ERRNO 4095

bool stream_begin(struct copy_side *side, const char *path)
{
    side->record = mem_alloc_raw(LARGEST_RECORD);
    side->stream_error = side->record ? 0 : -ENOMEM;
    buffer_append_text(&side->path, path);
    return side->record;
}

bool stream_end(struct copy_side *side)
{
    mem_free(TAKE(side->record));
    buffer_free(&side->path);
    return !side->stream_error && !side->failures;
}

struct wire_writer stream_record(struct copy_side *side, enum record_type type)
{
    struct wire_writer record = wire_writer_on(side->record, LARGEST_RECORD);

    write_u32(&record, 0);
    write_u8(&record, type);
    return record;
}

static size_t count_moved(struct copy_side *side, long result)
{
    if (result <= 0)
        side->stream_error = result < 0 ? (int)result : -EPIPE;
    return (size_t)MAX(result, 0);
}

void stream_send(struct copy_side *side, struct wire_writer *record)
{
    uint32_t size = (uint32_t)(record->size - sizeof(size));

    INVARIANT(!record->failed);
    memcpy(record->data, &size, sizeof(size));
    for (size_t done = 0; !side->stream_error && done < record->size;)
        done += count_moved(side, side->ops->send(side, record->data + done, record->size - done));
}

static bool receive_all(struct copy_side *side, void *bytes, size_t size)
{
    for (size_t done = 0; !side->stream_error && done < size;)
        done += count_moved(side, side->ops->receive(side, (uint8_t *)bytes + done, size - done));
    return !side->stream_error;
}

bool stream_refuse(struct copy_side *side)
{
    if (!side->stream_error)
        side->stream_error = -EPROTO;
    return false;
}

/* Returns whether it is among the few that are told. */
static bool count_problem(struct copy_side *side, enum copy_fault fault)
{
    unsigned *count = fault == COPY_SKIPPED ? &side->skipped : &side->failures;

    *count += *count < UINT_MAX;
    return *count <= COPY_MOST_PROBLEMS;
}

static void take_problem(struct copy_side *side, struct wire_reader *record)
{
    uint32_t fault = read_u32(record);
    uint32_t error = read_u32(record);
    const char *path = read_string(record, LONGEST_TOLD_PATH);

    if (!read_finished(record) || fault >= COPY_FAULT_COUNT || error > HIGHEST_ERRNO || !side->tell)
        stream_refuse(side);
    else if (count_problem(side, fault))
        side->tell(side, &(struct copy_problem){ fault, (int)error, path, .is_remote = true });
}

enum record_type stream_receive(struct copy_side *side, struct wire_reader *record)
{
    uint32_t size = 0;

    *record = wire_reader_on(side->record, 0);
    while (receive_all(side, &size, sizeof(size)) && size <= LARGEST_RECORD && receive_all(side, side->record, size)) {
        *record = wire_reader_on(side->record, size);

        uint8_t type = read_u8(record);
        if (record->failed || type >= RECORD_NONE)
            break;
        if (type != RECORD_PROBLEM)
            return type;
        take_problem(side, record);
    }
    stream_refuse(side);
    return RECORD_NONE;
}

size_t stream_enter(struct copy_side *side, const char *name)
{
    size_t size = side->path.size;

    buffer_format(&side->path, "%s%s", size && side->path.data[size - 1] == '/' ? "" : "/", name);
    return size;
}

void stream_leave(struct copy_side *side, size_t size)
{
    buffer_truncate(&side->path, size);
}

bool stream_complain(struct copy_side *side, enum copy_fault fault, long error)
{
    const char *whole = buffer_text(&side->path);
    size_t cut = strlen(whole) - MIN(strlen(whole), LONGEST_TOLD_PATH - strlen("..."));
    char path[LONGEST_TOLD_PATH + 1];

    snprintf(path, sizeof(path), "%s%s", cut ? "..." : "", whole + cut);
    if (!count_problem(side, fault))
        return false;
    if (side->tell) {
        side->tell(side, &(struct copy_problem){ .fault = fault, .error = (int)labs(error), .path = path });
        return false;
    }

    struct wire_writer record = stream_record(side, RECORD_PROBLEM);
    write_u32(&record, fault);
    write_u32(&record, (uint32_t)labs(error));
    write_string(&record, path);
    stream_send(side, &record);
    return false;
}

void copy_hear_problems(struct copy_side *side)
{
    struct wire_reader record;

    if (stream_begin(side, ""))
        stream_receive(side, &record);
    stream_end(side);
}
