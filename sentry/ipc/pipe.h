/* Pipes and FIFOs. Capacity is counted in pages, as Linux counts it. */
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

/* Copies from the front of the pipe without consuming. Never waits: the count, 0 at the end, or -EAGAIN. */
long pipe_peek(struct file *file, struct guest_io *to);
/* Drops up to `size` bytes from the front. */
void pipe_consume(struct file *file, size_t size);
