/* The host's files as they would be once all that is held had landed. Paths are absolute, errors negative errnos. */
#pragma once

#include <limits.h>

#include "review/changes.h"

/* Opens a held regular file, in the set or not. Gives -ENOENT if it is to go, and -ENODATA if nothing is held there. */
int future_open_held(const struct change_set *set, const char *path);
/* Opens the held regular file or else the host's. `resolve` is as for openat2(). */
int future_open(const struct change_set *set, const char *path, uint64_t resolve);
/* Opens the host's regular file as it is now. It never waits, as for a FIFO. */
int present_open(const char *path, uint64_t resolve);

/* Each gives the length of the link at a path with no link above it, or 0 if there is anything else. */
int future_read_link(const struct change_set *set, const char *path, char target[static PATH_MAX]);
int present_read_link(const char *path, char target[static PATH_MAX]);

/* Appends what one of those opened, and closes it. It passes an error on. */
int read_and_close(int file, size_t most, struct buffer *content);
