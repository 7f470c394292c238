/*
 * Keeps guests from filling the disk that holds the sandbox's state: held content, journals and spilled files. What
 * stays free is the reserve, of bytes (policy/reserve.h) and of inodes. Nothing here parks.
 *
 * Other programs and other sandboxes use the disk too, so only the host knows what is free. Each answer of the file
 * gofer's buys a small allowance, which is spent without asking again.
 */
#pragma once

#include "base/list.h"
#include "base/loop.h"
#include "sentry/vfs/inode.h"

struct gofer_client;

struct disk_amount {
    uint64_t bytes, files;
};

struct reserve {
    struct kernel *kernel;
    struct gofer_client *gofer;
    struct disk_amount allowance;
    int64_t allowed_until;
    uint64_t last_room; /* the bytes above the reserve, at the last answer */
    bool is_freeing;

    struct list mapped_files; /* mapped_holes.c's */
    struct loop_timer timer;
    int64_t sampled_at, rest;
};

/* reserve.c */

/* Call before using that much of the disk. Gives -ENOSPC, and reports the limit, if it would eat into the reserve. */
MUST_USE int reserve_take(struct reserve *reserve, uint64_t bytes, uint64_t files);
/* Whether the present allowance covers that much. It asks nothing of the host. */
bool reserve_allows(const struct reserve *reserve, uint64_t bytes);
/* The test of reserve_take() alone. */
MUST_USE int reserve_check(struct reserve *reserve, uint64_t bytes);
/*
 * Takes the first part of `bytes`, in whole pages or all of it, and returns its size; or 0, with nothing reported. A
 * large transfer goes in such parts, so that two sandboxes do not both count on the same space.
 */
uint64_t reserve_take_part(struct reserve *reserve, uint64_t bytes);
/* Set it during a removal or a truncation, which may use half of the reserve. Returns what it was. */
bool reserve_set_freeing(struct reserve *reserve, bool is_freeing);
/* Reports the limit, and gives -ENOSPC. */
int reserve_refuse(struct reserve *reserve);
/* The disk as statfs should show it to a guest: without the reserve. */
MUST_USE int reserve_usage(struct reserve *reserve, struct filesystem_usage *usage);

/* mapped_holes.c */

/*
 * Call before a file on that disk is mapped shared from `writable_fd`. If the mapping then fills the file's holes up to
 * the reserve, its process is ended. `other_fd` is another description of the file, and `content_id` is as in
 * sentry/mm/shared_files.h. Both descriptors are borrowed. Gives -ENOSPC if the disk is too full to stop it in time.
 */
MUST_USE int reserve_watch_mapping(struct reserve *reserve, uint64_t content_id, int writable_fd, int other_fd);
/* Whether a description that was given to that as `writable_fd` is still open or mapped. */
bool reserve_sees_mapping(int other_fd);
/* Call when a file has grown, or may have gained a hole. */
void reserve_expect_holes(struct reserve *reserve);
/* Lets go of the files that are neither mapped nor open, so that the host frees those that were removed. */
void reserve_drop_unmapped(struct reserve *reserve);
void reserve_stop_watching(struct reserve *reserve);
