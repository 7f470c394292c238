/* A growing run of bytes. A zeroed buffer is empty. Failure sticks: append freely, then check `failed` once. */
#pragma once

#include <stdarg.h>

#include "base/macros.h"

struct buffer {
    char *data; /* NUL-terminated once anything is appended */
    size_t size, capacity;
    bool failed;
};

/* Adds `size` uninitialised bytes and returns them, or NULL. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_append_char(struct buffer *buffer, char byte);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));
/* Appends untrusted bytes so that a terminal shows them as text: controls and invalid UTF-8 become \xNN. */
void buffer_append_printable(struct buffer *buffer, const char *bytes, size_t size);
/* Reads on until the buffer has `size` bytes, or the file ends. Returns 0 or a negative errno. */
int buffer_read(struct buffer *buffer, int fd, size_t size);

/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* Keeps the first `size` bytes; with 0 it also forgets a failure. */
void buffer_truncate(struct buffer *buffer, size_t size);
void buffer_drop_front(struct buffer *buffer, size_t size);
/* Gives up the text, for mem_free, and leaves the buffer empty. NULL after a failure. */
MUST_USE char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#define AUTO_BUFFER CLEANUP(buffer_free)

/* The length of the valid UTF-8 character that starts here, or 0. */
size_t utf8_decode(const char *text, size_t size, uint32_t *code);
