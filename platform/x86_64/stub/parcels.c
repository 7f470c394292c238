#include "platform/x86_64/stub/parcels.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/macros.h"

#define KERNEL_SIGACTION_BYTES 32
#define KERNEL_SIGSET_BYTES 8

/* Arguments count from 1 here, so that 0 is none. */
struct buffer_shape {
    uint8_t argument;
    uint8_t words; /* its size in 8-byte words, or 0 if the next argument holds its size in bytes */
};

struct call_shape {
    uint16_t number;
    uint8_t path;
    struct buffer_shape input, output;
};

// clang-format off
#define SIZED(argument) { argument, 0 }
#define FIXED(argument, bytes) { argument, (bytes) / sizeof(uint64_t) }
// clang-format on

/* The commonest first. A call that is not here is posted all the same. */
static const struct call_shape shapes[] = {
    { SYS_read, .output = SIZED(2) },
    { SYS_write, .input = SIZED(2) },
    { SYS_newfstatat, .path = 2, .output = FIXED(3, sizeof(struct stat)) },
    { SYS_openat, .path = 2 },
    { SYS_readlink, .path = 1 },
    { SYS_pread64, .output = SIZED(2) },
    { SYS_pwrite64, .input = SIZED(2) },
    { SYS_getdents64, .output = SIZED(2) },
    { SYS_fstat, .output = FIXED(2, sizeof(struct stat)) },
    { SYS_statx, .path = 2, .output = FIXED(5, sizeof(struct statx)) },
    { SYS_rt_sigprocmask, .input = FIXED(2, KERNEL_SIGSET_BYTES), .output = FIXED(3, KERNEL_SIGSET_BYTES) },
    { SYS_rt_sigaction, .input = FIXED(2, KERNEL_SIGACTION_BYTES), .output = FIXED(3, KERNEL_SIGACTION_BYTES) },
    { SYS_recvfrom, .output = SIZED(2) },
    { SYS_sendto, .input = SIZED(2) },
    { SYS_utimensat, .path = 2, .input = FIXED(3, 2 * sizeof(struct timespec)) },
    { SYS_unlinkat, .path = 2 },
    { SYS_unlink, .path = 1 },
    { SYS_access, .path = 1 },
    { SYS_open, .path = 1 },
    { SYS_stat, .path = 1, .output = FIXED(2, sizeof(struct stat)) },
    { SYS_lstat, .path = 1, .output = FIXED(2, sizeof(struct stat)) },
    { 0 },
};

const struct call_shape *shape_of(long number)
{
    const struct call_shape *shape = shapes;

    while (shape->number != number && shape < shapes + ARRAY_SIZE(shapes) - 1)
        shape++;
    return shape;
}

static uint64_t argument(const struct mailbox *mailbox, unsigned place)
{
    return place ? mailbox->args[place - 1] : 0;
}

void pack_path(struct mailbox *mailbox, const struct call_shape *shape)
{
    const char *path = (const char *)argument(mailbox, shape->path);

    mailbox->path = (struct parcel){ (uintptr_t)path, 0 };
    for (size_t i = 0; path && i < sizeof mailbox->path_text; i++) {
        if (!(mailbox->path_text[i] = path[i])) {
            mailbox->path.size = i + 1;
            return;
        }
    }
}

static struct parcel parcel_for(const struct mailbox *mailbox, struct buffer_shape shape)
{
    uint64_t address = argument(mailbox, shape.argument);
    uint64_t size = shape.words ? shape.words * sizeof(uint64_t) : mailbox->args[shape.argument];

    return (struct parcel){ address, address ? size : 0 };
}

void copy_bytes(void *to, const void *from, size_t size)
{
    if (size)
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

void pack_data(struct mailbox *mailbox, const struct call_shape *shape)
{
    struct parcel input = parcel_for(mailbox, shape->input), output = parcel_for(mailbox, shape->output);

    if (input.size > MAILBOX_DATA_BYTES)
        input.size = 0;
    copy_bytes(mailbox->data, (const void *)input.address, input.size);
    /* What a read takes from a pipe cannot be put back, so each page of the room must prove writable first. */
    output.size = MIN(output.size, MAILBOX_DATA_BYTES - input.size);
    for (uint64_t at = output.address; at - output.address < output.size; at = ALIGN_DOWN(at, PAGE_BYTES) + PAGE_BYTES)
        __asm__ volatile("lock orb $0, %0" : "+m"(*(char *)at));
    mailbox->input = input;
    mailbox->output = output;
}

void unpack_data(const struct mailbox *mailbox)
{
    copy_bytes((void *)mailbox->output.address, mailbox->data + mailbox->input.size, mailbox->output.size);
}
