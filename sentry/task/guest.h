/* Copies to and from a guest's memory. Nothing here parks. Each copy costs a host call, so make few. */
#pragma once

#include <sys/uio.h>

#include "platform/platform.h"

struct task;

/* All or -EFAULT. */
MUST_USE int copy_from_guest(struct task *task, void *to, guest_addr from, size_t size);
MUST_USE int copy_to_guest(struct task *task, guest_addr to, const void *from, size_t size);
MUST_USE int copy_int_to_guest(struct task *task, guest_addr to, int value);
MUST_USE int zero_guest(struct task *task, guest_addr to, size_t size);
/*
 * For a structure that Linux may extend: reads `guest_size` bytes, a page at most, into one of `size`. What the guest
 * lacks is zeroed. Returns 0, -EFAULT, or -E2BIG if the guest sets a field that we do not know.
 */
MUST_USE int copy_extensible_from_guest(struct task *task, void *to, size_t size, guest_addr from, size_t guest_size);
/* Returns the length, -EFAULT, or -ENAMETOOLONG if the string and its NUL exceed `capacity`. */
MUST_USE long copy_string_from_guest(struct task *task, char *to, guest_addr from, size_t capacity);

/* The most that one read or write moves, as in Linux. */
#define GUEST_IO_MAX 0x7ffff000UL

/* The buffers of one read or write, with a position in them. They lie in a guest or, so that the same file
 * operations serve the loader, sendfile and splice, in the sentry. Never copy the structure. */
struct guest_io {
    struct task *task; /* whose memory; NULL for the sentry's */
    size_t total;      /* lowering this, to no less than `done`, shortens the transfer */
    size_t done;
    struct iovec *parts;
    size_t part_count, part, part_offset;
    struct iovec few_parts[8];
};

MUST_USE int guest_io_init(struct guest_io *io, struct task *task, guest_addr address, size_t size);
/* Reads and checks an iovec array as Linux does. Needs guest_io_free, which a zeroed or failed one allows too. */
MUST_USE int guest_io_init_vector(struct guest_io *io, struct task *task, guest_addr vector, uint64_t count);
void guest_io_init_local(struct guest_io *io, void *bytes, size_t size);
void guest_io_free(struct guest_io *io);
#define AUTO_IO CLEANUP(guest_io_free)

static inline size_t guest_io_left(const struct guest_io *io)
{
    return io->total - io->done;
}

/* Each moves up to `size` bytes and advances. Returns how many, short at the end or at a fault, or -EFAULT if a fault
 * allowed none. "put" fills the buffers, as read does; "get" drains them, as write does. */
MUST_USE long guest_io_put(struct guest_io *io, const void *from, size_t size);
MUST_USE long guest_io_get(struct guest_io *io, void *to, size_t size);
/* The same with several pieces on the sentry's side (a ring's two halves, a list of pages), in one host call. */
MUST_USE long guest_io_put_vector(struct guest_io *io, const struct iovec *from, size_t count);
MUST_USE long guest_io_get_vector(struct guest_io *io, const struct iovec *to, size_t count);
MUST_USE long guest_io_put_zeros(struct guest_io *io, size_t size);
/* Between the buffers and a host file, by way of `bounce`. Each returns how many bytes it moved, or an error. */
MUST_USE long guest_io_pread(struct guest_io *to, int fd, int64_t offset, struct iovec bounce);
/* With `append`, the host chooses the offset. */
MUST_USE long guest_io_pwrite(struct guest_io *from, int fd, int64_t offset, bool append, struct iovec bounce);

void guest_io_skip(struct guest_io *io, size_t size);
/* Gives back bytes that were taken but not used. */
void guest_io_rewind(struct guest_io *io, size_t size);
