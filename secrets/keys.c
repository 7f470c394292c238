#include "secrets/keys.h"

#include "secrets/text/judge.h"

#define SPACE BLANKS LINE_ENDS

static bool is_private_armour(const char *at, const char *end)
{
    struct slice line = { at, skip_until(at, MIN(end, at + KEY_HEAD_BYTES), LINE_ENDS) };

    return slice_starts_with(line, "-----BEGIN ") && slice_find(line, "PRIVATE KEY");
}

static bool has_private_armour(struct slice text)
{
    for (const char *at; (at = slice_find(text, "-----BEGIN ")); text.start = at + 1)
        if (is_private_armour(at, text.end))
            return true;
    return false;
}

/* PKCS #1 and #8 are a SEQUENCE that starts with the INTEGER 0, and then an INTEGER or a SEQUENCE. */
static bool is_private_der(struct slice text)
{
    return slice_size(text) > 8 && slice_starts_with(text, "\x30\x82") &&
           memcmp(text.start + 4, "\x02\x01\x00", 3) == 0 && is_among(text.start[7], "\x02\x30");
}

bool text_starts_private_key(struct slice text)
{
    struct slice head = slice_after_mark(slice_of(text.start, MIN(slice_size(text), KEY_HEAD_BYTES)));

    head.start = skip_among(head.start, head.end, SPACE);
    /* OpenSSL writes these before a key. */
    if (slice_starts_with(head, "-----BEGIN ") || slice_starts_with(head, "Bag Attributes"))
        return has_private_armour(head);
    if (slice_starts_with(head, "{"))
        return slice_find(head, "\"private_key\"") && has_private_armour(head);
    if (slice_starts_with(head, "# created: "))
        return slice_find(head, "\nAGE-SECRET-KEY-") != NULL;
    return slice_starts_with(head, "PuTTY-User-Key-File-") || slice_starts_with(head, "AGE-SECRET-KEY-") ||
           is_private_der(text);
}

bool text_holds_private_key(struct slice text)
{
    struct slice word = { text.start, skip_until(text.start, text.end, SPACE) };
    bool is_one_word = skip_among(word.end, text.end, SPACE) == text.end && !memchr(word.start, '\0', slice_size(word));

    return text_starts_private_key(text) || has_private_armour(text) || (is_one_word && word_looks_random(word));
}
