/* A file of variables, as dotenv libraries, direnv and shells read it. People keep old secrets in its comments too. */
#include <ctype.h>

#include "secrets/text/scanner.h"

#define SHELL_QUOTES QUOTES "`"

struct env_file {
    struct scanner *scanner;
    bool has_open_quote[sizeof(SHELL_QUOTES)]; /* by kind: one was not closed, so no later one will be */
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

/* A value may hold any sign, but these endings belong to the script round it. */
static struct slice without_shell_ending(struct slice text)
{
    static const char *const endings[] = { "; fi",  "; done", "; }", "; then", "; else",
                                           " esac", ";;",     " &&", " ||",    " \\" };

    text = slice_trim(text);
    for (size_t index = 0; index < ARRAY_SIZE(endings);) {
        if (slice_ends_with(text, endings[index])) {
            text = slice_trim((struct slice){ text.start, text.end - strlen(endings[index]) });
            index = 0;
        } else {
            index++;
        }
    }
    return text;
}

/* Returns where the value ends, with its quote. A quoted one may run over many lines, unless it is in a comment. */
static const char *read_value(struct env_file *file, struct slice rest, bool is_comment, struct setting *setting)
{
    const char *at = skip_among(rest.start, rest.end, BLANKS), *end = is_comment ? rest.end : file->scanner->end;

    if (at < rest.end && is_among(*at, SHELL_QUOTES)) {
        bool *is_open = &file->has_open_quote[strchr(SHELL_QUOTES, *at) - SHELL_QUOTES];
        const char *closing = *is_open && !is_comment ? NULL : find_closing_quote(at, end);

        *is_open |= !closing && !is_comment;
        if (closing) {
            struct slice after = { closing + 1, skip_until(closing, end, LINE_ENDS) };
            struct slice more = without_shell_ending(after);
            bool is_whole = !slice_size(more) || *more.start == '#';
            setting->value = is_whole ? (struct slice){ at + 1, closing } : (struct slice){ at, more.end };
            setting->quote = is_whole ? *at : '\0';
            return is_whole ? after.start : setting->value.end;
        }
    }
    rest.end = find_comment(rest);
    setting->value = without_shell_ending(rest);
    if (slice_starts_with(setting->value, "-----BEGIN ") && !is_comment) {
        const char *footer = slice_find((struct slice){ at, end }, "-----END ");
        setting->value.end = footer ? skip_until(footer, end, LINE_ENDS) : end;
    }
    return setting->value.end;
}

/* Names what is found from here on. */
static void start_variable(struct scanner *scanner, const char *mark, struct slice name)
{
    scanner_restart_key(scanner, name.start);
    buffer_append_text(&scanner->key, mark);
    scanner_extend_key(scanner, name.end);
    scanner->keyed = scanner->end;
}

static void scan_variables_value(struct scanner *scanner, const struct setting *setting)
{
    if (!scanner_judge(scanner, setting))
        scan_within(scanner, setting->value, setting->quote);
}

/* Reads one word of a shell's line. Returns the place after it, or NULL if it is not closed. */
static const char *read_word(struct slice rest, struct setting *setting)
{
    const char *at = rest.start;

    if (is_among(*at, QUOTES)) {
        setting->quote = *at;
        setting->value = (struct slice){ at + 1, find_closing_quote(at, rest.end) };
        return setting->value.end ? setting->value.end + 1 : NULL;
    }
    for (int depth = 0; at < rest.end && !is_among(*at, depth ? LINE_ENDS : BLANKS LINE_ENDS QUOTES ";)"); at++)
        depth += (*at == '(') - (*at == ')');
    setting->value = (struct slice){ rest.start, at };
    return at;
}

/* Goes through the words and comments of an array, and scans them if it has a `name`. Returns where they stop. */
static const char *read_array(struct scanner *scanner, const char *at, const struct slice *name)
{
    const char *end = scanner->end;

    while ((at = skip_among(at, end, BLANKS LINE_ENDS)) < end && !is_among(*at, "();")) {
        struct setting setting = { name ? *name : slice_of(at, 0) };
        struct slice comment = { at, *at == '#' ? skip_until(at, end, LINE_ENDS) : at };

        at = slice_size(comment) ? comment.end : read_word((struct slice){ at, end }, &setting) ?: end;
        if (!name)
            continue;
        start_variable(scanner, slice_size(comment) ? "#" : "", *name);
        if (slice_size(comment))
            scan_within(scanner, comment, '\0');
        else
            scan_variables_value(scanner, &setting);
    }
    return at;
}

/* Scans `(a b)`, which may run over many lines. Returns the place after it, or NULL if no array starts here. */
static const char *scan_array(struct scanner *scanner, struct slice name, const char *at)
{
    if (at == scanner->end || *at != '(' || at < scanner->malformed_end)
        return NULL;
    const char *closing = read_array(scanner, at + 1, NULL);
    scanner->malformed_end = closing;
    if (closing == scanner->end || *closing != ')' ||
        (closing + 1 < scanner->end && !is_among(closing[1], BLANKS LINE_ENDS ";")))
        return NULL;
    return read_array(scanner, at + 1, &name) + 1;
}

const char *scan_assignment(struct scanner *scanner, struct slice line, struct slice name)
{
    struct slice rest = { name.end + slice_starts_with((struct slice){ name.end, line.end }, "+"), line.end };
    struct setting setting = { name };

    if (scanner->is_in_value || (name.start > line.start && !is_among(name.start[-1], BLANKS ";&|({")) ||
        *name.start == '-' || !slice_starts_with(rest, "=") || ++rest.start == rest.end || *rest.start == '=')
        return NULL;
    const char *end = scan_array(scanner, name, rest.start);
    if (!end && (end = read_word(rest, &setting))) {
        start_variable(scanner, ";", name);
        scanner_judge(scanner, &setting);
    }
    if (end)
        scanner_restart_key(scanner, end);
    return end;
}

/* Whether a value starts a command that ends on a later line. */
static bool is_open_command(struct slice value)
{
    return slice_starts_with(value, "$(") && !slice_find(value, ")") &&
           (slice_size(value) == 2 || slice_find(value, " "));
}

static const char *scan_variable(struct env_file *file, struct slice name, struct slice rest, bool is_comment)
{
    struct scanner *scanner = file->scanner;
    struct setting setting = { name };
    const char *end = is_comment ? NULL : scan_array(scanner, name, rest.start);
    size_t found = scanner->list->count;

    if (!end && is_open_command(rest)) {
        end = rest.start;
    } else if (!end) {
        end = read_value(file, rest, is_comment, &setting);
        start_variable(scanner, is_comment ? "#" : "", name);
        scan_variables_value(scanner, &setting);
        if (scanner->list->count == found && !is_comment)
            scanner_add(scanner, &setting, slice_of(setting.value.start, 0));
    }
    scanner->keyed = end;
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
    if (is_comment || file->scanner->syntax != SYNTAX_ENV || slice_find(content, "+=") ||
        skip_until(content.start, content.end, BLANKS) < content.end || text_is_plain(content, false))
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
