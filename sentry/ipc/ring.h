/* A queue of bytes that takes memory only as it fills. A zeroed ring is empty. Its owner bounds its size. */
#pragma once

#include "sentry/task/guest.h"

struct ring {
    uint8_t *bytes;
    size_t allocated; /* 0 or a power of two */
    size_t start, size;
};

/* Appends up to `size` bytes. Returns how many, -EFAULT or -ENOMEM. */
MUST_USE long ring_fill(struct ring *ring, struct guest_io *from, size_t size);
/* All, or nothing and -ENOMEM. */
int ring_append(struct ring *ring, const void *bytes, size_t size);
/* Copies up to `size` bytes from the front, and leaves them there. Returns how many, or -EFAULT. */
MUST_USE long ring_peek(const struct ring *ring, struct guest_io *to, size_t size);
/* Drops `size` bytes, which it must hold, from the front. */
void ring_drop(struct ring *ring, size_t size);
/* Leaves it empty. */
void ring_free(struct ring *ring);
