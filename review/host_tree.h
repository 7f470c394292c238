/* Reaches into a host folder one name at a time, and follows no link. Errors are negative errnos. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

struct host_tree {
    int root;
    int folder; /* the last one opened, since paths come in order */
    struct buffer folder_path;
};

MUST_USE int host_tree_open(struct host_tree *tree, const char *root);
void host_tree_close(struct host_tree *tree);

/*
 * The folder that holds `path`, borrowed until the next call, with `*name` set to the last name. Gives -ENOTDIR if a
 * link or a file is in the way.
 */
MUST_USE int host_tree_parent(struct host_tree *tree, const char *path, const char **name);

/* As lstat, but a path that leads nowhere is no error, and leaves `status` all zero. */
MUST_USE int host_tree_status(struct host_tree *tree, const char *path, struct stat *status);
/* Opens a regular file for reading. */
MUST_USE int host_tree_open_file(struct host_tree *tree, const char *path);
MUST_USE int host_tree_read_link(struct host_tree *tree, const char *path, struct buffer *text);

/* Appends all of an open file. Gives -EFBIG if that is more than `most` bytes. */
MUST_USE int read_open_file(int fd, size_t most, struct buffer *content);
