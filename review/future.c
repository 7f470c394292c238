#include "review/future.h"

#include <fcntl.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "secrets/host_file.h"

static int open_held(const struct area *area, const char *path)
{
    const struct held_change *held = held_find(&area->store, path);

    if (!held || held->kind == HELD_UNCHANGED)
        return -ENODATA;
    return held->kind != HELD_DELETED && S_ISREG(held->node.mode) ? held_open_content(&area->store, held) : -ENOENT;
}

int future_open_held(const struct change_set *set, const char *path)
{
    for (const struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++) {
        const char *inside = area->root ? path_text_beneath(path, area->root) : NULL;
        int fd = inside && *inside ? open_held(area, inside) : -ENODATA;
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

int read_and_close(int file, size_t most, struct buffer *content)
{
    AUTO_CLOSE int fd = file;
    return fd < 0 ? fd : read_open_file(fd, most, content);
}
