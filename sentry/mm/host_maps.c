#include "sentry/mm/host_maps.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/host.h"
#include "sentry/core/launcher.h"
#include "sentry/task/task.h"

int host_maps_read(const struct task *task, enum guest_proc_file file, struct buffer *lines)
{
    AUTO_CLOSE int fd = host_open_guest_file(task->kernel, platform_host_tid(task->thread), file);
    int result = fd < 0 ? fd : buffer_read(lines, fd, SIZE_MAX);

    for (size_t i = 0; i < lines->size; i++) {
        if (lines->data[i] == '\n')
            lines->data[i] = '\0';
    }
    return result;
}

const char *host_maps_next_line(const struct buffer *lines, const char *line)
{
    size_t next = line ? (size_t)(line - lines->data) + strlen(line) + 1 : 0;

    return next < lines->size ? lines->data + next : NULL;
}

/* A heading is "start-end access offset major:minor inode name". */
bool host_maps_parse(const char *line, struct host_mapping *mapping)
{
    char *rest;

    if (isupper((unsigned char)line[0]))
        return false;
    mapping->start = strtoull(line, &rest, 16);
    mapping->end = strtoull(rest + 1, &rest, 16);
    mapping->access = rest + 1;
    mapping->offset = strtoull(mapping->access + 4, &rest, 16);
    unsigned major = strtoul(rest, &rest, 16);
    mapping->dev = makedev(major, strtoul(rest + 1, &rest, 16));
    mapping->ino = strtoull(rest, &rest, 10);
    mapping->name = rest + strspn(rest, " ");
    return true;
}
