#include "review/diff/patch.h"

#include <stdlib.h>
#include <unistd.h>

#include "review/diff/moves.h"
#include "review/diff/readable.h"
#include "review/diff/versions.h"
#include "review/masking.h"

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define CYAN "\033[36m"
#define PLAIN "\033[m"

struct writer {
    FILE *out;
    struct patch_style style;
    const char *path, *old_path; /* the same pointer, but for a rename */
    bool is_incomplete;          /* some text was left out for want of memory */
    bool has_invisible;
};

struct patch_style patch_style_for_reading(int stream)
{
    return (struct patch_style){ .is_coloured = isatty(stream) && !*(getenv("NO_COLOR") ?: ""),
                                 .is_for_reading = true };
}

bool patch_can_say(const struct change *change)
{
    if (change->masking && change->masking->is_opaque)
        return false;
    return git_mode(change->host.st_mode) || git_mode(change_mode(change));
}

static bool needs_escape(uint8_t byte)
{
    return byte < ' ' || byte >= 0x7f || byte == '"' || byte == '\\';
}

static bool needs_quotes(const char *path)
{
    while (*path && !needs_escape(*path))
        path++;
    return *path;
}

size_t patch_write_readable_path(FILE *out, const char *path)
{
    AUTO_BUFFER struct buffer with_tabs = { 0 }, shown = { 0 };
    size_t characters = 0;

    append_readable(&with_tabs, slice_of(path, strlen(path)));
    buffer_append_printable(&shown, buffer_text(&with_tabs), with_tabs.size);
    for (const char *byte = buffer_text(&shown); *byte; byte++)
        characters += (*byte & 0xc0) != 0x80;
    fputs(buffer_text(&shown), out);
    return with_tabs.failed || shown.failed ? 0 : characters;
}

/* For git, a path that holds anything but plain ASCII goes in C's quotes. */
static void write_path(struct writer *writer, const char *side, const char *path)
{
    FILE *out = writer->out;

    if (writer->style.is_for_reading || !needs_quotes(path)) {
        fputs(side, out);
        writer->is_incomplete |= patch_write_readable_path(out, path) == 0;
        return;
    }
    fprintf(out, "\"%s", side);
    for (; *path; path++) {
        if (*path == '"' || *path == '\\')
            fprintf(out, "\\%c", *path);
        else if (*path == '\n' || *path == '\t')
            fputs(*path == '\n' ? "\\n" : "\\t", out);
        else if (needs_escape(*path))
            fprintf(out, "\\%03o", (uint8_t)*path);
        else
            fputc(*path, out);
    }
    fputc('"', out);
}

static void set_colour(const struct writer *writer, const char *colour)
{
    if (writer->style.is_coloured)
        fputs(colour, writer->out);
}

static void end_line(const struct writer *writer)
{
    set_colour(writer, PLAIN);
    fputc('\n', writer->out);
}

static void write_readable(struct writer *writer, struct slice bytes)
{
    AUTO_BUFFER struct buffer text = { 0 };

    append_readable(&text, bytes);
    fputs(buffer_text(&text), writer->out);
    writer->is_incomplete |= text.failed;
}

static void write_line(struct writer *writer, char sign, const struct line *line)
{
    bool has_newline = line->start[line->size - 1] == '\n';
    struct slice text = slice_of(line->start, line->size - has_newline);

    if (sign != ' ')
        set_colour(writer, sign == '+' ? GREEN : RED);
    fputc(sign, writer->out);
    if (writer->style.is_for_reading) {
        write_readable(writer, text);
    } else {
        fwrite(text.start, 1, slice_size(text), writer->out);
        text.end -= slice_ends_with(text, "\r");
        writer->has_invisible = writer->has_invisible || (sign == '+' && has_invisible_character(text));
    }
    end_line(writer);
    if (!has_newline)
        fputs("\\ No newline at end of file\n", writer->out);
}

static void write_range(FILE *out, char sign, size_t start, size_t end)
{
    fprintf(out, " %c%zu", sign, end > start ? start + 1 : start);
    if (end - start != 1)
        fprintf(out, ",%zu", end - start);
}

static void write_hunk(struct writer *writer, const struct lines *old, const struct lines *new, struct hunk hunk)
{
    struct hunk shown = hunk_with_context(old, new, hunk);

    set_colour(writer, CYAN);
    fputs("@@", writer->out);
    write_range(writer->out, '-', shown.start.old, shown.end.old);
    write_range(writer->out, '+', shown.start.new, shown.end.new);
    fputs(" @@", writer->out);
    end_line(writer);
    for (struct line_pair at = shown.start; at.old < shown.end.old || at.new < shown.end.new;) {
        if (line_is_changed(old, at.old)) {
            write_line(writer, '-', &old->items[at.old++]);
        } else if (line_is_changed(new, at.new)) {
            write_line(writer, '+', &new->items[at.new ++]);
        } else {
            write_line(writer, ' ', &old->items[at.old++]);
            at.new ++;
        }
    }
}

static void write_name_line(struct writer *writer, const char *marker, const char *side, const char *path)
{
    set_colour(writer, BOLD);
    fputs(marker, writer->out);
    if (path)
        write_path(writer, side, path);
    else
        fputs("/dev/null", writer->out);
    if (path && *side && strchr(path, ' '))
        fputc('\t', writer->out);
    end_line(writer);
}

static void write_name_lines(struct writer *writer, const struct versions *versions)
{
    write_name_line(writer, "--- ", "a/", versions->old.mode ? writer->old_path : NULL);
    write_name_line(writer, "+++ ", "b/", versions->new.mode ? writer->path : NULL);
}

static int write_text(struct writer *writer, const struct versions *versions)
{
    AUTO_LINES struct lines old = { 0 }, new = { 0 };

    if (versions_compare(versions, &old, &new) < 0)
        return -ENOMEM;
    write_name_lines(writer, versions);
    for (struct hunk hunk = { 0 }; hunk_find_next(&old, &new, 2 * HUNK_CONTEXT, &hunk);)
        write_hunk(writer, &old, &new, hunk);
    return 0;
}

static struct blob_name name_of(const struct writer *writer, const struct version *version)
{
    return git_blob_name(version->mode ? &version->content : NULL, writer->style.is_sha256);
}

static int write_binary(struct writer *writer, const struct version *old, const struct version *new)
{
    const struct blob_name *filtered = old->mode ? writer->style.filtered_old : NULL;

    if (writer->style.is_for_reading) {
        fprintf(writer->out, "Binary file: %zu bytes before, %zu after\n", old->content.size, new->content.size);
        return 0;
    }
    fprintf(writer->out, "index %s..%s\nGIT binary patch\n", filtered ? filtered->text : name_of(writer, old).text,
            name_of(writer, new).text);
    int result = git_write_literal(writer->out, &new->content);
    return result < 0 || filtered ? result : git_write_literal(writer->out, &old->content);
}

static unsigned shown_mode(const struct writer *writer, const struct version *version)
{
    return writer->style.is_for_reading && S_ISREG(version->mode) ? version->mode : git_mode(version->mode);
}

static void write_heading(struct writer *writer, const struct versions *versions)
{
    unsigned old = shown_mode(writer, &versions->old), new = shown_mode(writer, &versions->new);

    set_colour(writer, BOLD);
    fputs("diff --git ", writer->out);
    write_path(writer, "a/", writer->old_path);
    fputc(' ', writer->out);
    write_path(writer, "b/", writer->path);
    end_line(writer);
    if (!old || !new)
        fprintf(writer->out, "%s file mode %o\n", new ? "new" : "deleted", old | new);
    else if (old != new)
        fprintf(writer->out, "old mode %o\nnew mode %o\n", old, new);
    if (writer->old_path != writer->path) {
        write_name_line(writer, "rename from ", "", writer->old_path);
        write_name_line(writer, "rename to ", "", writer->path);
    }
    if (writer->style.is_for_reading && S_ISLNK(old | new))
        fputs("symbolic link\n", writer->out);
}

static int write_file(struct writer *writer, const struct versions *versions)
{
    const struct version *old = &versions->old, *new = &versions->new;
    bool is_same = slice_equals(buffer_slice(&old->content), buffer_slice(&new->content));

    if (is_same && writer->old_path == writer->path && shown_mode(writer, old) == shown_mode(writer, new))
        return 0;
    write_heading(writer, versions);
    if (is_same)
        return 0;
    if (versions_are_binary(versions) || (old->mode && writer->style.filtered_old))
        return write_binary(writer, old, new);
    return write_text(writer, versions);
}

/* To git, a file that takes the place of a link, or the reverse, is a deletion and an addition. */
static int write_versions(struct writer *writer, const struct versions *versions)
{
    const struct version *old = &versions->old, *new = &versions->new, none = { .file = -1 };

    if (!old->mode || !new->mode || S_ISLNK(old->mode) == S_ISLNK(new->mode))
        return write_file(writer, versions);
    return write_file(writer, &(struct versions){ *old, none }) ?: write_file(writer, &(struct versions){ none, *new });
}

int patch_write(FILE *out, const struct change *change, struct patch_style style)
{
    AUTO_VERSIONS struct versions versions = NO_VERSIONS;
    AUTO_BUFFER struct buffer path = { 0 }, old_path = { 0 };
    const char *shown = change_path(change, &path);
    struct writer writer = { out, style, shown,
                             change_moved_from(change) ? change_path(change->moved, &old_path) : shown };

    int result = path.failed || old_path.failed ? -ENOMEM : versions_load(&versions, change) ?: write_versions(&writer, &versions);
    if (writer.is_incomplete)
        return -ENOMEM;
    return result == 0 && writer.has_invisible ? PATCH_HAS_INVISIBLE : result;
}

int patch_write_heading(FILE *out, const struct change *change, const struct versions *versions,
                        struct patch_style style)
{
    AUTO_BUFFER struct buffer path = { 0 };
    const char *shown = change_path(change, &path);
    struct writer writer = { out, style, shown, shown };

    write_heading(&writer, versions);
    write_name_lines(&writer, versions);
    return path.failed || writer.is_incomplete ? -ENOMEM : 0;
}

int patch_write_hunk(FILE *out, const struct lines *old, const struct lines *new, struct hunk hunk,
                     struct patch_style style)
{
    struct writer writer = { out, style };

    write_hunk(&writer, old, new, hunk);
    return writer.is_incomplete ? -ENOMEM : 0;
}
