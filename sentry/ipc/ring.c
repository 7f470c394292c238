#include "sentry/ipc/ring.h"

#include <string.h>

#include "base/memory.h"

#define SMALLEST_ALLOCATION 256

/* Describes the `size` bytes that begin `offset` from the front. Returns the number of pieces. */
static size_t locate(const struct ring *ring, size_t offset, size_t size, struct iovec pieces[2])
{
    size_t start = (ring->start + offset) & (ring->allocated - 1);
    size_t before_wrap = MIN(size, ring->allocated - start);

    pieces[0] = (struct iovec){ ring->bytes + start, before_wrap };
    pieces[1] = (struct iovec){ ring->bytes, size - before_wrap };
    return before_wrap < size ? 2 : 1;
}

static int reserve(struct ring *ring, size_t more)
{
    if (ring->size + more <= ring->allocated)
        return 0;
    size_t allocated = SMALLEST_ALLOCATION;
    while (allocated < ring->size + more)
        allocated *= 2;
    uint8_t *bytes = mem_alloc_raw(allocated);
    if (!bytes)
        return -ENOMEM;

    if (ring->size) {
        struct iovec pieces[2];
        locate(ring, 0, ring->size, pieces);
        memcpy(bytes, pieces[0].iov_base, pieces[0].iov_len);
        memcpy(bytes + pieces[0].iov_len, pieces[1].iov_base, pieces[1].iov_len);
    }
    mem_free(ring->bytes);
    *ring = (struct ring){ .bytes = bytes, .allocated = allocated, .size = ring->size };
    return 0;
}

long ring_fill(struct ring *ring, struct guest_io *from, size_t size)
{
    struct iovec pieces[2];

    if (size == 0)
        return 0;
    if (reserve(ring, size) < 0)
        return -ENOMEM;
    long moved = guest_io_get_vector(from, pieces, locate(ring, ring->size, size, pieces));
    if (moved > 0)
        ring->size += moved;
    return moved;
}

int ring_append(struct ring *ring, const void *bytes, size_t size)
{
    struct guest_io from;

    guest_io_init_local(&from, (void *)bytes, size);
    return ring_fill(ring, &from, size) < 0 ? -ENOMEM : 0;
}

long ring_peek(const struct ring *ring, struct guest_io *to, size_t size)
{
    struct iovec pieces[2];

    size = MIN(size, ring->size);
    return size ? guest_io_put_vector(to, pieces, locate(ring, 0, size, pieces)) : 0;
}

void ring_drop(struct ring *ring, size_t size)
{
    INVARIANT(size <= ring->size);
    ring->size -= size;
    ring->start = ring->size ? (ring->start + size) & (ring->allocated - 1) : 0;
}

void ring_free(struct ring *ring)
{
    mem_free(ring->bytes);
    *ring = (struct ring){ 0 };
}
