#include "review/git/page.h"

#include "review/diff/readable.h"

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"
#define PLAIN "\033[m"
#define FILE_START "diff --git "

/* Of compressed data more than half is not text, and of a program for the CPU more than a third. */
#define BINARY_SHARE 4
#define LEAST_BINARY_BYTES 256

static void write_line(const struct git_page *page, const char *colour, struct slice line)
{
    AUTO_BUFFER struct buffer text = { 0 };

    append_readable(&text, line);
    bool is_coloured = colour && page->style.patch.is_coloured;
    fprintf(page->out, "%s%s%s%s\n",
            page->style.patch.is_for_reading ? ""
            : text.size                      ? "# "
                                             : "#",
            is_coloured ? colour : "", text.failed ? "(out of memory)" : buffer_text(&text), is_coloured ? PLAIN : "");
}

void git_page_heading(const struct git_page *page, const char *format, ...)
{
    AUTO_BUFFER struct buffer line = { 0 };
    va_list arguments;

    va_start(arguments, format);
    buffer_vformat(&line, format, arguments);
    va_end(arguments);
    write_line(page, BOLD, buffer_slice(&line));
}

static const char *colour_of(struct slice line)
{
    static const struct {
        const char *start, *colour;
    } colours[] = {
        { "commit ", YELLOW }, { FILE_START, BOLD }, { "--- ", BOLD }, { "+++ ", BOLD },
        { "@@", CYAN },        { "+", GREEN },       { "-", RED },
    };

    for (size_t index = 0; index < ARRAY_SIZE(colours); index++)
        if (slice_starts_with(line, colours[index].start))
            return colours[index].colour;
    return NULL;
}

static struct slice line_at(const char *start, const char *end)
{
    return (struct slice){ start, (const char *)memchr(start, '\n', end - start) ?: end };
}

/* The end of the hunks that begin here. */
static const char *skip_hunks(const char *at, const char *end)
{
    while (at < end && is_among(*at, "@+- \\"))
        at = MIN(line_at(at, end).end + 1, end);
    return at;
}

/* Only what is added counts, so that text cannot hide behind the binary file that it replaces. */
static bool is_binary(struct slice hunks)
{
    size_t odd[2] = { 0 }, all[2] = { 0 };
    uint32_t code;

    for (struct slice line; hunks.start < hunks.end; hunks.start = line.end + 1) {
        line = line_at(hunks.start, hunks.end);
        bool is_added = *line.start == '+';
        all[is_added] += slice_size(line);
        for (const char *at = line.start; at < line.end;) {
            size_t size = utf8_decode(at, line.end - at, &code);
            odd[is_added] += !size || (code < ' ' && !is_among((char)code, "\t\r\f"));
            at += size ?: 1;
        }
    }
    bool adds = all[true] > 0;
    return odd[adds] >= LEAST_BINARY_BYTES && odd[adds] > all[adds] / BINARY_SHARE;
}

void git_page_text(const struct git_page *page, struct slice text)
{
    for (const char *judged = text.start; text.start < text.end;) {
        struct slice line = line_at(text.start, text.end);

        if (line.start >= judged && slice_starts_with(line, "@@")) {
            judged = skip_hunks(line.start, text.end);
            if (is_binary((struct slice){ line.start, judged })) {
                write_line(page, NULL, slice_of("Binary file", strlen("Binary file")));
                text.start = judged;
                continue;
            }
        }
        write_line(page, colour_of(line), line);
        text.start = line.end + (line.end < text.end);
    }
}
