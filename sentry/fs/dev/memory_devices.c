#include "sentry/fs/dev/memory_devices.h"

#include <linux/random.h>

#include "base/host.h"
#include "base/memory.h"

/* A huge read lets other tasks run after each piece of this size. */
#define PIECE_BYTES (256 * KIB)
#define ENTROPY_BITS 256

static long put_random(struct guest_io *to, size_t size)
{
    AUTO_FREE void *bytes = mem_alloc_raw(size);
    if (!bytes)
        return -ENOMEM;
    host_random(bytes, size);
    return guest_io_put(to, bytes, size);
}

static long fill(struct task *task, struct guest_io *to, long (*put)(struct guest_io *, size_t))
{
    long total = 0;

    while (guest_io_left(to)) {
        long count = put(to, MIN(guest_io_left(to), PIECE_BYTES));
        if (count < 0)
            return total ? total : count;
        total += count;
        if (total % (16 * PIECE_BYTES) == 0 && task_wait(task, NULL, 0, deadline_after(10 * NS_PER_US)) == -ERESTARTSYS)
            break;
    }
    return total;
}

static long read_nothing(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    return 0;
}

static long read_zeros(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    return fill(task, to, guest_io_put_zeros);
}

static long read_random(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    return fill(task, to, put_random);
}

static long discard(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    size_t size = guest_io_left(from);

    guest_io_skip(from, size);
    return (long)size;
}

static long refuse_as_full(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    return -ENOSPC;
}

static int64_t seek_nowhere(struct task *task, struct file *file, int64_t offset, int whence)
{
    return 0;
}

static long random_ioctl(struct task *task, struct file *file, unsigned request, uint64_t argument)
{
    if (request == RNDGETENTCNT)
        return copy_int_to_guest(task, GUEST_ADDR(argument), ENTROPY_BITS);
    return _IOC_TYPE(request) == _IOC_TYPE(RNDGETENTCNT) ? -EPERM : -EINVAL;
}

#define STATELESS .seekable = true, .seek = seek_nowhere

const struct file_ops null_device_ops = { STATELESS, .read = read_nothing, .write = discard, .is_sink = true };
const struct file_ops zero_device_ops = { STATELESS, .read_waiting = read_zeros, .write = discard,
                                          .maps_as_zero = true };
const struct file_ops full_device_ops = { STATELESS, .read_waiting = read_zeros, .write = refuse_as_full };
/* A guest has no say in the host's randomness. */
const struct file_ops random_device_ops = { STATELESS, .read_waiting = read_random, .write = discard,
                                            .ioctl = random_ioctl };
