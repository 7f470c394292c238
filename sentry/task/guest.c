#include "sentry/task/guest.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/task/task.h"

/* How many of a guest's buffers go into one host call. */
#define WINDOW_PARTS 64

enum direction {
    FROM_GUEST,
    TO_GUEST,
};

static long transfer(struct task *task, enum direction direction, const struct iovec *local, size_t local_count,
                     const struct iovec *remote, size_t remote_count)
{
    if (!task->thread)
        return -EFAULT;
    long moved = (direction == TO_GUEST ? platform_write : platform_read)(task->thread, local, local_count, remote,
                                                                          remote_count);
    return moved < 0 ? -EFAULT : moved;
}

static long transfer_flat(struct task *task, enum direction direction, const void *bytes, guest_addr address,
                          size_t size)
{
    struct iovec local = { (void *)bytes, size }, remote = { (void *)address.value, size };
    return size ? transfer(task, direction, &local, 1, &remote, 1) : 0;
}

int copy_from_guest(struct task *task, void *to, guest_addr from, size_t size)
{
    return transfer_flat(task, FROM_GUEST, to, from, size) == (long)size ? 0 : -EFAULT;
}

int copy_to_guest(struct task *task, guest_addr to, const void *from, size_t size)
{
    return transfer_flat(task, TO_GUEST, from, to, size) == (long)size ? 0 : -EFAULT;
}

int copy_int_to_guest(struct task *task, guest_addr to, int value)
{
    return copy_to_guest(task, to, &value, sizeof(value));
}

int copy_extensible_from_guest(struct task *task, void *to, size_t size, guest_addr from, size_t guest_size)
{
    char bytes[PAGE_BYTES];

    if (guest_size > sizeof bytes)
        return -E2BIG;
    if (copy_from_guest(task, bytes, from, guest_size) < 0)
        return -EFAULT;
    for (size_t i = size; i < guest_size; i++) {
        if (bytes[i])
            return -E2BIG;
    }
    memset(to, 0, size);
    memcpy(to, bytes, MIN(size, guest_size));
    return 0;
}

int zero_guest(struct task *task, guest_addr to, size_t size)
{
    struct guest_io io;
    int result = guest_io_init(&io, task, to, size);

    return result == 0 && guest_io_put_zeros(&io, size) == (long)size ? 0 : -EFAULT;
}

long copy_string_from_guest(struct task *task, char *to, guest_addr from, size_t capacity)
{
    /* Most are short, and each further page costs the host a look-up. */
    enum {
        FIRST_TRY = 256
    };

    for (size_t done = 0; done < capacity;) {
        guest_addr at = guest_add(from, done);
        size_t size = MIN(MIN(capacity - done, done ? PAGE_BYTES : FIRST_TRY), PAGE_BYTES - at.value % PAGE_BYTES);
        if (copy_from_guest(task, to + done, at, size) < 0)
            return -EFAULT;
        const char *end = memchr(to + done, '\0', size);
        if (end)
            return end - to;
        done += size;
    }
    return -ENAMETOOLONG;
}

static bool is_user_range(uint64_t address, size_t size)
{
    return size <= GUEST_ADDRESS_LIMIT && address <= GUEST_ADDRESS_LIMIT - size;
}

static void init_parts(struct guest_io *io, struct task *task, void *base, size_t size)
{
    io->task = task;
    io->total = size;
    io->done = io->part = io->part_offset = 0;
    io->parts = io->few_parts;
    io->part_count = 1;
    io->few_parts[0] = (struct iovec){ base, size };
}

int guest_io_init(struct guest_io *io, struct task *task, guest_addr address, size_t size)
{
    init_parts(io, task, (void *)address.value, MIN(size, GUEST_IO_MAX));
    return is_user_range(address.value, size) ? 0 : -EFAULT;
}

void guest_io_init_local(struct guest_io *io, void *bytes, size_t size)
{
    init_parts(io, NULL, bytes, size);
}

int guest_io_init_vector(struct guest_io *io, struct task *task, guest_addr vector, uint64_t count)
{
    init_parts(io, task, NULL, 0);
    if (count > IOV_MAX)
        return -EINVAL;
    if (count > ARRAY_SIZE(io->few_parts) && !(io->parts = mem_alloc_raw(count * sizeof *io->parts)))
        return -ENOMEM;
    io->part_count = count;
    if (copy_from_guest(task, io->parts, vector, count * sizeof *io->parts) < 0)
        return -EFAULT;
    for (size_t i = 0; i < count; i++) {
        if (io->parts[i].iov_len > SSIZE_MAX)
            return -EINVAL;
    }
    for (size_t i = 0; i < count; i++) {
        struct iovec *part = &io->parts[i];
        if (!is_user_range((uintptr_t)part->iov_base, part->iov_len))
            return -EFAULT;
        part->iov_len = MIN(part->iov_len, GUEST_IO_MAX - io->total);
        io->total += part->iov_len;
    }
    return 0;
}

void guest_io_free(struct guest_io *io)
{
    if (io->parts != io->few_parts)
        mem_free(io->parts);
    io->parts = NULL;
}

void guest_io_skip(struct guest_io *io, size_t size)
{
    size = MIN(size, guest_io_left(io));
    io->done += size;
    io->part_offset += size;
    while (io->part + 1 < io->part_count && io->part_offset >= io->parts[io->part].iov_len)
        io->part_offset -= io->parts[io->part++].iov_len;
}

void guest_io_rewind(struct guest_io *io, size_t size)
{
    INVARIANT(size <= io->done);
    io->done -= size;
    while (size > io->part_offset)
        io->part_offset += io->parts[--io->part].iov_len;
    io->part_offset -= size;
}

/* Describes up to `size` of the bytes that come next. Returns the number of parts, and their sum in `size`. */
static size_t next_window(const struct guest_io *io, struct iovec window[WINDOW_PARTS], size_t *size)
{
    size_t wanted = MIN(*size, guest_io_left(io)), count = 0, skip = io->part_offset;

    *size = 0;
    for (size_t i = io->part; i < io->part_count && count < WINDOW_PARTS && *size < wanted; i++, skip = 0) {
        size_t length = MIN(io->parts[i].iov_len - skip, wanted - *size);
        if (length)
            window[count++] = (struct iovec){ (void *)((uintptr_t)io->parts[i].iov_base + skip), length };
        *size += length;
    }
    return count;
}

static long move_locally(struct guest_io *io, enum direction direction, const struct iovec *ours, size_t count)
{
    size_t before = io->done;

    for (size_t i = 0; i < count && guest_io_left(io); i++) {
        char *theirs = (char *)io->parts[0].iov_base + io->done;
        size_t size = MIN(ours[i].iov_len, guest_io_left(io));
        if (size)
            memcpy(direction == TO_GUEST ? theirs : ours[i].iov_base, direction == TO_GUEST ? ours[i].iov_base : theirs,
                   size);
        guest_io_skip(io, size);
    }
    return (long)(io->done - before);
}

static long move(struct guest_io *io, enum direction direction, const struct iovec *ours, size_t count)
{
    if (!io->task)
        return move_locally(io, direction, ours, count);

    /* The sentry's side is walked in the same way as the guest's. */
    struct guest_io local = { .parts = (struct iovec *)ours, .part_count = count };
    for (size_t i = 0; i < count; i++)
        local.total += ours[i].iov_len;
    while (guest_io_left(&local) && guest_io_left(io)) {
        struct iovec near[WINDOW_PARTS], far[WINDOW_PARTS];
        size_t size = guest_io_left(io);
        size_t near_count = next_window(&local, near, &size);
        size_t far_count = next_window(io, far, &size);
        long moved = transfer(io->task, direction, near, near_count, far, far_count);
        if (moved <= 0)
            return local.done ? (long)local.done : -EFAULT;
        guest_io_skip(io, moved);
        guest_io_skip(&local, moved);
        if ((size_t)moved < size)
            break;
    }
    return (long)local.done;
}

long guest_io_put_vector(struct guest_io *io, const struct iovec *from, size_t count)
{
    return move(io, TO_GUEST, from, count);
}

long guest_io_get_vector(struct guest_io *io, const struct iovec *to, size_t count)
{
    return move(io, FROM_GUEST, to, count);
}

long guest_io_put(struct guest_io *io, const void *from, size_t size)
{
    return move(io, TO_GUEST, &(struct iovec){ (void *)from, size }, 1);
}

long guest_io_get(struct guest_io *io, void *to, size_t size)
{
    return move(io, FROM_GUEST, &(struct iovec){ to, size }, 1);
}

long guest_io_put_zeros(struct guest_io *io, size_t size)
{
    static char zeros[64 * KIB]; /* never written; as a constant it would take room in the program's file */
    size_t done = 0;

    for (size = MIN(size, guest_io_left(io)); done < size;) {
        long moved = guest_io_put(io, zeros, MIN(size - done, sizeof zeros));
        if (moved < 0)
            return done ? (long)done : moved;
        done += moved;
    }
    return (long)done;
}

/* The sentry's own buffer needs no bounce. */
static long move_directly(struct guest_io *io, enum direction direction, int fd, int64_t offset)
{
    char *bytes = (char *)io->parts[0].iov_base + io->done;
    long count = host_result(direction == TO_GUEST ? pread(fd, bytes, guest_io_left(io), offset)
                                                   : pwrite(fd, bytes, guest_io_left(io), offset));

    guest_io_skip(io, MAX(count, 0));
    return count;
}

long guest_io_pread(struct guest_io *to, int fd, int64_t offset, struct iovec bounce)
{
    long done = 0;

    if (!to->task)
        return move_directly(to, TO_GUEST, fd, offset);

    while (guest_io_left(to)) {
        size_t wanted = MIN(guest_io_left(to), bounce.iov_len);
        long count = host_result(pread(fd, bounce.iov_base, wanted, offset + done));
        if (count > 0)
            count = guest_io_put(to, bounce.iov_base, (size_t)count);
        if (count < 0)
            return done ? done : count;
        done += count;
        if ((size_t)count < wanted)
            break;
    }
    return done;
}

long guest_io_pwrite(struct guest_io *from, int fd, int64_t offset, bool append, struct iovec bounce)
{
    long done = 0;

    if (!from->task && !append)
        return move_directly(from, FROM_GUEST, fd, offset);
    while (guest_io_left(from)) {
        long taken = guest_io_get(from, bounce.iov_base, bounce.iov_len);
        if (taken <= 0)
            return done ? done : taken;
        const struct iovec bytes = { bounce.iov_base, (size_t)taken };
        long count = host_result(pwritev2(fd, &bytes, 1, offset + done, append ? RWF_APPEND : 0));
        guest_io_rewind(from, (size_t)(taken - MAX(count, 0)));
        if (count < 0)
            return done ? done : count;
        done += count;
        if (count < taken)
            break;
    }
    return done;
}
