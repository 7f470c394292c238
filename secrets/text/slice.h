/* A part of a text that somebody else owns. */
#pragma once

#include <string.h>

#include "base/buffer.h"

#include "base/macros.h"

struct slice {
    const char *start, *end;
};

static inline struct slice slice_of(const char *start, size_t size)
{
    return (struct slice){ start, start + size };
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return slice_of(buffer_text(buffer), buffer->size);
}

static inline size_t slice_size(struct slice text)
{
    return (size_t)(text.end - text.start);
}

static inline bool slice_equals(struct slice left, struct slice right)
{
    return slice_size(left) == slice_size(right) && memcmp(left.start, right.start, slice_size(left)) == 0;
}

/* In upper or lower case. */
static inline bool slice_is_word(struct slice text, const char *word)
{
    return slice_size(text) == strlen(word) && strncasecmp(text.start, word, strlen(word)) == 0;
}

static inline bool slice_starts_with(struct slice text, const char *prefix)
{
    return slice_size(text) >= strlen(prefix) && memcmp(text.start, prefix, strlen(prefix)) == 0;
}

static inline bool slice_ends_with(struct slice text, const char *suffix)
{
    return slice_size(text) >= strlen(suffix) && memcmp(text.end - strlen(suffix), suffix, strlen(suffix)) == 0;
}

/* Where `part` first occurs, or NULL. */
static inline const char *slice_find(struct slice text, const char *part)
{
    return memmem(text.start, slice_size(text), part, strlen(part));
}

static inline bool is_among(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

/* As strspn() and strcspn(), but they give a place, which is `end` at the latest. */
static inline const char *skip_among(const char *at, const char *end, const char *set)
{
    while (at < end && is_among(*at, set))
        at++;
    return at;
}

static inline const char *skip_until(const char *at, const char *end, const char *set)
{
    while (at < end && !is_among(*at, set))
        at++;
    return at;
}

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define QUOTES "\"'"
#define DIGITS "0123456789"

static inline struct slice slice_trim(struct slice text)
{
    text.start = skip_among(text.start, text.end, BLANKS);
    while (text.end > text.start && is_among(text.end[-1], BLANKS))
        text.end--;
    return text;
}

/* Without the byte order mark that editors on Windows write. */
static inline struct slice slice_after_mark(struct slice text)
{
    return slice_starts_with(text, "\xef\xbb\xbf") ? (struct slice){ text.start + 3, text.end } : text;
}
