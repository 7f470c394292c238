/*
 * `cp`: one side packs a file or a folder into a stream, and the other unpacks it. The same code runs on the host and
 * in the sentry, each with its own file operations. Neither side trusts the stream, nor that files hold still.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/buffer.h"

#define COPY_DEEPEST 256 /* folders inside one another */
#define COPY_MOST_PROBLEMS 20

struct copy_side;

/*
 * As the syscalls of those names, but that errors are negative errnos. `folder` is a descriptor and `name` one entry of
 * it, or else `folder` is AT_FDCWD and `name` is a path that the user gave. None follows a link that is the last name.
 */
struct copy_ops {
    MAY_WAIT int (*open)(struct copy_side *side, int folder, const char *name, int flags); /* makes mode 0600 */
    void (*close)(struct copy_side *side, int fd);
    int (*stat)(struct copy_side *side, int folder, const char *name, struct stat *status); /* "" is `folder` itself */
    /* Appends each name but "." and "..", with its terminator. */
    int (*list)(struct copy_side *side, int folder, struct buffer *names);
    long (*readlink)(struct copy_side *side, int folder, const char *name, char target[static PATH_MAX]);
    int64_t (*seek_data)(struct copy_side *side, int fd, int64_t offset);
    MAY_WAIT long (*pread)(struct copy_side *side, int fd, void *bytes, size_t size, int64_t offset);
    MAY_WAIT long (*pwrite)(struct copy_side *side, int fd, const void *bytes, size_t size, int64_t offset);
    int (*ftruncate)(struct copy_side *side, int fd, int64_t size);
    int (*fchmod)(struct copy_side *side, int fd, uint32_t mode);
    int (*set_mtime)(struct copy_side *side, int folder, const char *name, struct timespec mtime);
    int (*mkdir)(struct copy_side *side, int folder, const char *name); /* with mode 0700 */
    int (*symlink)(struct copy_side *side, int folder, const char *name, const char *target);
    int (*rename)(struct copy_side *side, int folder, const char *from, const char *to);
    int (*unlink)(struct copy_side *side, int folder, const char *name);

    /* The stream. Each waits until it has moved a byte or more, and returns how many: 0 at the end. */
    MAY_WAIT long (*send)(struct copy_side *side, const void *bytes, size_t size);
    MAY_WAIT long (*receive)(struct copy_side *side, void *bytes, size_t size);
};

enum copy_fault {
    COPY_SKIPPED, /* a device, FIFO or socket in a folder: the only one that is no failure */
    COPY_SPECIAL, /* the same, named by the user, or in the way */
    COPY_UNREADABLE,
    COPY_UNWRITABLE,
    COPY_TOO_DEEP,
    COPY_FOLDER_IN_THE_WAY,
    COPY_FILE_IN_THE_WAY,
    COPY_TARGET_IS_LINK,
    COPY_FAULT_COUNT,
};

struct copy_problem {
    enum copy_fault fault;
    int error; /* a positive errno, or 0 */
    const char *path;
    bool is_remote; /* the other side met it */
};

/* Set the first two, zero the rest, and embed it in the owner of the operations. */
struct copy_side {
    const struct copy_ops *ops;
    /* The host's. Without it, problems are sent to the other side, and a target may be a link to a folder. */
    void (*tell)(struct copy_side *side, const struct copy_problem *problem);

    unsigned skipped, failures; /* only the first COPY_MOST_PROBLEMS of each are told */
    int stream_error;           /* a negative errno, once the stream has ended early or made no sense */
    uint8_t *record;
    struct buffer path; /* of the entry in hand, for problems */
};

/* Each returns whether it did all of its part. */

/* Sends what is at `source`. It goes on past an entry that it cannot read. */
bool copy_pack(struct copy_side *side, const char *source);

/*
 * Makes what the other side packs from `source`, at or in `target` by the rules of `docker cp`. It stops at the first
 * failure. A file takes its name only once it is whole, and a folder that was there keeps its mode.
 */
bool copy_unpack(struct copy_side *side, const char *source, const char *target);

/* For the host, once it has packed: tells the problems that the other side sends, until the stream ends. */
void copy_hear_problems(struct copy_side *side);
