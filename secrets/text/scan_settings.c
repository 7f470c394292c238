/* Goes through a settings file line by line, and knows each line's place in it: its section, and its parents by indent.
 */
#include "secrets/text/scanner.h"

#define DEPTH_MAX 8
#define NAME_TAIL_BYTES 96

/* scanner->context holds the names of the open levels, one after another. */
struct outline {
    struct {
        ptrdiff_t indent; /* -1 for a section */
        size_t start;     /* in the context */
    } levels[DEPTH_MAX];
    size_t depth;
};

static void close_levels(struct scanner *scanner, struct outline *outline, ptrdiff_t indent)
{
    while (outline->depth && outline->levels[outline->depth - 1].indent >= indent)
        buffer_truncate(&scanner->context, outline->levels[--outline->depth].start);
}

/* The line that has just been scanned may be the parent of those that follow. */
static void open_level(struct scanner *scanner, struct outline *outline, ptrdiff_t indent)
{
    size_t size = MIN(scanner->key.size, NAME_TAIL_BYTES);

    if (outline->depth == DEPTH_MAX)
        return;
    outline->levels[outline->depth].indent = indent;
    outline->levels[outline->depth++].start = scanner->context.size;
    buffer_append(&scanner->context, buffer_text(&scanner->key) + scanner->key.size - size, size);
    buffer_append_char(&scanner->context, ' ');
}

static bool is_section(struct slice line)
{
    return (slice_starts_with(line, "[") && slice_find(line, "]")) || slice_starts_with(line, "machine ");
}

/* A whole setting has no children, however the next line is indented. */
static bool may_be_parent(struct slice line)
{
    return slice_size(line) && (is_among(line.end[-1], ":{[>") || slice_starts_with(line, "- "));
}

void scan_settings(struct scanner *scanner, struct slice text)
{
    struct outline outline = { 0 };

    for (const char *at = text.start; at < text.end && scanner->result == 0;) {
        struct slice line = { at, skip_until(at, text.end, LINE_ENDS) }, content = slice_trim(line);
        bool counts = scanner->syntax != SYNTAX_LOG && slice_size(content) && !is_among(*content.start, "#;");
        ptrdiff_t indent = is_section(content) ? -1 : content.start - line.start;
        size_t found = scanner->list->count;

        if (counts)
            close_levels(scanner, &outline, indent);
        scanner_restart_key(scanner, at);
        at = scan_line(scanner, line);
        while (at > line.end && at < text.end && !is_among(*at, LINE_ENDS)) {
            line = (struct slice){ at, skip_until(at, text.end, LINE_ENDS) };
            at = scan_line(scanner, line);
        }
        if (counts && (indent < 0 || (scanner->list->count == found && may_be_parent(content)))) {
            scanner_extend_key(scanner, at);
            open_level(scanner, &outline, indent);
        }
        at = skip_among(at, text.end, LINE_ENDS);
    }
}
