/*
 * A store through a shared mapping fills a hole in a file without any call. Databases map terabytes of holes and use
 * few of them, so holes cannot be charged in advance. The files are sampled instead, the more often the less room
 * there is, and a process that would reach the reserve before the next sample is ended.
 *
 * munmap is not seen either. But a mapping holds its description, and a description holds its lock. So the writable
 * description takes one, and the file is watched for as long as another description finds it there.
 */
#include <fcntl.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/host/reserve.h"
#include "sentry/mm/shared_files.h"

/* Bytes a nanosecond: faster than several cores fill the host's cache of a file. */
#define FASTEST_FILLING 16
#define SHORTEST_PERIOD NS_PER_MS
#define LONGEST_PERIOD NS_PER_SECOND
/* The kernel thread rests this many times as long as the files took to measure. */
#define REST_FACTOR 20
/* How late a sample may be on a busy host, with the time that ending a process takes. */
#define STOPPING_TIME (25 * NS_PER_MS)
/* With less room than this, or than an eighth of a small disk, the first sample could come too late. */
#define LEAST_ROOM_FOR_HOLES (64 * MIB)

struct mapped_file {
    struct list link;
    uint64_t content_id;
    int fd;
    struct stat status; /* at the last sample */
    uint64_t growth;    /* since the one before */
};

static uint64_t allocated_bytes(const struct stat *status)
{
    return (uint64_t)status->st_blocks * S_BLKSIZE;
}

static uint64_t hole_bytes(const struct stat *status)
{
    return (uint64_t)status->st_size - MIN((uint64_t)status->st_size, allocated_bytes(status));
}

static void forget(struct mapped_file *file)
{
    list_remove(&file->link);
    close_variable(&file->fd);
    mem_free(file);
}

bool reserve_sees_mapping(int other_fd)
{
    struct flock lock = { .l_type = F_WRLCK };

    return fcntl(other_fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

void reserve_drop_unmapped(struct reserve *reserve)
{
    list_for_each_safe(file, &reserve->mapped_files, struct mapped_file, link) {
        if (!reserve_sees_mapping(file->fd))
            forget(file);
    }
}

void reserve_stop_watching(struct reserve *reserve)
{
    loop_timer_cancel(reserve->kernel->loop, &reserve->timer);
    list_for_each_safe(file, &reserve->mapped_files, struct mapped_file, link)
        forget(file);
}

static uint64_t room_now(struct reserve *reserve)
{
    struct filesystem_usage usage;

    return reserve_usage(reserve, &usage) == 0 && usage.blocks ? usage.free_blocks * PAGE_BYTES : UINT64_MAX;
}

static void measure(struct mapped_file *file)
{
    uint64_t before = allocated_bytes(&file->status);

    file->growth = 0;
    if (host_fstat(file->fd, &file->status) == 0 && allocated_bytes(&file->status) > before)
        file->growth = allocated_bytes(&file->status) - before;
}

static void end_fillers(struct reserve *reserve)
{
    list_for_each(file, &reserve->mapped_files, struct mapped_file, link) {
        if (file->growth && hole_bytes(&file->status))
            shared_files_end_writers(reserve->kernel, file->content_id, file->status.st_ino);
    }
}

/* The time that the room, as last known, would last. */
static int64_t next_sample_time(const struct reserve *reserve)
{
    int64_t period = (int64_t)MIN(reserve->last_room / FASTEST_FILLING, LONGEST_PERIOD);

    return reserve->sampled_at + MAX(period, MAX(reserve->rest, SHORTEST_PERIOD));
}

static void sample(struct loop_timer *timer)
{
    struct reserve *reserve = container_of(timer, struct reserve, timer);
    int64_t now = monotonic_now(), elapsed = MAX(now - reserve->sampled_at, SHORTEST_PERIOD);
    int64_t cpu_before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    uint64_t holes = 0, growth = 0;

    reserve_drop_unmapped(reserve);
    list_for_each(file, &reserve->mapped_files, struct mapped_file, link) {
        measure(file);
        holes += MIN(hole_bytes(&file->status), UINT64_MAX - holes);
        growth += hole_bytes(&file->status) ? file->growth : 0;
    }
    reserve->sampled_at = now;
    reserve->rest = (clock_now(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * REST_FACTOR;

    uint64_t room = holes ? room_now(reserve) : UINT64_MAX;
    if (holes > room && growth && (double)room <= (double)growth * STOPPING_TIME / (double)elapsed)
        end_fillers(reserve);
    if (!list_is_empty(&reserve->mapped_files))
        loop_timer_set(reserve->kernel->loop, timer, holes ? next_sample_time(reserve) : now + LONGEST_PERIOD);
}

void reserve_expect_holes(struct reserve *reserve)
{
    if (list_is_empty(&reserve->mapped_files))
        return;
    int64_t next = next_sample_time(reserve);
    reserve->timer.expired = sample;
    if (!reserve->timer.armed || reserve->timer.deadline > next)
        loop_timer_set(reserve->kernel->loop, &reserve->timer, next);
}

static int check_room_for_holes(struct reserve *reserve, uint64_t holes)
{
    struct filesystem_usage usage;

    if (!holes || reserve_allows(reserve, holes) || reserve_usage(reserve, &usage) < 0)
        return 0;
    uint64_t needed = MIN(MIN(holes, LEAST_ROOM_FOR_HOLES), usage.blocks * PAGE_BYTES / 8);
    return usage.free_blocks * PAGE_BYTES < needed ? reserve_refuse(reserve) : 0;
}

static bool is_watched(const struct reserve *reserve, const struct stat *status)
{
    list_for_each(file, &reserve->mapped_files, struct mapped_file, link) {
        if (file->status.st_ino == status->st_ino && file->status.st_dev == status->st_dev)
            return true;
    }
    return false;
}

static int start_watching(struct reserve *reserve, uint64_t content_id, int fd, const struct stat *status)
{
    AUTO_CLOSE int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    struct mapped_file *file = own < 0 ? NULL : NEW(struct mapped_file);

    if (!file)
        return -ENOMEM;
    *file = (struct mapped_file){ .content_id = content_id, .fd = take_fd(&own), .status = *status };
    if (list_is_empty(&reserve->mapped_files))
        reserve->sampled_at = monotonic_now();
    list_append(&reserve->mapped_files, &file->link);
    return 0;
}

int reserve_watch_mapping(struct reserve *reserve, uint64_t content_id, int writable_fd, int other_fd)
{
    struct stat status;
    int result = host_fstat(writable_fd, &status);

    if (result < 0 || (result = check_room_for_holes(reserve, hole_bytes(&status))) < 0)
        return result;
    if (fcntl(writable_fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK }) < 0)
        return -errno;
    if (!is_watched(reserve, &status) && (result = start_watching(reserve, content_id, other_fd, &status)) < 0)
        return result;
    reserve_expect_holes(reserve);
    return 0;
}
