#include "base/buffer.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"

#define FIRST_READ_BYTES (16 * KIB)

void *buffer_extend(struct buffer *buffer, size_t size)
{
    if (buffer->failed || size >= SIZE_MAX / 4 - buffer->size) {
        buffer->failed = true;
        return NULL;
    }
    size_t needed = buffer->size + size + 1;
    if (needed > buffer->capacity) {
        size_t capacity = MAX(needed, MAX(buffer->capacity * 2, 64));
        char *data = mem_resize(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return buffer->data + buffer->size - size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    void *room = buffer_extend(buffer, size);
    if (room && size)
        memcpy(room, bytes, size);
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_char(struct buffer *buffer, char byte)
{
    buffer_append(buffer, &byte, 1);
}

void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments)
{
    char small[256];
    va_list again;

    va_copy(again, arguments);
    int length = vsnprintf(small, sizeof small, format, arguments);
    if (length < 0) {
        buffer->failed = true;
    } else if ((size_t)length < sizeof small) {
        buffer_append(buffer, small, length);
    } else {
        char *room = buffer_extend(buffer, length);
        if (room)
            vsnprintf(room, (size_t)length + 1, format, again);
    }
    va_end(again);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buffer_vformat(buffer, format, arguments);
    va_end(arguments);
}

/* Controls, and the marks that break a line or reorder the text round them. */
static bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

size_t utf8_decode(const char *text, size_t size, uint32_t *code)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const uint8_t *bytes = (const uint8_t *)text;

    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || length > size)
        return 0;
    *code &= 0x7f >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    return *code >= smallest[length] && *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff) ? length : 0;
}

/* The length of the harmless UTF-8 character that starts here, or 0. */
static size_t printable_length(const char *bytes, size_t size)
{
    uint32_t code;
    size_t length = utf8_decode(bytes, size, &code);

    return steers_terminal(code) ? 0 : length;
}

void buffer_append_printable(struct buffer *buffer, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        size_t length = printable_length(bytes + at, size - at);
        if (length)
            buffer_append(buffer, bytes + at, length);
        else
            buffer_format(buffer, "\\x%02x", (uint8_t)bytes[at]);
        at += MAX(length, 1);
    }
}

int buffer_read(struct buffer *buffer, int fd, size_t size)
{
    long count = 1;

    while (count > 0 && buffer->size < size) {
        size_t before = buffer->size, room = MIN(size - before, MAX(before, FIRST_READ_BYTES));
        char *to = buffer_extend(buffer, room);

        if (!to)
            return -ENOMEM;
        count = host_result(read(fd, to, room));
        buffer_truncate(buffer, before + MAX(count, 0));
    }
    return (int)MIN(count, 0);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size == 0)
        buffer->failed = false;
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    size = MIN(size, buffer->size);
    if (size == 0)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer_extend(buffer, 0) ? TAKE(buffer->data) : NULL;

    buffer_free(buffer);
    return text;
}

void buffer_free(struct buffer *buffer)
{
    mem_free(buffer->data);
    *buffer = (struct buffer){ 0 };
}
