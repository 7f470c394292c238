/*
 * The part of a redirected file that a guest may change: what it has itself written at the end, since anybody else last
 * did. What lies before that is the caller's, and no review would show its loss. In a file opened for appending, all
 * is.
 */
#pragma once

#include "base/macros.h"

struct tail;

/* Gives a reference to `sibling`, which may be NULL, if that is of the same file, and otherwise a new tail. */
MUST_USE int tail_open(int fd, struct tail *sibling, struct tail **result);
/* NULL is allowed. */
void tail_put(struct tail *tail);

/*
 * As the host's calls on `fd`, with -EPERM for what would reach before the tail. A negative `offset` is the position,
 * which moves to the end if it lies before the tail.
 */
long tail_write(struct tail *tail, int fd, const void *bytes, size_t size, int64_t offset);
int64_t tail_seek(struct tail *tail, int fd, int64_t offset, int whence);
int tail_truncate(struct tail *tail, int fd, int64_t size);

bool tail_is_whole_file(struct tail *tail, int fd);
