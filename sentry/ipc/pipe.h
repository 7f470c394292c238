/* Pipes and FIFOs. Capacity is counted in bytes where Linux counts pages, so a write may fit here a little sooner. */
#pragma once

#include "sentry/vfs/file.h"

/* fs.pipe-max-size */
#define PIPE_MAX_BYTES MIB

/* Makes the reading end and the writing end. `flags` may hold O_NONBLOCK and O_DIRECT. 0 or -ENOMEM. */
int pipe_new(struct task *task, int flags, struct file *ends[2]);

/* Opens a FIFO, or a pipe again through /proc/PID/fd. A FIFO waits for its other end unless it is non-blocking. */
int fifo_open(struct task *task, struct inode *inode, int flags, struct file **result);

bool file_is_pipe(const struct file *file);

/* The bytes that one write can add now, without waiting. */
size_t pipe_room(const struct file *file);

struct pipe_backlog {
    size_t unread;
    bool has_news; /* no reader has come back for more since the last write */
    bool has_ended;
};

struct pipe_backlog pipe_backlog(const struct file *file);

/* Writes as much as fits, with no promise of atomicity. Never waits: the count, -EAGAIN, or -EPIPE with SIGPIPE. */
long pipe_push(struct task *task, struct file *file, struct guest_io *from);

/*
 * Copies from the front of the pipe without consuming. Never waits: the count, 0 at the end, or -EAGAIN. After a
 * positive count the pipe has no data for anyone else, until pipe_consume() says how much was used, which may be none.
 */
long pipe_borrow(struct file *file, struct guest_io *to);
void pipe_consume(struct file *file, size_t size);
