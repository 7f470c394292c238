/*
 * A process's share of the resident (see sentry/resident/). While its desk is open, its guest changes its descriptors
 * and signal state by itself. The sentry replays those changes whenever it wakes and before each turn of a fiber, so
 * any that it has not seen are concurrent with what it is doing. But the guest goes on trusting its mirror until the
 * desk is closed, so whoever changes what another process may have mirrored must close that.
 */
#pragma once

#include "base/list.h"
#include "platform/resident.h"

struct kernel;

/* What the threads that use a desk together have in common. Only to compare. */
struct tenant {
    const void *fds, *fs, *cred, *seccomp;
};

/* One byte, among all that have ever passed through pipes. */
struct stream_mark {
    uint64_t stream, position;
};

struct resident {
    struct kernel *kernel;
    struct platform_desk *desk; /* from when it is opened until it has been closed and settled */
    struct list link;
    bool is_closed;
    bool is_barred; /* the process shares mirrored state with another */
    struct tenant tenant;
    uint32_t tenancy;
    struct atlas *atlas;
    unsigned calls_for_sentry; /* how many in a row that it served were such as no desk could have */
    int file_limit;
    size_t replayed; /* bytes of the log */
    struct resident_output {
        struct inode *inode; /* a reference */
        uint32_t room;
        int64_t end; /* of a write at an offset */

    } outputs[DESK_OUTPUTS];
    struct {
        struct inode *inode; /* a reference, while it is on the desk */
        int fd;              /* that the guest last read a pipe by, plus one */
        uint32_t start, end, wanted;
        struct stream_mark mark; /* of the byte at `start` */
    } input;
};

/* Sends the guest's next call to the sentry. Cheap, and safe anywhere: it replays nothing. NULL is allowed. */
void resident_close(struct resident *resident);
/* The same for all. */
void residents_close(struct kernel *kernel);
/* Replays every log now, and frees what the atlases have withdrawn. No borrowed file outlasts it. */
void residents_settle(struct kernel *kernel);
