#include "review/patch.h"

#include <string.h>

#include "review/future.h"
#include "review/git_binary.h"
#include "review/line_diff.h"
#include "review/masking.h"

#define FILE_MAX (256 * MIB)
#define CONTEXT_LINES 3

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define CYAN "\033[36m"
#define PLAIN "\033[m"

struct version {
    unsigned mode; /* as git has it, and 0 for no file */
    struct buffer content;
};

struct writer {
    FILE *out;
    struct patch_style style;
    const char *path;
    bool *is_incomplete; /* some text was left out for want of memory */
};

static void version_free(struct version *version)
{
    buffer_free(&version->content);
}

static unsigned git_mode(mode_t mode)
{
    if (S_ISREG(mode))
        return S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
    return S_ISLNK(mode) ? S_IFLNK : 0;
}

bool patch_can_say(const struct change *change)
{
    if (change->masking && change->masking->is_opaque)
        return false;
    return git_mode(change->host.st_mode) || git_mode(change_mode(change));
}

/* An addition is never set against the host's file, which the guest was not shown. */
static int load_versions(const struct change *change, struct version *old, struct version *new)
{
    const struct masking *masking = change->masking;
    int result = 0;

    old->mode = change->kind == CHANGE_ADDED ? 0 : git_mode(change->host.st_mode);
    new->mode = git_mode(change_mode(change));
    if (S_ISLNK(old->mode))
        result = change_read_old_link(change, &old->content);
    else if (old->mode && masking)
        buffer_append(&old->content, masking->before.data, masking->before.size);
    else if (old->mode)
        result = read_and_close(change_open_old(change), FILE_MAX, &old->content);
    if (S_ISLNK(new->mode))
        buffer_append_text(&new->content, change->held->link_text);
    else if (new->mode && masking)
        buffer_append(&new->content, masking->after.data, masking->after.size);
    else if (new->mode && result == 0)
        result = read_and_close(change_open_new(change), FILE_MAX, &new->content);
    return old->content.failed || new->content.failed ? -ENOMEM : result;
}

static bool is_binary(const struct version *old, const struct version *new)
{
    return memchr(buffer_text(&old->content), 0, old->content.size) ||
           memchr(buffer_text(&new->content), 0, new->content.size);
}

static int compare_texts(const struct version *old, const struct version *new, struct lines *before,
                         struct lines *after)
{
    if (lines_split(before, buffer_text(&old->content), old->content.size) < 0 ||
        lines_split(after, buffer_text(&new->content), new->content.size) < 0)
        return -ENOMEM;
    return lines_compare(before, after);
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
    AUTO_BUFFER struct buffer shown = { 0 };
    size_t characters = 0;

    buffer_append_printable(&shown, path, strlen(path));
    for (const char *byte = buffer_text(&shown); *byte; byte++)
        characters += (*byte & 0xc0) != 0x80;
    fputs(buffer_text(&shown), out);
    return shown.failed ? 0 : characters;
}

/* For git, a path that holds anything but plain ASCII goes in C's quotes. */
static void write_path(const struct writer *writer, const char *side)
{
    const char *path = writer->path;
    FILE *out = writer->out;

    if (writer->style.is_for_reading || !needs_quotes(path)) {
        fputs(side, out);
        *writer->is_incomplete |= patch_write_readable_path(out, path) == 0;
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

static void write_as_text(const struct writer *writer, const char *bytes, size_t size)
{
    AUTO_BUFFER struct buffer text = { 0 };
    const char *end = bytes + size;

    for (const char *tab; (tab = memchr(bytes, '\t', end - bytes)); bytes = tab + 1) {
        buffer_append_printable(&text, bytes, tab - bytes);
        buffer_append_char(&text, '\t');
    }
    buffer_append_printable(&text, bytes, end - bytes);
    fputs(buffer_text(&text), writer->out);
    *writer->is_incomplete |= text.failed;
}

static void write_line(const struct writer *writer, char sign, const struct line *line)
{
    bool has_newline = line->start[line->size - 1] == '\n';

    if (sign != ' ')
        set_colour(writer, sign == '+' ? GREEN : RED);
    fputc(sign, writer->out);
    if (writer->style.is_for_reading)
        write_as_text(writer, line->start, line->size - has_newline);
    else
        fwrite(line->start, 1, line->size - has_newline, writer->out);
    end_line(writer);
    if (!has_newline)
        fputs("\\ No newline at end of file\n", writer->out);
}

/* A line number in each text. */
struct place {
    size_t old, new;
};

static bool is_changed(const struct lines *lines, size_t index)
{
    return index < lines->count && lines->items[index].is_changed;
}

/* The number of unchanged lines from `at` on. */
static size_t count_common(const struct lines *old, const struct lines *new, struct place at)
{
    size_t count = 0;

    while (at.old + count < old->count && !is_changed(old, at.old + count) && !is_changed(new, at.new + count))
        count++;
    return count;
}

static struct place advance(struct place at, size_t lines)
{
    return (struct place){ at.old + lines, at.new + lines };
}

/* The end of the hunk whose first change is at `at`, with its context. */
static struct place find_hunk_end(const struct lines *old, const struct lines *new, struct place at)
{
    for (;;) {
        while (is_changed(old, at.old))
            at.old++;
        while (is_changed(new, at.new))
            at.new ++;
        size_t common = count_common(old, new, at);
        if (common > 2 * CONTEXT_LINES || (at.old + common == old->count && at.new + common == new->count))
            return advance(at, MIN(common, CONTEXT_LINES));
        at = advance(at, common);
    }
}

static void write_range(FILE *out, char sign, size_t start, size_t end)
{
    fprintf(out, " %c%zu", sign, end > start ? start + 1 : start);
    if (end - start != 1)
        fprintf(out, ",%zu", end - start);
}

static void write_hunk(const struct writer *writer, const struct lines *old, const struct lines *new, struct place at,
                       struct place end)
{
    set_colour(writer, CYAN);
    fputs("@@", writer->out);
    write_range(writer->out, '-', at.old, end.old);
    write_range(writer->out, '+', at.new, end.new);
    fputs(" @@", writer->out);
    end_line(writer);
    while (at.old < end.old || at.new < end.new) {
        if (is_changed(old, at.old)) {
            write_line(writer, '-', &old->items[at.old++]);
        } else if (is_changed(new, at.new)) {
            write_line(writer, '+', &new->items[at.new ++]);
        } else {
            write_line(writer, ' ', &old->items[at.old]);
            at = advance(at, 1);
        }
    }
}

static void write_name_line(const struct writer *writer, const char *marker, const char *side, bool exists)
{
    set_colour(writer, BOLD);
    fputs(marker, writer->out);
    if (exists)
        write_path(writer, side);
    else
        fputs("/dev/null", writer->out);
    if (exists && strchr(writer->path, ' '))
        fputc('\t', writer->out);
    end_line(writer);
}

static int write_text(const struct writer *writer, const struct version *old, const struct version *new)
{
    AUTO_LINES struct lines before = { 0 }, after = { 0 };

    if (compare_texts(old, new, &before, &after) < 0)
        return -ENOMEM;
    write_name_line(writer, "--- ", "a/", old->mode);
    write_name_line(writer, "+++ ", "b/", new->mode);
    for (struct place at = { 0 };;) {
        size_t common = count_common(&before, &after, at);
        struct place first = advance(at, common);
        if (first.old == before.count && first.new == after.count)
            return 0;
        struct place start = advance(at, common - MIN(common, CONTEXT_LINES));
        at = find_hunk_end(&before, &after, first);
        write_hunk(writer, &before, &after, start, at);
    }
}

static int write_binary(const struct writer *writer, const struct version *old, const struct version *new)
{
    if (writer->style.is_for_reading) {
        fprintf(writer->out, "Binary file: %zu bytes before, %zu after\n", old->content.size, new->content.size);
        return 0;
    }
    fprintf(writer->out, "index %s..%s\nGIT binary patch\n", git_blob_name(old->mode ? &old->content : NULL).text,
            git_blob_name(new->mode ? &new->content : NULL).text);
    int result = git_write_literal(writer->out, &new->content);
    return result < 0 ? result : git_write_literal(writer->out, &old->content);
}

static int write_file(const struct writer *writer, const struct version *old, const struct version *new)
{
    bool is_same = slice_equals(buffer_slice(&old->content), buffer_slice(&new->content));

    if (is_same && old->mode == new->mode)
        return 0;
    set_colour(writer, BOLD);
    fputs("diff --git ", writer->out);
    write_path(writer, "a/");
    fputc(' ', writer->out);
    write_path(writer, "b/");
    end_line(writer);
    if (!old->mode || !new->mode)
        fprintf(writer->out, "%s file mode %o\n", new->mode ? "new" : "deleted", old->mode | new->mode);
    else if (old->mode != new->mode)
        fprintf(writer->out, "old mode %o\nnew mode %o\n", old->mode, new->mode);
    if (is_same)
        return 0;
    return is_binary(old, new) ? write_binary(writer, old, new) : write_text(writer, old, new);
}

int patch_write(FILE *out, const struct change *change, struct patch_style style)
{
    CLEANUP(version_free) struct version old = { 0 }, new = { 0 };
    AUTO_BUFFER struct buffer path = { 0 };
    bool is_incomplete = false;
    const struct writer writer = { out, style, change_path(change, &path), &is_incomplete };
    const struct version none = { 0 };

    int result = path.failed ? -ENOMEM : load_versions(change, &old, &new);
    if (result < 0)
        return result;
    bool changes_type = old.mode && new.mode &&S_ISLNK(old.mode) != S_ISLNK(new.mode);
    result = write_file(&writer, &old, changes_type ? &none : &new);
    if (result == 0 && changes_type)
        result = write_file(&writer, &none, &new);
    return is_incomplete ? -ENOMEM : result;
}

static size_t count_changed(const struct lines *lines)
{
    size_t count = 0;

    for (size_t index = 0; index < lines->count; index++)
        count += lines->items[index].is_changed;
    return count;
}

int patch_measure(const struct change *change, struct patch_size *size)
{
    CLEANUP(version_free) struct version old = { 0 }, new = { 0 };
    AUTO_LINES struct lines before = { 0 }, after = { 0 };

    int result = load_versions(change, &old, &new);
    bool binary = result == -EFBIG || is_binary(&old, &new);
    if (result == 0 && !binary)
        result = compare_texts(&old, &new, &before, &after);
    *size = (struct patch_size){ binary, count_changed(&after), count_changed(&before) };
    return result == -EFBIG ? 0 : result;
}
