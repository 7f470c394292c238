#include "review/future.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "secrets/host_file.h"

int future_open_held(const struct change_set *set, const char *path)
{
    for (const struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++) {
        const char *inside = area->root ? path_text_beneath(path, area->root) : NULL;
        int fd = inside && *inside ? area_open_held(area, inside) : -ENODATA;
        if (fd != -ENODATA)
            return fd;
    }
    return -ENODATA;
}

int future_open(const struct change_set *set, const char *path, uint64_t resolve)
{
    int fd = future_open_held(set, path);
    return fd == -ENODATA ? present_open(path, resolve) : fd;
}

int present_open(const char *path, uint64_t resolve)
{
    struct stat status;
    return host_file_open(AT_FDCWD, path, resolve, &status);
}

int future_read_link(const struct change_set *set, const char *path, char target[static PATH_MAX])
{
    for (const struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++) {
        const char *inside = area->root ? path_text_beneath(path, area->root) : NULL;
        const struct held_entry held = inside && *inside ? area_look(area, inside) : (struct held_entry){ 0 };
        if (held.kind == HELD_NOTHING || held.kind == HELD_UNCHANGED)
            continue;
        int length = snprintf(target, PATH_MAX, "%s", held_is_present(&held) && held.link_text ? held.link_text : "");
        return length < PATH_MAX ? length : -ENAMETOOLONG;
    }
    return present_read_link(path, target);
}

int present_read_link(const char *path, char target[static PATH_MAX])
{
    ssize_t length = readlink(path, target, PATH_MAX);
    return length < PATH_MAX ? (int)MAX(length, 0) : -ENAMETOOLONG;
}

int read_and_close(int file, size_t most, struct buffer *content)
{
    AUTO_CLOSE int fd = file;
    return fd < 0 ? fd : read_open_file(fd, most, content);
}
