/* The bounded writer and reader of every message between our processes. Failure sticks: write or read every field,
 * then check once. Integers are in the host's byte order. */
#pragma once

#include "base/macros.h"

struct wire_writer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

struct wire_reader {
    const uint8_t *data;
    size_t size, position;
    bool failed;
};

static inline struct wire_writer wire_writer_on(void *storage, size_t capacity)
{
    return (struct wire_writer){ .data = storage, .capacity = capacity };
}

static inline struct wire_reader wire_reader_on(const void *message, size_t size)
{
    return (struct wire_reader){ .data = message, .size = size };
}

void write_u8(struct wire_writer *writer, uint8_t value);
void write_u32(struct wire_writer *writer, uint32_t value);
void write_u64(struct wire_writer *writer, uint64_t value);
/* Exactly `size` bytes, with no length before them. */
void write_fixed(struct wire_writer *writer, const void *bytes, size_t size);
void write_bytes(struct wire_writer *writer, const void *bytes, size_t size);
void write_string(struct wire_writer *writer, const char *text);

/* After a failure these give zeros and empty strings, never NULL. Pointers lead into the message. */
uint8_t read_u8(struct wire_reader *reader);
uint32_t read_u32(struct wire_reader *reader);
uint64_t read_u64(struct wire_reader *reader);
void read_fixed(struct wire_reader *reader, void *bytes, size_t size);
const void *read_bytes(struct wire_reader *reader, size_t *size);
/* Refuses an inner NUL, and more than `longest` bytes. */
const char *read_string(struct wire_reader *reader, size_t longest);
/* One path component: refuses "", ".", "..", any '/' and more than 255 bytes. */
const char *read_name(struct wire_reader *reader);

/* True if bytes are left and nothing has failed. */
bool read_has_more(const struct wire_reader *reader);
/* True if the whole message was read and nothing failed. */
MUST_USE bool read_finished(const struct wire_reader *reader);
