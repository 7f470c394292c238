/*
 * Keys, strings and bracketed collections, as JSON, YAML, TOML and HCL write them. A value is known by the keys above
 * it, so it is judged and named alike in every layout.
 */
#include <ctype.h>

#include "secrets/text/scanner.h"

#define PHRASE_MAX 256

/* YAML's keys may have blanks. After a credential's name, a blank is more likely what parts it from its value. */
static bool may_go_on(struct slice key, char next)
{
    if (is_among(next, BLANKS))
        return slice_size(key) < PHRASE_MAX && !key_is_credential(key);
    return isalnum((uint8_t)next) || !isascii(next) || is_among(next, "_.-@/$");
}

const char *read_data_key(struct slice text, struct slice *key)
{
    const char *at = text.start;

    for (; at < text.end && (is_among(*at, QUOTES) || may_go_on((struct slice){ text.start, at }, *at)); at++)
        if (is_among(*at, QUOTES) && !(at = find_closing_quote(at, text.end)))
            return NULL;
    *key = slice_trim((struct slice){ text.start, at });
    at = key->end;
    struct slice rest = { skip_among(at, text.end, BLANKS), text.end };
    if (!slice_size(*key) || !slice_size(rest))
        return NULL;
    bool is_quoted = is_among(at[-1], QUOTES), is_last = slice_size(rest) == 1;
    const char *word_end = skip_until(key->start, at, BLANKS QUOTES);
    bool is_phrase = word_end < at && is_among(*word_end, BLANKS);
    if (is_quoted && find_closing_quote(key->start, at) == at - 1)
        *key = (struct slice){ key->start + 1, at - 1 };
    if (*rest.start == ':')
        return (is_quoted && !is_phrase) || is_last || is_among(rest.start[1], BLANKS LINE_ENDS) ? rest.start : NULL;
    return *rest.start == '=' && !is_phrase && (is_last || !is_among(rest.start[1], "=>")) ? rest.start : NULL;
}

const char *read_data_string(struct slice text, char sign, struct setting *setting)
{
    const char quote = *text.start, triple[] = { quote, quote, quote, '\0' };
    /* In YAML, two single quotes stand for one. */
    bool is_triple = slice_starts_with(text, triple) && (quote == '"' || sign == '=');
    size_t width = is_triple ? 3 : 1;

    for (const char *at = text.start + width - 1; (at = find_closing_quote(at, text.end));) {
        struct slice rest = { at, text.end };

        if (!is_triple && slice_starts_with(rest, "''")) {
            at++;
        } else if (!is_triple || slice_starts_with(rest, triple)) {
            setting->value = (struct slice){ text.start + width, at };
            setting->quote = is_triple ? QUOTE_TRIPLE : quote;
            return at + width;
        }
    }
    return NULL;
}

size_t scan_key(struct scanner *scanner, struct slice key)
{
    enum secret_syntax syntax = scanner->syntax;

    scanner->option = (struct slice){ 0 };
    scanner_restart_key(scanner, key.start);
    scanner->syntax = SYNTAX_LOG;
    scan_within(scanner, key, '"');
    scanner->syntax = syntax;
    scanner_extend_key(scanner, key.end);
    return scanner_enter_key(scanner);
}

void scan_value(struct scanner *scanner, const struct setting *setting)
{
    scanner_restart_key(scanner, setting->value.start);
    if (!scanner_judge(scanner, setting))
        scan_within(scanner, setting->value, setting->quote);
}

void scan_item(struct scanner *scanner, struct setting setting)
{
    bool is_option = slice_starts_with(setting.value, "--") && !slice_find(setting.value, "=");
    size_t outer = scanner->context.size;

    if (scanner->option.start && !is_option && key_is_credential(scanner->option)) {
        setting.key = scanner->option;
        scanner_restart_key(scanner, setting.key.start);
        scanner_extend_key(scanner, setting.key.end);
        scanner_enter_key(scanner);
    }
    size_t found = scanner->list->count;
    scan_value(scanner, &setting);
    buffer_truncate(&scanner->context, outer);
    scanner->option = is_option && scanner->list->count == found ? setting.value : (struct slice){ 0 };
}

/* A collection is read twice: first only to learn that it is one, since scripts and prose have brackets too. */
struct reader {
    struct scanner *scanner; /* NULL the first time */
    struct slice rest;
    int depth;
};

static void skip_space(struct reader *reader)
{
    struct slice *rest = &reader->rest;

    for (;;) {
        rest->start = skip_among(rest->start, rest->end, BLANKS LINE_ENDS);
        struct slice comment = { rest->start, NULL };
        if (slice_starts_with(*rest, "#") || slice_starts_with(*rest, "//")) {
            rest->start = comment.end = skip_until(rest->start, rest->end, LINE_ENDS);
        } else if (slice_starts_with(*rest, "/*")) {
            comment.end = slice_find((struct slice){ rest->start + 2, rest->end }, "*/") ?: rest->end;
            rest->start = MIN(comment.end + 2, rest->end);
        } else {
            return;
        }
        if (reader->scanner) {
            scanner_restart_key(reader->scanner, comment.start);
            scan_within(reader->scanner, comment, '\0');
        }
    }
}

static bool take(struct reader *reader, const char *sign)
{
    skip_space(reader);
    bool is_next = slice_starts_with(reader->rest, sign);
    reader->rest.start += is_next;
    return is_next;
}

static bool starts_comment(struct slice rest)
{
    return is_among(*rest.start++, BLANKS) &&
           (slice_starts_with(rest, "#") || slice_starts_with(rest, "//") || slice_starts_with(rest, "/*"));
}

static bool read_scalar(struct reader *reader, char sign, struct setting *setting)
{
    struct slice *rest = &reader->rest;

    if (is_among(*rest->start, QUOTES)) {
        rest->start = read_data_string(*rest, sign, setting) ?: rest->end;
        return setting->quote != '\0';
    }
    struct slice bare = { rest->start, rest->start };
    while (bare.end < rest->end && !is_among(*bare.end, LINE_ENDS ",[]{}") &&
           !starts_comment((struct slice){ bare.end, rest->end }))
        bare.end++;
    rest->start = bare.end;
    setting->value = slice_trim(bare);
    setting->is_literal = text_is_literal(setting->value);
    bool is_code = slice_find(bare, "(\"") || slice_find(bare, "('") || slice_find(bare, "()");
    return slice_size(bare) && !is_code && !slice_find(bare, ": ");
}

// NOLINTBEGIN(misc-no-recursion): NESTING_MAX bounds it
static bool read_node(struct reader *reader, struct slice key, char sign, bool is_item);

static bool read_member(struct reader *reader)
{
    struct slice key;
    const char *sign = read_data_key(reader->rest, &key);

    if (!sign)
        return false;
    size_t outer = reader->scanner ? scan_key(reader->scanner, key) : 0;
    reader->rest.start = sign + 1;
    bool is_sound = read_node(reader, key, *sign, false);
    if (reader->scanner)
        buffer_truncate(&reader->scanner->context, outer);
    return is_sound;
}

static bool read_node(struct reader *reader, struct slice key, char sign, bool is_item)
{
    struct setting setting = { key };
    bool is_map = take(reader, "{");

    if (!is_map && !take(reader, "[")) {
        if (!slice_size(reader->rest) || !read_scalar(reader, sign, &setting))
            return false;
        if (reader->scanner && is_item)
            scan_item(reader->scanner, setting);
        else if (reader->scanner)
            scan_value(reader->scanner, &setting);
        return true;
    }
    if (++reader->depth > NESTING_MAX)
        return false;
    /* HCL parts members by line ends alone. */
    for (; !take(reader, is_map ? "}" : "]"); take(reader, ","))
        if (!(is_map ? read_member(reader) : read_node(reader, key, sign, true)))
            return false;
    reader->depth--;
    return true;
}
// NOLINTEND(misc-no-recursion)

const char *find_collection_end(struct scanner *scanner, const char *at, char sign)
{
    struct reader reader = { NULL, { at, scanner->end } };

    if (at < scanner->malformed_end)
        return NULL;
    if (read_node(&reader, slice_of("", 0), sign, false)) {
        const char *next = skip_among(reader.rest.start, scanner->end, BLANKS ",;");
        if (next == scanner->end || is_among(*next, LINE_ENDS "#/"))
            return reader.rest.start;
    }
    scanner->malformed_end = reader.rest.start;
    return NULL;
}

void scan_collection(struct scanner *scanner, const char *at, char sign, struct slice key)
{
    read_node(&(struct reader){ scanner, { at, scanner->end } }, key, sign, false);
}
