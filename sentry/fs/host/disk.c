#include "sentry/fs/host/disk.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/core/kernel.h"
#include "sentry/limits/limits.h"
#include "sentry/task/observe.h"
#include "sentry/task/wait.h"

/* So that a small limit still lets the guest make and remove files. */
#define FREE_BOOKKEEPING_BYTES MIB
/* An idle sandbox may write this long's worth of bytes at once. */
#define RATE_BURST (100 * NS_PER_MS)

int disk_init(struct disk *disk, struct kernel *kernel, struct gofer_client *gofer)
{
    *disk = (struct disk){ .kernel = kernel, .buffer = mem_alloc_raw(DISK_BUFFER_BYTES) };
    disk->reserve = (struct reserve){ .kernel = kernel, .gofer = gofer };
    return disk->buffer ? 0 : -ENOMEM;
}

void disk_destroy(struct disk *disk)
{
    if (disk->kernel)
        reserve_stop_watching(&disk->reserve);
    mem_free(disk->buffer);
}

uint64_t disk_room(const struct disk *disk)
{
    uint64_t limit = disk->kernel->policy->limits.disk_bytes;
    return limit ? limit - MIN(disk->kernel->limits->disk_bytes, limit) : UINT64_MAX;
}

static int refuse(const struct disk *disk, struct task *task)
{
    observe_limit(disk->kernel, task, LIMIT_DISK);
    return -ENOSPC;
}

int disk_charge(struct disk *disk, struct task *task, uint64_t *account, uint64_t bytes)
{
    if (bytes > disk_room(disk))
        return refuse(disk, task);
    disk->kernel->limits->disk_bytes += bytes;
    *account += bytes;
    return 0;
}

void disk_refund(struct disk *disk, uint64_t *account, uint64_t bytes)
{
    bytes = MIN(bytes, *account);
    disk->kernel->limits->disk_bytes -= bytes;
    *account -= bytes;
}

int disk_check_bookkeeping(struct disk *disk, struct task *task)
{
    uint64_t limit = disk->kernel->policy->limits.disk_bytes;
    return limit && disk->bookkeeping > MAX(limit, FREE_BOOKKEEPING_BYTES) ? refuse(disk, task) : 0;
}

int disk_check_resize(struct disk *disk, struct task *task, int64_t from, int64_t to)
{
    return to > from && (uint64_t)(to - from) > disk_room(disk) ? refuse(disk, task) : 0;
}

void disk_note_resize(struct disk *disk, uint64_t *account, int64_t from, int64_t to)
{
    if (to < from) {
        disk_refund(disk, account, (uint64_t)(from - to));
        return;
    }
    disk->kernel->limits->disk_bytes += (uint64_t)(to - from);
    *account += (uint64_t)(to - from);
    reserve_expect_holes(&disk->reserve);
}

/* How far a file's blocks reach after fallocate. With FALLOC_FL_KEEP_SIZE that may be past its end. */
static int64_t allocated_end(int64_t size, int mode, int64_t offset, int64_t length)
{
    if (mode & FALLOC_FL_PUNCH_HOLE)
        return size;
    if (mode & FALLOC_FL_COLLAPSE_RANGE)
        return MAX(size - length, 0);
    return mode & FALLOC_FL_INSERT_RANGE ? size + MIN(length, INT64_MAX - size) : MAX(size, offset + length);
}

int disk_check_allocation(struct disk *disk, struct task *task, int64_t size, int mode, int64_t offset, int64_t length)
{
    return disk_check_resize(disk, task, size, allocated_end(size, mode, offset, length));
}

int64_t disk_note_allocation(struct disk *disk, uint64_t *account, int64_t size, int mode, int64_t offset,
                             int64_t length)
{
    int64_t end = allocated_end(size, mode, offset, length);

    disk_note_resize(disk, account, size, end);
    return mode & FALLOC_FL_KEEP_SIZE ? size : end;
}

int disk_fit_write(struct disk *disk, struct task *task, struct guest_io *io, int64_t offset, int64_t size)
{
    uint64_t room = disk_room(disk);

    if (room > INT64_MAX)
        return 0;
    uint64_t end = (uint64_t)size + room;
    if ((uint64_t)offset >= end)
        return refuse(disk, task);
    io->total = io->done + MIN(guest_io_left(io), end - (uint64_t)offset);
    return 0;
}

void disk_pace(struct disk *disk, struct task *task, uint64_t bytes)
{
    uint64_t rate = disk->kernel->policy->limits.disk_bytes_per_second;

    if (!rate || !task)
        return;
    int64_t start = MAX(disk->paid_until, monotonic_now() - RATE_BURST);
    int64_t due = time_add(start, (int64_t)(MIN(bytes, GUEST_IO_MAX) * NS_PER_SECOND / rate));
    disk->paid_until = due;
    while (task_wait_as(task, WAIT_KILLABLE, NULL, 0, due) == 0)
        continue;
}

static bool has_no_hole(int fd, int64_t offset, uint64_t size)
{
    return lseek(fd, offset, SEEK_HOLE) >= offset + (int64_t)size;
}

long disk_write(struct disk *disk, struct guest_io *from, int fd, int64_t offset)
{
    const size_t total = from->total;
    long done = 0;

    while (guest_io_left(from)) {
        size_t part = reserve_take_part(&disk->reserve, guest_io_left(from));

        if (!part && !has_no_hole(fd, offset + done, guest_io_left(from))) {
            int refusal = reserve_refuse(&disk->reserve);
            return done ?: refusal;
        }
        part = part ?: guest_io_left(from);
        from->total = from->done + part;
        long count = guest_io_pwrite(from, fd, offset + done, false, disk_bounce(disk));
        from->total = total;
        if (count < (long)part)
            return count < 0 ? done ?: count : done + count;
        done += count;
    }
    return done;
}

/* What a file has already is not known by range, so one that has as much as is asked for is taken to need no more. */
static uint64_t least_growth(int fd, int64_t length)
{
    struct stat status;

    return (uint64_t)(length - (host_fstat(fd, &status) == 0 ? MIN(length, status.st_blocks * S_BLKSIZE) : 0));
}

static int allocate_in_parts(struct disk *disk, int fd, int64_t offset, int64_t end)
{
    int result = reserve_check(&disk->reserve, least_growth(fd, end - offset));

    while (result == 0 && offset < end) {
        int64_t part = (int64_t)reserve_take_part(&disk->reserve, (uint64_t)(end - offset));

        if (!part)
            return has_no_hole(fd, offset, (uint64_t)(end - offset)) ? 0 : reserve_refuse(&disk->reserve);
        result = (int)host_result(fallocate(fd, FALLOC_FL_KEEP_SIZE, offset, part));
        offset += part;
    }
    return result;
}

int disk_allocate(struct disk *disk, int fd, int mode, int64_t offset, int64_t length)
{
    bool takes_space = !(mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE));
    int result = takes_space ? allocate_in_parts(disk, fd, offset, offset + length) : 0;

    /* Some filesystems allocate only together with a new size. */
    if (result == -EOPNOTSUPP)
        result = reserve_take(&disk->reserve, (uint64_t)length, 0);
    return result < 0 ? result : (int)host_result(fallocate(fd, mode, offset, length));
}

static int copy_range(struct disk *disk, int from, int to, int64_t start, int64_t end)
{
    while (start < end) {
        long count = host_result(pread(from, disk->buffer, MIN((size_t)(end - start), DISK_BUFFER_BYTES), start));
        if (count > 0 && reserve_take(&disk->reserve, ALIGN_UP((uint64_t)count, PAGE_BYTES), 0) < 0)
            return -ENOSPC;
        if (count > 0)
            count = host_result(pwrite(to, disk->buffer, (size_t)count, start));
        if (count <= 0)
            return (int)count;
        start += count;
    }
    return 0;
}

int disk_copy(struct disk *disk, int from, int to, int64_t size)
{
    for (int64_t position = 0; position < size;) {
        int64_t start = host_result(lseek(from, position, SEEK_DATA));
        if (start == -ENXIO)
            break;
        int64_t end = start < 0 ? start : host_result(lseek(from, start, SEEK_HOLE));
        int result = end < 0 ? (int)end : copy_range(disk, from, to, start, MIN(end, size));
        if (result < 0)
            return result;
        position = MAX(end, position + 1);
    }
    return (int)host_result(ftruncate(to, size));
}

struct sync_job {
    int fd;
    bool data_only;
};

static long run_sync(void *argument)
{
    const struct sync_job *job = argument;
    return host_result(job->data_only ? fdatasync(job->fd) : fsync(job->fd));
}

int disk_sync(struct disk *disk, int fd, bool data_only)
{
    return (int)offload_call(disk->kernel->offload, run_sync, &(struct sync_job){ fd, data_only });
}
