#include "review/apply/kept.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "review/masking.h"
#include "support/files.h"
#include "support/say.h"

#define FILE_MAX (1024 * MIB)

static int sync_path(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 || fsync(fd) < 0 ? -errno : 0;
}

int kept_write(const char *path, struct slice content)
{
    char folder[PATH_MAX], draft[PATH_MAX], root[PATH_MAX];
    struct error ignored;
    int result;

    if (state_root(root, &ignored) < 0 || !path_text_join(folder, path, "..") ||
        !path_text_join(draft, folder, "draft"))
        return -ENAMETOOLONG;
    if ((result = make_folders(folder, 0700)) < 0 ||
        (result = replace_file(draft, content.start, slice_size(content))) < 0 || (result = sync_path(draft)) < 0 ||
        (result = (int)host_result(rename(draft, path))) < 0)
        return result;
    do
        result = sync_path(folder);
    while (result == 0 && path_text_go_up(folder) && path_text_beneath(folder, root));
    return result;
}

/* Makes a folder that is named after this moment. */
static int make_place(char path[static PATH_MAX])
{
    char name[sizeof("YYYY-MM-DD-hhmmss-XXXXXX")];
    time_t now = time(NULL);
    struct error ignored;
    struct tm date;

    if (state_root(path, &ignored) < 0 || !path_text_join(path, path, "kept") || !localtime_r(&now, &date) ||
        !strftime(name, sizeof(name), "%F-%H%M%S-XXXXXX", &date))
        return -ENAMETOOLONG;
    int result = make_folders(path, 0700);
    if (result < 0 || !path_text_join(path, path, name))
        return result ?: -ENAMETOOLONG;
    return mkdtemp(path) ? 0 : -errno;
}

int kept_save_file(struct area *area, const char *file, const char *what)
{
    AUTO_BUFFER struct buffer content = { 0 };
    char path[PATH_MAX];
    int result;

    AUTO_CLOSE int fd = host_tree_open_file(&area->host, file);
    if ((result = fd < 0 ? fd : read_open_file(fd, FILE_MAX, &content)) < 0 || (result = make_place(path)) < 0)
        return result;
    if (!path_text_join(path, path, path_text_last_name(file)))
        return -ENAMETOOLONG;
    if ((result = kept_write(path, buffer_slice(&content))) == 0)
        say("kept the old %s%s, with %s, as %s", area->prefix ?: "", file, what, path);
    return result;
}

int kept_save_original(const struct change *change)
{
    return change_drops_secrets(change) ? kept_save_file(change->area, change->held->path, "its secrets") : 0;
}
