/* Goes through a settings file by lines, and knows the place of each: its section, and its parents by indent. */
#include "secrets/text/scanner.h"

/* scanner->context holds the names of the open levels, one after another. */
struct outline {
    struct scanner *scanner;
    struct level {
        ptrdiff_t indent; /* -1 for a section */
        size_t start;     /* in the context */
        struct slice key; /* of the items beneath it */
    } levels[NESTING_MAX];
    size_t depth;
};

struct entry {
    struct slice content; /* a line without its indent and the dashes of YAML's lists */
    ptrdiff_t indent;
    bool is_item;
};

static void close_levels(struct outline *outline, ptrdiff_t indent)
{
    while (outline->depth && outline->levels[outline->depth - 1].indent >= indent)
        buffer_truncate(&outline->scanner->context, outline->levels[--outline->depth].start);
}

/* Keeps the name that has just been entered for the lines that follow. */
static void open_level(struct outline *outline, struct level level)
{
    if (outline->depth < NESTING_MAX)
        outline->levels[outline->depth++] = level;
    else
        buffer_truncate(&outline->scanner->context, level.start);
}

static struct entry read_entry(struct slice line)
{
    struct entry entry = { slice_trim(line) };

    for (; slice_starts_with(entry.content, "- "); entry.is_item = true)
        entry.content.start = skip_among(entry.content.start + 1, entry.content.end, BLANKS);
    entry.indent = entry.content.start - line.start;
    return entry;
}

static bool is_section(struct entry entry)
{
    struct slice line = entry.content;
    const char *first = skip_among(line.start, line.end, BLANKS "[");

    if (entry.is_item || !slice_starts_with(line, "["))
        return slice_starts_with(line, "machine ");
    return slice_find(line, "]") && *first != '{' && !slice_find(line, "\",");
}

/* The end of the next line with text after `at`, if it is indented further than the entry. Or NULL. */
static const char *find_child_end(struct entry entry, const char *at, const char *text_end)
{
    const char *first = skip_among(skip_until(at, text_end, LINE_ENDS), text_end, BLANKS LINE_ENDS), *start = first;

    while (start > at && is_among(start[-1], BLANKS))
        start--;
    return first < text_end && first - start > entry.indent ? skip_until(first, text_end, LINE_ENDS) : NULL;
}

/* Past YAML's anchors and tags. One with nothing after it or beneath it is more likely a password. */
static const char *skip_properties(const struct scanner *scanner, struct entry entry, const char *at)
{
    const char *end = entry.content.end;

    while (at < end && is_among(*at, "&!")) {
        const char *next = skip_among(skip_until(at, end, BLANKS), end, BLANKS);
        struct slice below = { skip_among(end, scanner->end, BLANKS LINE_ENDS), scanner->end };
        if (next == end && !find_child_end(entry, end, scanner->end) && !slice_starts_with(below, "- "))
            break;
        at = next;
    }
    return at;
}

/* Reads a value that is data in any format, and no script. Returns the place after it, or NULL. */
static const char *read_scalar(const struct scanner *scanner, struct slice rest, char sign, struct setting *setting)
{
    if (is_among(*rest.start, QUOTES)) {
        const char *end = read_data_string((struct slice){ rest.start, scanner->end }, sign, setting);
        const char *next = end ? skip_among(end, scanner->end, BLANKS QUOTES) : NULL;
        return end && (end <= rest.end || next == scanner->end || is_among(*next, LINE_ENDS "#")) ? end : NULL;
    }
    struct slice value = slice_trim((struct slice){ rest.start, find_comment(rest) });
    bool is_in_json = setting->key.end < rest.start && is_among(*setting->key.end, QUOTES) && slice_find(value, ",");

    setting->value = value;
    setting->is_literal =
        text_is_literal(slice_trim((struct slice){ value.start, skip_until(value.start, value.end, "#") }));
    bool is_yaml = sign == ':' && !is_in_json && !is_among(*value.start, "{[") && !slice_find(value, ": ");
    return setting->is_literal || is_yaml ? value.end : NULL;
}

static bool starts_block(struct slice rest)
{
    const char *end = skip_among(rest.start + 1, rest.end, "+-" DIGITS BLANKS);

    return is_among(*rest.start, "|>") && (end == rest.end || (*end == '#' && is_among(end[-1], BLANKS)));
}

/* A key with no value on its line is the parent of those beneath it. So is one whose text is no secret as a whole. */
static const char *scan_parent(struct outline *outline, struct entry entry, struct slice key, struct slice block)
{
    struct scanner *scanner = outline->scanner;
    size_t outer = scan_key(scanner, key);

    scanner_restart_key(scanner, block.start);
    if (slice_size(block) && (key_is_credential(key) || scanner->syntax == SYNTAX_SECRETS)) {
        for (const char *end; (end = find_child_end(entry, block.end, scanner->end));)
            block.end = end;
        scanner_add(scanner, &(struct setting){ key, block }, block);
        buffer_truncate(&scanner->context, outer);
        return block.end;
    }
    open_level(outline, (struct level){ entry.indent, outer, key });
    return block.start;
}

/* Scans a key with its value, an item of a list, or a collection. Returns the place after it, or NULL for any other. */
static const char *scan_data(struct outline *outline, struct entry entry)
{
    struct scanner *scanner = outline->scanner;
    struct slice rest = entry.content, key;
    const char *sign_at = read_data_key(rest, &key), *end;
    bool has_key = sign_at && (*sign_at == ':' || !entry.is_item);
    char sign = has_key ? *sign_at : ':';
    struct setting setting = { slice_of(rest.end, 0) };

    if (has_key) {
        setting.key = key;
        rest.start = skip_among(sign_at + 1, rest.end, BLANKS);
    } else if (outline->depth) {
        setting.key = outline->levels[outline->depth - 1].key;
    }
    /* The members of an item are in its own column. */
    entry.indent -= !has_key;
    if (sign == ':')
        rest.start = skip_properties(scanner, entry, rest.start);
    bool is_empty = !slice_size(rest) || (*rest.start == '#' && is_among(rest.start[-1], BLANKS));
    if (sign == ':' && (is_empty || starts_block(rest))) {
        rest.end = is_empty ? rest.start : rest.end;
        if (has_key)
            return scan_parent(outline, entry, key, rest);
        return entry.is_item ? rest.start : NULL;
    }
    if (is_empty)
        return NULL;

    bool is_collection = is_among(*rest.start, "{[");
    if (is_collection)
        end = find_collection_end(scanner, rest.start, sign);
    else
        end = has_key || entry.is_item ? read_scalar(scanner, rest, sign, &setting) : NULL;
    if (!end)
        return NULL;
    size_t outer = has_key ? scan_key(scanner, key) : scanner->context.size;
    if (is_collection)
        scan_collection(scanner, rest.start, sign, setting.key);
    else if (has_key)
        scan_value(scanner, &setting);
    else
        scan_item(scanner, setting);
    buffer_truncate(&scanner->context, outer);
    return end;
}

/* Scans from here to the end of a line, which is a later one if a value runs on. */
static const char *scan_rest(struct scanner *scanner, const char *at)
{
    scanner_restart_key(scanner, at);
    while (at < scanner->end && !is_among(*at, LINE_ENDS))
        at = scan_line(scanner, (struct slice){ at, skip_until(at, scanner->end, LINE_ENDS) });
    return at;
}

/* `[remote "origin"]` is remote.origin, as git has it. */
static const char *scan_section(struct outline *outline, struct slice content)
{
    struct scanner *scanner = outline->scanner;

    close_levels(outline, -1);
    const char *end = scan_rest(scanner, content.start);
    scanner_extend_key(scanner, find_comment(content));
    const char *kind_end = skip_until(content.start, content.end, BLANKS QUOTES);
    char *blank = scanner->key.size ? strchr(scanner->key.data, ' ') : NULL;
    if (blank && kind_end < content.end && is_among(*kind_end, BLANKS))
        *blank = '.';
    open_level(outline, (struct level){ -1, scanner_enter_key(scanner), slice_of(content.end, 0) });
    return end;
}

/* Returns the end of its last line. */
static const char *scan_entry(struct outline *outline, struct entry entry)
{
    struct scanner *scanner = outline->scanner;
    size_t found = scanner->list->count;

    if (is_section(entry))
        return scan_section(outline, entry.content);
    close_levels(outline, entry.indent);
    const char *end = scan_data(outline, entry);
    if (end)
        return scan_rest(scanner, end);
    end = scan_rest(scanner, entry.content.start);
    /* A whole setting has no children, however the next line is indented. */
    if (scanner->list->count == found && is_among(entry.content.end[-1], ":{[>")) {
        scanner_extend_key(scanner, end);
        open_level(outline, (struct level){ entry.indent, scanner_enter_key(scanner), slice_of(end, 0) });
    }
    return end;
}

void scan_settings(struct scanner *scanner, struct slice text)
{
    struct outline outline = { scanner };

    for (const char *at = text.start; at < text.end && scanner->result == 0;) {
        struct entry entry = read_entry((struct slice){ at, skip_until(at, text.end, LINE_ENDS) });
        bool counts =
            scanner->syntax != SYNTAX_LOG && slice_size(entry.content) && !is_among(*entry.content.start, "#;");

        at = skip_among(counts ? scan_entry(&outline, entry) : scan_rest(scanner, at), text.end, LINE_ENDS);
    }
}
