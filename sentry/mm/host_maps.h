/* The host's list of a guest's mappings, from its /proc/PID/maps or smaps. Nothing here parks. */
#pragma once

#include "base/buffer.h"
#include "gofer/protocol/launcher.h"

struct task;

/* The texts point into the line. */
struct host_mapping {
    uint64_t start, end;
    const char *access; /* four letters, as "r-xs" */
    uint64_t offset;
    uint64_t dev, ino;
    const char *name;
};

/* Reads GUEST_PROC_MAPS, _SMAPS or _SMAPS_ROLLUP, with a NUL in place of each newline. */
MUST_USE int host_maps_read(const struct task *task, enum guest_proc_file file, struct buffer *lines);
/* The line after `line`, the first if that is NULL, or NULL at the end. */
const char *host_maps_next_line(const struct buffer *lines, const char *line);
/* Returns false for one of the lines of smaps that follow a mapping's heading. */
bool host_maps_parse(const char *line, struct host_mapping *mapping);

static inline bool host_mapping_is_shared(const struct host_mapping *mapping)
{
    return mapping->access[3] == 's';
}
