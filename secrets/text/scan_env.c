/* A file of variables, as dotenv libraries, direnv and shells read it. People keep old secrets in its comments too. */
#include <ctype.h>

#include "secrets/text/scanner.h"

#define QUOTES "\"'`"

struct env_file {
    struct scanner *scanner;
    bool has_open_quote[sizeof(QUOTES)]; /* by kind: one was not closed, so no later one will be */
};

/* Reads "NAME=" or "NAME: ", after any "export". Returns where the value starts, or NULL. */
static const char *read_name(struct slice line, struct slice *name)
{
    if (slice_starts_with(line, "export ") || slice_starts_with(line, "export\t"))
        line.start = skip_among(line.start + strlen("export"), line.end, BLANKS);
    *name = (struct slice){ line.start, line.start };
    while (name->end < line.end && (isalnum((uint8_t)*name->end) || is_among(*name->end, "_.-")))
        name->end++;

    struct slice rest = { skip_among(name->end, line.end, BLANKS), line.end };
    /* The last line of a block of base64 looks like an empty variable. */
    bool is_base64 = word_looks_random(*name) && skip_among(rest.start, rest.end, "=" BLANKS) == rest.end;
    if (!slice_size(*name) || is_base64 || word_is_token(*name) ||
        !(slice_starts_with(rest, "=") || slice_starts_with(rest, ": ")))
        return NULL;
    return rest.start + 1;
}

static const char *find_comment(struct slice rest)
{
    for (const char *at = rest.start; at + 1 < rest.end; at++)
        if (is_among(*at, BLANKS) && at[1] == '#')
            return at;
    return rest.end;
}

/* Returns where the value ends, with its quote. A quoted one may run over many lines, unless it is in a comment. */
static const char *read_value(struct env_file *file, struct slice rest, bool is_comment, struct setting *setting)
{
    const char *at = skip_among(rest.start, rest.end, BLANKS), *end = is_comment ? rest.end : file->scanner->end;

    if (at < rest.end && is_among(*at, QUOTES)) {
        bool *is_open = &file->has_open_quote[strchr(QUOTES, *at) - QUOTES];
        const char *closing = *is_open && !is_comment ? NULL : find_closing_quote(at, end);

        *is_open |= !closing && !is_comment;
        if (closing) {
            struct slice after = { closing + 1, skip_until(closing, end, LINE_ENDS) };
            bool is_whole = !slice_size(slice_trim(after)) || *slice_trim(after).start == '#';
            setting->value = is_whole ? (struct slice){ at + 1, closing } : slice_trim((struct slice){ at, after.end });
            setting->quote = is_whole ? *at : '\0';
            return is_whole ? after.start : setting->value.end;
        }
    }
    rest.end = find_comment(rest);
    setting->value = slice_trim(rest);
    if (slice_starts_with(setting->value, "-----BEGIN ") && !is_comment) {
        const char *footer = slice_find((struct slice){ at, end }, "-----END ");
        setting->value.end = footer ? skip_until(footer, end, LINE_ENDS) : end;
    }
    return setting->value.end;
}

static const char *scan_variable(struct env_file *file, struct slice name, struct slice rest, bool is_comment)
{
    struct scanner *scanner = file->scanner;
    struct setting setting = { name };
    const char *end = read_value(file, rest, is_comment, &setting);
    size_t found = scanner->list->count;

    scanner_restart_key(scanner, name.start);
    buffer_append_text(&scanner->key, is_comment ? "#" : "");
    scanner_extend_key(scanner, name.end);
    scanner->keyed = end;
    scanner_add_unless_harmless(scanner, &setting);
    if (scanner->list->count == found && !is_comment)
        scanner_add(scanner, &setting, slice_of(setting.value.start, 0));
    return end;
}

/* Returns where the rest of the line starts. */
static const char *scan_start_of_line(struct env_file *file, struct slice line)
{
    struct slice content = slice_trim(line), name;
    bool is_comment = slice_starts_with(content, "#");
    const char *value = read_name((struct slice){ skip_among(line.start, line.end, BLANKS "#"), line.end }, &name);

    scanner_restart_key(file->scanner, line.start);
    if (value && (!is_comment || value[-1] == '='))
        return scan_variable(file, name, (struct slice){ value, line.end }, is_comment);
    /* A word alone is no command that a shell knows, but a value that has lost its name. */
    if (is_comment || skip_until(content.start, content.end, BLANKS) < content.end || text_is_plain(content, false))
        return line.start;
    scanner_add(file->scanner, &(struct setting){ .value = content }, content);
    return line.end;
}

void scan_env(struct scanner *scanner, struct slice text)
{
    struct env_file file = { scanner };

    for (const char *at = text.start; at < text.end && scanner->result == 0;) {
        at = scan_start_of_line(&file, (struct slice){ at, skip_until(at, text.end, LINE_ENDS) });
        while (at < text.end && !is_among(*at, LINE_ENDS))
            at = scan_line(scanner, (struct slice){ at, skip_until(at, text.end, LINE_ENDS) });
        at = skip_among(at, text.end, LINE_ENDS);
    }
}
