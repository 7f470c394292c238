/*
 * Open folders.
 */
#pragma once

#include "base/buffer.h"
#include "sentry/vfs/file.h"

/* An entry as getdents64 lays it out. */
struct directory_record {
    uint64_t ino;
    int64_t next_position;
    uint16_t length;
    uint8_t type;
    char name[];
};

/* "." and ".." come first. */
#define DIRECTORY_DOTS 2

struct listing {
    struct buffer records;
    int64_t count;
};

int directory_open(struct inode *inode, int flags, struct file **result);

/*
 * Points `*records` at as many whole records as fit in `size` bytes, from the file's position on, and returns their
 * bytes: 0 at the end, or -EINVAL if not even one fits. They are borrowed until the next call on this file.
 */
long directory_peek(struct task *task, struct file *file, size_t size, const char **records);
/* Moves the position past the first `size` bytes of what directory_peek gave. */
void directory_advance(struct file *file, size_t size);

/* Appends all of a folder to a zeroed listing, whose records the caller frees. */
int directory_list(struct task *task, const struct path *path, struct listing *listing);
/* False for a file that is no open folder. */
bool directory_is_at_end(const struct file *file);
/* For a guest that has read up to the end by itself. `records` are what it saw from the start, if those are known. */
int directory_read_whole(struct file *file, const char *records, size_t size, int64_t count);
