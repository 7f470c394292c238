/* Moves bytes between guests and host descriptors, and keeps the sandbox within --disk-limit and --disk-rate. */
#pragma once

#include "sentry/fs/host/reserve.h"
#include "sentry/task/guest.h"

#define DISK_BUFFER_BYTES (256 * KIB)

struct kernel;

struct disk {
    struct kernel *kernel;
    struct reserve reserve;
    uint64_t bookkeeping; /* bytes of journals and of new names: bounded like files' growth, but apart from it */
    int64_t paid_until;   /* when the bytes written so far will have been due at the allowed rate */
    char *buffer;         /* every transfer passes through it, so none may park midway */
};

int disk_init(struct disk *disk, struct kernel *kernel, struct gofer_client *gofer);
void disk_destroy(struct disk *disk);

/* How many more bytes the limit allows. */
uint64_t disk_room(const struct disk *disk);
/* Adds to a file's account, or reports the limit and gives -ENOSPC. `task` may be NULL. */
MUST_USE int disk_charge(struct disk *disk, struct task *task, uint64_t *account, uint64_t bytes);
/* Gives back that many bytes, or as many as the account holds. */
void disk_refund(struct disk *disk, uint64_t *account, uint64_t bytes);
/* Gives -ENOSPC once the bookkeeping has outgrown the limit. */
MUST_USE int disk_check_bookkeeping(struct disk *disk, struct task *task);

/* Check before a change, and note it once it has succeeded. Holes count, since a mapping can fill them unseen. */
MUST_USE int disk_check_resize(struct disk *disk, struct task *task, int64_t from, int64_t to);
void disk_note_resize(struct disk *disk, uint64_t *account, int64_t from, int64_t to);
/* The same for fallocate on a file of that size. The second returns the new size. */
MUST_USE int disk_check_allocation(struct disk *disk, struct task *task, int64_t size, int mode, int64_t offset,
                                   int64_t length);
int64_t disk_note_allocation(struct disk *disk, uint64_t *account, int64_t size, int mode, int64_t offset,
                             int64_t length);
/* Shortens a write at `offset` to what the limit allows. Gives -ENOSPC if that is nothing. Charges nothing. */
MUST_USE int disk_fit_write(struct disk *disk, struct task *task, struct guest_io *io, int64_t offset, int64_t size);
/* Parks the task until bytes that it has written are due. */
void disk_pace(struct disk *disk, struct task *task, uint64_t bytes);

/* These three are for a file on the disk that holds the sandbox's state. They give -ENOSPC at its reserve. */

/* As guest_io_pwrite. It is cut short at the reserve, unless it only overwrites. */
long disk_write(struct disk *disk, struct guest_io *from, int fd, int64_t offset);
/* fallocate. */
int disk_allocate(struct disk *disk, int fd, int mode, int64_t offset, int64_t length);
/* Copies the first `size` bytes into an empty file, keeping holes. */
int disk_copy(struct disk *disk, int from, int to, int64_t size);

/* fsync on a helper thread. Parks. The caller keeps `fd` open meanwhile. */
int disk_sync(struct disk *disk, int fd, bool data_only);

static inline struct iovec disk_bounce(const struct disk *disk)
{
    return (struct iovec){ disk->buffer, DISK_BUFFER_BYTES };
}
