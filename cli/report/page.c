/* The page is page.html, into which the build puts the style and the script, and we the log as data. The script puts
 * the log on the screen only as text nodes. */
#include "cli/report/page.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/host.h"
#include "support/files.h"

#define LOG_MARK "<!-- the audit log -->"
#define LARGEST_LOG (256 * MIB) /* a browser's strings end at twice this */

/* template.S */
extern const char page_markup[];

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;

    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* JSON has '<' only in strings, where it can be spelt another way. Without one, nothing can end the element. */
static void append_log(struct buffer *page, const struct buffer *log)
{
    const char *rest = log->data, *end = rest + log->size;

    for (const char *bracket; (bracket = memchr(rest, '<', end - rest)); rest = bracket + 1) {
        buffer_append(page, rest, bracket - rest);
        buffer_append_text(page, "\\u003c");
    }
    buffer_append(page, rest, end - rest);
}

int report_write_page(const char *log_path, const char *page_path, struct error *error)
{
    AUTO_BUFFER struct buffer log = { 0 }, page = { 0 };

    if (is_same_file(log_path, page_path))
        return error_set(error, "the page would replace the log %s; give --html another name", log_path);
    int result = read_whole_file(log_path, LARGEST_LOG, &log);
    if (result == -EFBIG)
        return error_set(error, "%s is too large for a browser; keep the lines that you need, with grep", log_path);
    if (result < 0 || !log.size)
        return error_set(error, "cannot read %s a second time; --html needs a regular file", log_path);

    const char *mark = strstr(page_markup, LOG_MARK);
    buffer_append(&page, page_markup, mark - page_markup);
    append_log(&page, &log);
    buffer_append_text(&page, mark + strlen(LOG_MARK));
    if (page.failed)
        return error_set(error, "out of memory");
    AUTO_CLOSE int fd = open_record(page_path, O_TRUNC);
    result = fd < 0 ? fd : host_write_all(fd, page.data, page.size);
    return result < 0 ? error_set_errno(error, result, "cannot write %s", page_path) : 0;
}
