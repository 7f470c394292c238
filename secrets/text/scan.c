/* The list of a text's secrets, and the keys by which they are known. */
#include "base/hash.h"
#include "base/memory.h"
#include "secrets/text/scanner.h"

/* How much of a long line, before a value, is its key. */
#define KEY_TAIL_BYTES 256
#define KEYS_MAX_BYTES (16 * MIB)

void scanner_restart_key(struct scanner *scanner, const char *at)
{
    buffer_truncate(&scanner->key, 0);
    scanner->keyed = at;
}

void scanner_extend_key(struct scanner *scanner, const char *to)
{
    while (scanner->keyed < to) {
        const char *start = skip_among(scanner->keyed, to, BLANKS LINE_ENDS QUOTES);
        if (skip_among(scanner->keyed, start, QUOTES) < start)
            buffer_append_char(&scanner->key, ' ');
        scanner->keyed = skip_until(start, to, BLANKS LINE_ENDS QUOTES);
        buffer_append(&scanner->key, start, (size_t)(scanner->keyed - start));
    }
    if (scanner->key.size > KEY_TAIL_BYTES)
        buffer_drop_front(&scanner->key, scanner->key.size - KEY_TAIL_BYTES);
    if (scanner->key.failed)
        scanner->result = -ENOMEM;
}

/* Appends the key without the signs round it. */
static void append_name(const struct scanner *scanner, struct buffer *out)
{
    static const char signs[] = " -.,:=<>[]{}()\\";
    struct slice name = slice_of(buffer_text(&scanner->key), strlen(buffer_text(&scanner->key)));

    name.start = skip_among(name.start, name.end, signs);
    while (name.end > name.start && is_among(name.end[-1], signs))
        name.end--;
    buffer_append(out, name.start, slice_size(name));
}

size_t scanner_enter_key(struct scanner *scanner)
{
    size_t outer = scanner->context.size;

    append_name(scanner, &scanner->context);
    if (scanner->context.size > outer)
        buffer_append_char(&scanner->context, '.');
    if (scanner->context.failed)
        scanner->result = -ENOMEM;
    return outer;
}

static bool has_key(const struct secret_list *list, const struct secret *secret, uint64_t hash, const char *key)
{
    return secret->key_hash == hash && strcmp(secret_key(list, secret), key) == 0;
}

const struct secret *secret_find(const struct secret_list *list, const struct secret_list *others,
                                 const struct secret *secret, uint32_t ordinal)
{
    for (size_t index = 0; index < list->count; index++) {
        const struct secret *found = &list->items[index];
        if (found->ordinal == ordinal && has_key(list, found, secret->key_hash, secret_key(others, secret)))
            return found;
    }
    return NULL;
}

static int make_room(struct secret_list *list)
{
    if (list->count == SECRETS_MAX || list->keys.size > KEYS_MAX_BYTES)
        return -E2BIG;
    return MAKE_ROOM(list->items, list->count) ? 0 : -ENOMEM;
}

static bool ends_within_escape(struct slice text)
{
    const char *at = text.end;

    while (at > text.start && at[-1] == '\\')
        at--;
    return (text.end - at) % 2;
}

void scanner_add(struct scanner *scanner, const struct setting *setting, struct slice part)
{
    struct secret_list *list = scanner->list;
    struct secret secret = { setting->value, part, setting->quote, .key = (uint32_t)list->keys.size };

    secret.is_literal = setting->is_literal && slice_size(part) == slice_size(setting->value);
    secret.part.end -= scanner->has_escapes && ends_within_escape(part);
    scanner_extend_key(scanner, setting->value.start);
    scanner->keyed = MAX(scanner->keyed, setting->value.end);
    if (scanner->result < 0 || (scanner->result = make_room(list)) < 0)
        return;
    size_t outer = scanner_enter_key(scanner);
    buffer_append(&list->keys, buffer_text(&scanner->context), scanner->context.size - (scanner->context.size > 0));
    buffer_append_char(&list->keys, '\0');
    buffer_truncate(&scanner->context, outer);
    if (list->keys.failed) {
        scanner->result = -ENOMEM;
        return;
    }
    const char *key = secret_key(list, &secret);
    secret.key_hash = hash_bytes(key, strlen(key), 0);
    for (size_t index = list->count; index-- > 0 && !secret.ordinal;)
        if (has_key(list, &list->items[index], secret.key_hash, key))
            secret.ordinal = list->items[index].ordinal + 1;
    list->items[list->count++] = secret;
}

/* Whether the value is a list of URLs and plain words. If so, it adds their secret parts. */
static bool add_parts_of_urls(struct scanner *scanner, const struct setting *setting)
{
    struct slice rest = setting->value;
    size_t count = scanner->list->count;

    for (const char *mark; (mark = slice_find(rest, "://"));) {
        if (!text_is_plain((struct slice){ rest.start, mark }, true))
            break;
        rest.start = scan_url(scanner, setting, rest, mark);
    }
    if (rest.start > setting->value.start && (rest.start == rest.end || value_is_harmless(slice_of("", 0), rest)))
        return true;
    scanner->list->count = count;
    return false;
}

bool is_quoted_dollar(const struct setting *setting, struct slice part)
{
    return setting->quote == '\'' && slice_starts_with(part, "$") && !slice_starts_with(part, "${");
}

bool scanner_judge(struct scanner *scanner, const struct setting *setting)
{
    bool suspects_all = scanner->syntax <= SYNTAX_SECRETS, is_secret = is_quoted_dollar(setting, setting->value);

    if (scanner->syntax != SYNTAX_ENV && key_is_credential(setting->key))
        is_secret |= value_is_credential(setting->key, setting->value);
    else if (!suspects_all)
        return false;
    else if (!is_secret && slice_find(setting->value, "://"))
        is_secret = key_may_be_credential(setting->key) || key_hides_its_url(setting->key) ||
                    !add_parts_of_urls(scanner, setting);
    else
        is_secret |= !value_is_harmless(setting->key, setting->value);
    if (is_secret)
        scanner_add(scanner, setting, setting->value);
    return is_secret || suspects_all;
}

const char *find_comment(struct slice rest)
{
    for (const char *at = rest.start; at + 1 < rest.end; at++)
        if (is_among(*at, BLANKS) && at[1] == '#')
            return at;
    return rest.end;
}

const char *find_closing_quote(const char *opening, const char *end)
{
    for (const char *at = opening + 1; at < end; at++) {
        if (*at == *opening)
            return at;
        at += *at == '\\' && *opening == '"';
    }
    return NULL;
}

int secret_scan(struct secret_list *list, struct slice text, enum secret_syntax syntax)
{
    struct scanner scanner = { .list = list, .syntax = syntax, .end = text.end, .malformed_end = text.start };

    *list = (struct secret_list){ .text = text };
    if (slice_size(text) > SECRET_TEXT_MAX)
        return -E2BIG;
    if (syntax_is_env(syntax))
        scan_env(&scanner, slice_after_mark(text));
    else
        scan_settings(&scanner, slice_after_mark(text));
    buffer_free(&scanner.context);
    buffer_free(&scanner.key);
    return scanner.result;
}

void secret_list_free(struct secret_list *list)
{
    mem_free(list->items);
    buffer_free(&list->keys);
    *list = (struct secret_list){ 0 };
}
