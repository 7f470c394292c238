/* Collects what a command writes to a pipe, in bounded memory: the beginning and the end, or the beginning alone. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"

/* Set the first four members and zero the rest. */
struct capture {
    void (*progressed)(void *owner); /* after each read; it may close or free the capture */
    void *owner;
    size_t bound;
    bool head_only;

    struct loop *loop;
    struct loop_watch watch;
    struct buffer head, tail;
    uint64_t total;
};

/* Returns the pipe's other end, which the caller closes, or a negative errno. */
int capture_open(struct capture *capture, struct loop *loop);

static inline bool capture_is_open(const struct capture *capture)
{
    return capture->watch.active;
}

static inline bool capture_overflowed(const struct capture *capture)
{
    return capture->total > capture->bound;
}

/* Reads what the pipe holds now, appends all that was kept to `text`, and from then on keeps nothing. */
void capture_finish(struct capture *capture, struct buffer *text);

void capture_close(struct capture *capture);
