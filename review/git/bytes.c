#include "review/git/bytes.h"

struct slice git_take(struct git_reader *reader, size_t size)
{
    reader->failed |= size > slice_size(reader->rest);
    struct slice taken = slice_of(reader->rest.start, reader->failed ? 0 : size);
    reader->rest.start = taken.end;
    return taken;
}

uint64_t git_take_number(struct git_reader *reader, size_t size)
{
    uint64_t value = 0;

    for (struct slice bytes = git_take(reader, size); bytes.start < bytes.end; bytes.start++)
        value = value << 8 | (uint8_t)*bytes.start;
    return value;
}

uint64_t git_take_varint(struct git_reader *reader)
{
    uint64_t byte = git_take_number(reader, 1), value = byte & 0x7f;

    while (byte & 0x80) {
        byte = git_take_number(reader, 1);
        value = (value + 1) << 7 | (byte & 0x7f);
    }
    return value;
}

void git_append_number(struct buffer *buffer, uint64_t value, size_t size)
{
    while (size-- > 0)
        buffer_append_char(buffer, (char)(value >> 8 * size));
}

void git_append_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t bytes[10];
    size_t start = sizeof(bytes) - 1;

    bytes[start] = value & 0x7f;
    while (value >>= 7)
        bytes[--start] = 0x80 | (--value & 0x7f);
    buffer_append(buffer, bytes + start, sizeof(bytes) - start);
}

static const char digits[] = "0123456789abcdef";

void git_append_hex(struct buffer *text, struct slice bytes)
{
    for (; bytes.start < bytes.end; bytes.start++)
        buffer_append(text, (char[]){ digits[(uint8_t)*bytes.start >> 4], digits[*bytes.start & 0xf] }, 2);
}

void git_append_unhexed(struct buffer *bytes, const char *hex)
{
    for (; is_among(hex[0], digits) && is_among(hex[1], digits); hex += 2)
        buffer_append_char(bytes, (char)((strchr(digits, hex[0]) - digits) << 4 | (strchr(digits, hex[1]) - digits)));
}
