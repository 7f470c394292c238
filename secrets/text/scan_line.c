/*
 * One line of a script, a comment or any other text. It needs no grammar for each, since they all write a credential in
 * one of a few ways: `key = value`, `"key": "value"`, `<key>value</key>`, `key value`, or within a URL.
 */
#include <ctype.h>

#include "secrets/text/scanner.h"

#define PEM_HEADER_MAX 64

struct line {
    struct slice text;
    const char *first_key_end; /* a key that ends by here leads the line, and its value runs to the end */
    const char *last_word;
    bool is_comment;
    bool is_netrc;
    bool has_open_quote[2]; /* by kind: one was not closed, so no later one will be */
};

enum separator {
    SEPARATOR_NONE,
    SEPARATOR_SIGN,
    SEPARATOR_BLANK,
    SEPARATOR_TAG,
};

static const char *skip_word(const char *at, const char *end, const char *punctuation)
{
    while (at < end && (isalnum((uint8_t)*at) || is_among(*at, punctuation)))
        at++;
    return at;
}

static struct line read_line(const struct scanner *scanner, struct slice text)
{
    static const char *const commands[] = { "export ", "set ", "setenv ", "ENV " };
    const char *last_word;
    struct slice rest;

    text.end = slice_trim(text).end;
    rest = (struct slice){ skip_among(text.start, text.end, BLANKS "#;-"), text.end };
    for (last_word = text.end; last_word > text.start && !is_among(last_word[-1], BLANKS);)
        last_word--;
    for (size_t index = 0; index < ARRAY_SIZE(commands); index++)
        if (slice_starts_with(rest, commands[index]))
            rest.start += strlen(commands[index]);
    const char *first_key_end = skip_until(rest.start, text.end, BLANKS "={[(,");
    /* A value may be NAME=text, as in a list of variables. Anything else in it is a phrase. */
    if (scanner->is_in_value && (first_key_end == text.end || *first_key_end != '='))
        first_key_end = text.start;
    return (struct line){
        .text = text,
        .first_key_end = first_key_end,
        .last_word = last_word,
        .is_comment = slice_size(slice_trim(text)) && is_among(*slice_trim(text).start, "#;"),
        .is_netrc = slice_starts_with(rest, "machine ") || slice_starts_with(rest, "default ") ||
                    slice_starts_with(rest, "login "),
    };
}

/* What parts a key from its value. Sets `at` to where the value starts. */
static enum separator find_separator(const struct line *line, struct slice key, const char **at)
{
    static const char *const signs[] = { "=>", ":=", "=", ":" };
    const char *end = line->text.end;
    bool is_quoted = key.end < end && is_among(*key.end, QUOTES), is_option = slice_starts_with(key, "--");
    struct slice rest = { skip_among(key.end + is_quoted, end, BLANKS "]"), end };

    if (key.start > line->text.start && key.start[-1] == '<' && slice_starts_with(rest, ">")) {
        *at = rest.start + 1;
        return SEPARATOR_TAG;
    }
    /* <add key="Password" value="...">, define('PASSWORD', '...') and ["--token", "..."] */
    bool is_argument = is_option || (key.start - line->text.start >= 2 && key.start[-2] == '(');
    if (is_quoted && slice_starts_with(rest, "value="))
        rest.start += strlen("value");
    else if (is_quoted && is_argument && slice_starts_with(rest, ",")) {
        *at = skip_among(rest.start + 1, end, BLANKS);
        return *at < end && is_among(**at, QUOTES) ? SEPARATOR_SIGN : SEPARATOR_NONE;
    }
    if (slice_starts_with(rest, "==") || slice_starts_with(rest, "::") || slice_starts_with(rest, ":-"))
        return SEPARATOR_NONE;
    for (size_t index = 0; index < ARRAY_SIZE(signs); index++) {
        if (slice_starts_with(rest, signs[index])) {
            *at = skip_among(rest.start + strlen(signs[index]), end, BLANKS);
            return SEPARATOR_SIGN;
        }
    }
    *at = rest.start;
    if (rest.start == key.end + is_quoted || !is_among(rest.start[-1], BLANKS) || slice_starts_with(rest, "-"))
        return SEPARATOR_NONE;
    bool is_pair = key.end <= line->first_key_end && slice_size(rest) &&
                   (is_among(*rest.start, QUOTES) || line->last_word == rest.start);
    return is_option || line->is_netrc || (is_pair && !line->is_comment) ? SEPARATOR_BLANK : SEPARATOR_NONE;
}

static bool read_quoted_value(const struct scanner *scanner, struct line *line, const char *at, struct setting *setting)
{
    const char triple[] = { *at, *at, *at, '\0' };
    bool *is_open = &line->has_open_quote[*at == '"'];

    if (slice_starts_with((struct slice){ at, line->text.end }, triple)) {
        const char *closing = slice_find((struct slice){ at + 3, scanner->end }, triple);
        setting->value = (struct slice){ at + 3, closing ? closing : scanner->end };
        setting->quote = QUOTE_TRIPLE;
        return true;
    }
    const char *closing = *is_open ? NULL : find_closing_quote(at, line->text.end);
    *is_open = !closing;
    if (closing) {
        setting->value = (struct slice){ at + 1, closing };
        setting->quote = *at;
    }
    return closing != NULL;
}

static struct slice read_bare_word(const struct line *line, const char *at)
{
    static const char *const schemes[] = { "Bearer ", "bearer ", "Basic ", "basic ", "token " };
    const char *start = at, *end = line->text.end;

    for (size_t index = 0; index < ARRAY_SIZE(schemes); index++)
        if (slice_starts_with((struct slice){ start, end }, schemes[index]))
            start += strlen(schemes[index]);
    if (slice_starts_with((struct slice){ start, end }, "${"))
        return (struct slice){ start, skip_until(start, end, BLANKS QUOTES ";") };
    return (struct slice){ start, skip_until(start, end, line->is_netrc ? BLANKS : BLANKS QUOTES ";,}<") };
}

/* Fills in the value that follows setting->key, if one does. */
static bool read_value(const struct scanner *scanner, struct line *line, struct setting *setting)
{
    const char *at, *end = line->text.end;
    enum separator separator = find_separator(line, setting->key, &at);

    if (separator == SEPARATOR_NONE || at == end)
        return false;
    if (separator == SEPARATOR_TAG) {
        setting->value = slice_trim((struct slice){ at, skip_until(at, end, "<") });
        return true;
    }
    if (scanner->has_escapes && slice_starts_with((struct slice){ at, end }, "\\\"")) {
        setting->value = (struct slice){ at + 2, slice_find((struct slice){ at + 2, end }, "\\\"") ?: end };
        setting->quote = QUOTE_ESCAPED;
        return true;
    }
    if (is_among(*at, QUOTES) && read_quoted_value(scanner, line, at, setting))
        return true;
    if (slice_starts_with(setting->key, "--") || line->is_netrc || setting->key.end > line->first_key_end) {
        if (is_among(*at, "{[(`"))
            return false;
        setting->value = read_bare_word(line, at);
        return true;
    }
    struct slice rest = slice_trim((struct slice){ at, end });
    setting->value = rest;
    if ((slice_ends_with(rest, ",") && is_among(setting->key.end[0], QUOTES)) ||
        (slice_ends_with(rest, ";") && separator == SEPARATOR_BLANK))
        setting->value.end--;

    bool is_prose = line->is_comment && line->last_word > at;
    bool is_structure = is_among(*at, "{[(") && (slice_size(rest) == 1 || is_among(at[1], BLANKS QUOTES "}])"));
    bool is_code = *at == '`' || slice_ends_with(rest, "()") || slice_ends_with(rest, "\")") ||
                   slice_ends_with(rest, "')") || slice_ends_with(rest, ");") || slice_ends_with(rest, "\"]") ||
                   slice_ends_with(rest, "']");
    return !is_prose && !is_structure && !is_code;
}

/* Returns where to go on. */
static const char *scan_pair(struct scanner *scanner, struct line *line, struct slice key)
{
    struct setting setting = { key };
    const char *end = scanner->syntax == SYNTAX_ENV ? scan_assignment(scanner, line->text, key) : NULL;

    if (end)
        return end;
    if ((!key_is_credential(key) && scanner->syntax != SYNTAX_SECRETS) || !read_value(scanner, line, &setting))
        return key.end;
    if (scanner->syntax != SYNTAX_ENV || value_is_credential(key, setting.value))
        scanner_judge(scanner, &setting);
    return setting.value.end + (setting.quote && setting.quote != QUOTE_ESCAPED && setting.value.end < line->text.end);
}

static const char *add_alone(struct scanner *scanner, struct slice secret)
{
    scanner_add(scanner, &(struct setting){ .value = secret }, secret);
    return secret.end;
}

/* The end of the private key whose armour starts here, or NULL. */
static const char *find_key_end(const struct scanner *scanner, const char *at)
{
    struct slice rest = { at, scanner->end };

    if (!slice_starts_with(rest, "-----BEGIN ") ||
        !slice_find(slice_of(at, MIN(slice_size(rest), PEM_HEADER_MAX)), "PRIVATE KEY"))
        return NULL;
    const char *footer = slice_find(rest, "-----END ");
    return footer ? skip_among(skip_until(footer + strlen("-----END "), rest.end, "-" LINE_ENDS), rest.end, "-")
                  : rest.end;
}

const char *scan_line(struct scanner *scanner, struct slice text)
{
    struct line line = read_line(scanner, text);
    const char *at = text.start, *measured = at;

    while (at < line.text.end && scanner->result == 0) {
        struct slice word = { at, skip_word(at, text.end, "_.-") };
        const char *key_end = *at == '-' ? find_key_end(scanner, at) : NULL;
        /* Base64 has more signs than a key. */
        struct slice run = { at, at < measured ? at : skip_word(at, text.end, "_-+/") };

        measured = MAX(measured, run.end);
        if (*at == '\\' && scanner->has_escapes)
            at = MIN(at + (slice_starts_with((struct slice){ at, text.end }, "\\u") ? strlen("\\u0000") : 2), text.end);
        else if (key_end)
            at = add_alone(scanner, (struct slice){ at, key_end });
        else if (slice_starts_with((struct slice){ word.end, text.end }, "://"))
            at = scan_url(scanner, NULL, (struct slice){ at, text.end }, word.end);
        else if (word_is_token(word))
            at = add_alone(scanner, word);
        else if (scanner->syntax <= SYNTAX_SECRETS && word_looks_random(run))
            at = add_alone(scanner, (struct slice){ at, MAX(word.end, skip_among(run.end, text.end, "=")) });
        else if (slice_size(word) && scanner->syntax != SYNTAX_LOG)
            at = scan_pair(scanner, &line, word);
        else
            at = MAX(word.end, at + 1);
    }
    return MAX(at, text.end);
}

void scan_within(struct scanner *scanner, struct slice text, char quote)
{
    const char *end = scanner->end;

    scanner->end = text.end;
    scanner->has_escapes = quote == '"' || quote == QUOTE_TRIPLE;
    scanner->is_in_value = true;
    for (const char *at = text.start; at < text.end; at = skip_among(at, text.end, LINE_ENDS)) {
        at = scan_line(scanner, (struct slice){ at, skip_until(at, text.end, LINE_ENDS) });
        scanner->is_in_value = false;
    }
    scanner->end = end;
    scanner->has_escapes = scanner->is_in_value = false;
}
