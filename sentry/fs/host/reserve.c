#include "sentry/fs/host/reserve.h"

#include "policy/reserve.h"
#include "sentry/fs/host/client.h"
#include "sentry/task/observe.h"

#define MOST_RESERVED_FILES 65536
/* An allowance is this part of the reserve, or of the room above it if that is less. So it takes that many sandboxes,
 * all spending theirs at the moment when another has filled the disk, to use the reserve up. */
#define ALLOWANCE_SHARE 64
#define ALLOWANCE_LIFE NS_PER_SECOND

struct disk_state {
    struct disk_amount total, kept, room; /* `room` is what is free beyond `kept` */
};

static uint64_t beyond(uint64_t available, uint64_t kept)
{
    return available - MIN(available, kept);
}

static int ask_host(struct reserve *reserve, struct disk_state *disk)
{
    AUTO_REPLY struct gofer_reply reply = { 0 };
    struct file_space space;
    unsigned share = reserve->is_freeing ? 2 : 1;

    reserve_drop_unmapped(reserve);
    gofer_request(reserve->gofer, FILE_STATE_SPACE);
    int result = gofer_call(reserve->gofer, &reply);
    if (result < 0)
        return result;
    read_fixed(&reply.fields, &space, sizeof space);
    disk->total = (struct disk_amount){ space.blocks * space.block_size, space.files };
    disk->kept.bytes = disk_reserve(disk->total.bytes) / share;
    disk->kept.files = MIN(space.files / 20, MOST_RESERVED_FILES) / share;
    disk->room.bytes = beyond(space.available_blocks * space.block_size, disk->kept.bytes);
    disk->room.files = beyond(space.free_files, disk->kept.files);
    reserve->last_room = disk->room.bytes;
    return 0;
}

/* What the guests may use now. A filesystem that gives no size, or has no fixed number of inodes, sets no bound. */
static struct disk_amount renew_allowance(struct reserve *reserve)
{
    struct disk_state disk = { 0 };

    if (ask_host(reserve, &disk) < 0 || !disk.total.bytes)
        disk.room.bytes = disk.kept.bytes = UINT64_MAX;
    if (!disk.total.files)
        disk.room.files = disk.kept.files = UINT64_MAX;
    reserve->last_room = disk.room.bytes;
    reserve->allowance.bytes = MIN(disk.room.bytes, disk.kept.bytes) / ALLOWANCE_SHARE;
    reserve->allowance.files = MIN(disk.room.files, disk.kept.files) / ALLOWANCE_SHARE;
    reserve->allowed_until = reserve->is_freeing ? 0 : deadline_after(ALLOWANCE_LIFE);
    return disk.room;
}

static bool is_allowed(const struct reserve *reserve, uint64_t bytes, uint64_t files)
{
    return bytes <= reserve->allowance.bytes && files <= reserve->allowance.files &&
           monotonic_now() < reserve->allowed_until;
}

bool reserve_allows(const struct reserve *reserve, uint64_t bytes)
{
    return is_allowed(reserve, bytes, 0);
}

static bool fits(struct reserve *reserve, uint64_t bytes, uint64_t files)
{
    if (is_allowed(reserve, bytes, files))
        return true;
    struct disk_amount room = renew_allowance(reserve);
    return bytes <= room.bytes && files <= room.files;
}

static void spend(struct reserve *reserve, uint64_t bytes, uint64_t files)
{
    reserve->allowance.bytes = beyond(reserve->allowance.bytes, bytes);
    reserve->allowance.files = beyond(reserve->allowance.files, files);
}

bool reserve_set_freeing(struct reserve *reserve, bool is_freeing)
{
    bool was_freeing = reserve->is_freeing;

    reserve->is_freeing = is_freeing;
    return was_freeing;
}

int reserve_refuse(struct reserve *reserve)
{
    observe_limit_of_acting(reserve->kernel, LIMIT_DISK_RESERVE);
    return -ENOSPC;
}

int reserve_check(struct reserve *reserve, uint64_t bytes)
{
    return fits(reserve, bytes, 0) ? 0 : reserve_refuse(reserve);
}

int reserve_take(struct reserve *reserve, uint64_t bytes, uint64_t files)
{
    if (!fits(reserve, bytes, files))
        return reserve_refuse(reserve);
    spend(reserve, bytes, files);
    return 0;
}

uint64_t reserve_take_part(struct reserve *reserve, uint64_t bytes)
{
    uint64_t whole_pages = ALIGN_UP(bytes, PAGE_BYTES);

    if (!is_allowed(reserve, whole_pages, 0)) {
        if (renew_allowance(reserve).bytes < PAGE_BYTES)
            return 0;
        whole_pages = MIN(whole_pages, MAX(ALIGN_DOWN(reserve->allowance.bytes, PAGE_BYTES), PAGE_BYTES));
    }
    spend(reserve, whole_pages, 0);
    return MIN(bytes, whole_pages);
}

int reserve_usage(struct reserve *reserve, struct filesystem_usage *usage)
{
    struct disk_state disk;
    int result = ask_host(reserve, &disk);

    if (result == 0)
        *usage = (struct filesystem_usage){ disk.total.bytes / PAGE_BYTES, disk.room.bytes / PAGE_BYTES,
                                            disk.total.files, disk.room.files };
    return result;
}
