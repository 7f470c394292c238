#include "base/wire.h"

#include <limits.h>
#include <string.h>

void write_fixed(struct wire_writer *writer, const void *bytes, size_t size)
{
    if (writer->failed || size > writer->capacity - writer->size) {
        writer->failed = true;
    } else if (size) {
        memcpy(writer->data + writer->size, bytes, size);
        writer->size += size;
    }
}

void write_u8(struct wire_writer *writer, uint8_t value)
{
    write_fixed(writer, &value, sizeof value);
}

void write_u32(struct wire_writer *writer, uint32_t value)
{
    write_fixed(writer, &value, sizeof value);
}

void write_u64(struct wire_writer *writer, uint64_t value)
{
    write_fixed(writer, &value, sizeof value);
}

void write_bytes(struct wire_writer *writer, const void *bytes, size_t size)
{
    writer->failed |= size > UINT32_MAX;
    write_u32(writer, (uint32_t)size);
    write_fixed(writer, bytes, size);
}

void write_string(struct wire_writer *writer, const char *text)
{
    write_bytes(writer, text, strlen(text) + 1);
}

static const void *consume(struct wire_reader *reader, size_t size)
{
    if (reader->failed || size > reader->size - reader->position) {
        reader->failed = true;
        return NULL;
    }
    reader->position += size;
    return reader->data + reader->position - size;
}

static const char *refuse(struct wire_reader *reader)
{
    reader->failed = true;
    return "";
}

void read_fixed(struct wire_reader *reader, void *bytes, size_t size)
{
    const void *field = consume(reader, size);

    if (field)
        memcpy(bytes, field, size);
    else
        memset(bytes, 0, size);
}

uint8_t read_u8(struct wire_reader *reader)
{
    uint8_t value;
    read_fixed(reader, &value, sizeof value);
    return value;
}

uint32_t read_u32(struct wire_reader *reader)
{
    uint32_t value;
    read_fixed(reader, &value, sizeof value);
    return value;
}

uint64_t read_u64(struct wire_reader *reader)
{
    uint64_t value;
    read_fixed(reader, &value, sizeof value);
    return value;
}

const void *read_bytes(struct wire_reader *reader, size_t *size)
{
    size_t length = read_u32(reader);
    const void *field = consume(reader, length);

    *size = field ? length : 0;
    return field ? field : "";
}

const char *read_string(struct wire_reader *reader, size_t longest)
{
    size_t size;
    const char *text = read_bytes(reader, &size);

    return size && size - 1 <= longest && strnlen(text, size) == size - 1 ? text : refuse(reader);
}

const char *read_name(struct wire_reader *reader)
{
    const char *name = read_string(reader, NAME_MAX);

    return !*name || !strcmp(name, ".") || !strcmp(name, "..") || strchr(name, '/') ? refuse(reader) : name;
}

bool read_has_more(const struct wire_reader *reader)
{
    return !reader->failed && reader->position < reader->size;
}

bool read_finished(const struct wire_reader *reader)
{
    return !reader->failed && reader->position == reader->size;
}
