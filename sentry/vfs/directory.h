/*
 * Open folders.
 */
#pragma once

#include "sentry/vfs/file.h"

/* An entry as getdents64 lays it out. */
struct directory_record {
    uint64_t ino;
    int64_t next_position;
    uint16_t length;
    uint8_t type;
    char name[];
};

int directory_open(struct inode *inode, int flags, struct file **result);

/*
 * Points `*records` at as many whole records as fit in `size` bytes, from the file's position on, and returns their
 * bytes: 0 at the end, or -EINVAL if not even one fits. They are borrowed until the next call on this file.
 */
long directory_peek(struct task *task, struct file *file, size_t size, const char **records);
/* Moves the position past the first `size` bytes of what directory_peek gave. */
void directory_advance(struct file *file, size_t size);
