#include "review/diff/readable.h"

#define ZERO_WIDTH_NON_JOINER 0x200c
#define ZERO_WIDTH_JOINER 0x200d
#define EMOJI_SELECTOR 0xfe0f

/* Unicode's controls, default ignorable code points, and blanks that pass for a space. */
static const struct {
    uint32_t first, last;
} invisible[] = {
    { 0x00, 0x08 },       { 0x0a, 0x1f },       { 0x7f, 0xa0 },     { 0xad, 0xad },     { 0x34f, 0x34f },
    { 0x61c, 0x61c },     { 0x115f, 0x1160 },   { 0x1680, 0x1680 }, { 0x17b4, 0x17b5 }, { 0x180b, 0x180f },
    { 0x2000, 0x200f },   { 0x2028, 0x202f },   { 0x205f, 0x206f }, { 0x2800, 0x2800 }, { 0x3164, 0x3164 },
    { 0xfe00, 0xfe0f },   { 0xfeff, 0xfeff },   { 0xffa0, 0xffa0 }, { 0xfff0, 0xfffb }, { 0x1bca0, 0x1bca3 },
    { 0x1d173, 0x1d17a }, { 0xe0000, 0xe0fff },
};

static bool is_invisible(uint32_t code)
{
    for (size_t index = 0; index < ARRAY_SIZE(invisible) && invisible[index].first <= code; index++)
        if (code <= invisible[index].last)
            return true;
    return false;
}

/* Emoji and several scripts need one of these after a character that is not ASCII. */
static bool shapes(uint32_t code, uint32_t previous)
{
    if (code == ZERO_WIDTH_JOINER && previous == EMOJI_SELECTOR)
        return true;
    return (code == ZERO_WIDTH_JOINER || code == ZERO_WIDTH_NON_JOINER || code == EMOJI_SELECTOR) &&
           previous >= 0x600 && !is_invisible(previous);
}

/* The first character to spell out, which is empty and at the end if there is none. */
static struct slice find_invisible(struct slice text, uint32_t *code)
{
    for (uint32_t previous = 0; text.start < text.end; previous = *code) {
        size_t length = utf8_decode(text.start, slice_size(text), code);
        if (length && is_invisible(*code) && !shapes(*code, previous))
            return slice_of(text.start, length);
        *code = length ? *code : 0;
        text.start += MAX(length, 1);
    }
    return text;
}

bool has_invisible_character(struct slice text)
{
    uint32_t code;
    return slice_size(find_invisible(text, &code)) > 0;
}

static void append_with_tabs(struct buffer *buffer, struct slice text)
{
    for (const char *tab; (tab = memchr(text.start, '\t', slice_size(text))); text.start = tab + 1) {
        buffer_append_printable(buffer, text.start, tab - text.start);
        buffer_append_char(buffer, '\t');
    }
    buffer_append_printable(buffer, text.start, slice_size(text));
}

void append_readable(struct buffer *buffer, struct slice text)
{
    while (text.start < text.end) {
        uint32_t code;
        struct slice found = find_invisible(text, &code);
        append_with_tabs(buffer, (struct slice){ text.start, found.start });
        if (slice_size(found))
            buffer_format(buffer, code < 0x80 ? "\\x%02x" : "<U+%04X>", code);
        text.start = found.end;
    }
}

bool looks_binary(struct slice content)
{
    size_t size = MIN(slice_size(content), BINARY_PROBE_BYTES), nuls = 0, others = 0;
    const char *first_nul = memchr(content.start, '\0', size);

    /* The marks are those of UTF-16. */
    if (!first_nul || slice_starts_with(content, "#!") || slice_starts_with(content, "\xff\xfe") ||
        slice_starts_with(content, "\xfe\xff"))
        return false;
    for (size_t at = 0, length; at < size; at += MAX(length, 1)) {
        uint32_t code;
        length = utf8_decode(content.start + at, size - at, &code);
        nuls += length && code == 0;
        others += !length || (code && code < ' ' && !is_among((char)code, "\t\n\f\r\033"));
    }
    /* Text is nine tenths printable. After a first line of text, no number of NULs counts against it. */
    if (memchr(content.start, '\n', first_nul - content.start))
        return others * 10 > size - nuls;
    return (others + nuls) * 10 > size;
}
