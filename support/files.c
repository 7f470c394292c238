#include "support/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "support/say.h"
#include "support/strings.h"
#include <iconv.h>

#define CONTROL_FILE_MAX_BYTES MIB
#define MOST_LINKS 40 /* as in Linux */

int read_whole_file(const char *path, size_t most, struct buffer *content)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (S_ISREG(status.st_mode) && (size_t)status.st_size > most)
        return -EFBIG;

    size_t limit = content->size + most;
    int result = buffer_read(content, fd, limit + 1);
    return content->size > limit ? -EFBIG : result;
}

/* Windows PowerShell saves redirected output this way. iconv() takes the byte order from the mark. */
static int append_utf16(struct buffer *text, const struct buffer *raw)
{
    size_t left = raw->size, room = raw->size / 2 * 3;
    char *from = raw->data, *to = buffer_extend(text, room);
    if (!to)
        return -ENOMEM;

    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return -errno;
    int result = iconv(converter, &from, &left, &to, &room) == (size_t)-1 ? -EILSEQ : 0;
    iconv_close(converter);
    buffer_truncate(text, text->size - room);
    return result;
}

static void unify_line_ends(struct buffer *text, size_t start)
{
    size_t kept = start;

    for (size_t at = start; at < text->size; at++) {
        if (text->data[at] != '\r')
            text->data[kept++] = text->data[at];
        else if (text->data[at + 1] != '\n')
            text->data[kept++] = '\n';
    }
    buffer_truncate(text, kept);
}

int read_text_file(const char *path, size_t most, struct buffer *content)
{
    AUTO_BUFFER struct buffer raw = { 0 };
    int result = read_whole_file(path, most, &raw);
    if (result < 0)
        return result;

    const char *bytes = buffer_text(&raw);
    size_t mark_size = after_prefix(bytes, "\xef\xbb\xbf") ? 3 : 0;
    size_t start = content->size;

    if (after_prefix(bytes, "\xfe\xff") || after_prefix(bytes, "\xff\xfe"))
        result = append_utf16(content, &raw);
    else
        buffer_append(content, bytes + mark_size, raw.size - mark_size);
    if (content->failed)
        return -ENOMEM;
    unify_line_ends(content, start);
    return result;
}

char *next_line(char **text)
{
    if (!*text || !**text)
        return NULL;

    char *line = strsep(text, "\n");
    size_t length = strlen(line);
    if (length && line[length - 1] == '\r')
        line[length - 1] = '\0';
    return line;
}

int write_control_file(const char *folder, const char *name, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = { 0 };
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    va_list arguments;

    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    if (!path || text.failed)
        return -ENOMEM;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return fd < 0 || write(fd, buffer_text(&text), text.size) < 0 ? -errno : 0;
}

int read_control_file(const char *folder, const char *name, struct buffer *text)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    return path ? read_whole_file(path, CONTROL_FILE_MAX_BYTES, text) : -ENOMEM;
}

int open_record(const char *path, int flags)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC | flags, 0600);
    bool is_stream = after_prefix(path, "/proc/") || after_prefix(path, "/dev/fd/") || after_prefix(path, "/dev/std");
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    /* Another user's file, or one on a filesystem without modes, has the mode that was chosen for it. */
    if (!is_stream && S_ISREG(status.st_mode) && (status.st_mode & (S_IRWXG | S_IRWXO)) &&
        fchmod(fd, status.st_mode & S_IRWXU) < 0 && errno != EPERM && errno != EOPNOTSUPP)
        return -errno;
    return take_fd(&fd);
}

int replace_file(const char *path, const char *content, size_t size)
{
    AUTO_FREE char *draft = mem_format("%s.new", path);
    if (!draft)
        return -ENOMEM;

    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;

    int result = host_write_all(fd, content, size);
    if (result == 0)
        result = (int)host_result(rename(draft, path));
    if (result < 0)
        unlink(draft);
    return result;
}

int make_folders(const char *path, mode_t mode)
{
    char parent[PATH_MAX];

    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT || !path_text_join(parent, "/", path) || !path_text_go_up(parent))
        return -errno;

    int result = make_folders(parent, mode);
    if (result < 0)
        return result;
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}

bool can_make_folders(const char *path)
{
    char existing[PATH_MAX];

    if (!path_text_join(existing, "/", path))
        return false;
    while (access(existing, F_OK) < 0 && path_text_go_up(existing))
        continue;
    return access(existing, W_OK | X_OK) == 0;
}

int remove_tree(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -errno;

    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_LISTING DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return -errno;

    int inside = take_fd(&fd);
    int result = 0;
    for (const struct dirent *entry; result == 0 && (entry = listing_next(folder));)
        result = remove_tree(inside, entry->d_name);
    return result < 0 ? result : (int)host_result(unlinkat(parent, name, AT_REMOVEDIR));
}

bool folder_has(const char *folder, const char *name)
{
    char path[PATH_MAX];

    return path_text_join(path, folder, name) && access(path, F_OK) == 0;
}

bool folder_has_entries(const char *folder)
{
    AUTO_LISTING DIR *listing = opendir(folder);

    return listing_next(listing);
}

int walk_links(const char *path, char resolved[static PATH_MAX], link_reader *read_link, void *context)
{
    char left[PATH_MAX], target[PATH_MAX];
    int links = 0;

    if (snprintf(left, sizeof left, "%s", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    strcpy(resolved, "/");
    for (char *rest = left; rest;) {
        if (!path_text_join(resolved, resolved, strsep(&rest, "/")))
            return -ENAMETOOLONG;
        int length = read_link(context, resolved, target);
        if (length < 0)
            return length;
        if (length == 0)
            continue;
        if (++links > MOST_LINKS)
            return -ELOOP;
        if (snprintf(target + length, PATH_MAX - length, "/%s", rest ? rest : "") >= PATH_MAX - length ||
            !path_text_join(resolved, resolved, target[0] == '/' ? "/" : ".."))
            return -ENAMETOOLONG;
        rest = strcpy(left, target);
    }
    return 0;
}

int resolve_future_path(const char *path, char resolved[static PATH_MAX])
{
    if (realpath(path, resolved))
        return 0;
    if (errno != ENOENT)
        return -errno;

    const char *name = path_text_last_name(path);
    AUTO_FREE char *folder = mem_format("%.*s.", (int)(name - path), path);
    if (!folder)
        return -ENOMEM;
    if (!realpath(folder, resolved))
        return -errno;
    return path_text_join(resolved, resolved, name) ? 0 : -ENAMETOOLONG;
}

void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            _exit(EXIT_OUR_FAILURE);
}
