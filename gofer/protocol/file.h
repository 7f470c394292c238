/*
 * What the sentry may ask of the file gofer, over a SOCK_SEQPACKET pair.
 *
 * No request holds a path. The gofer keeps a fixed table of slots, each holding one host object, and the sentry says
 * what goes in which: the root of a mount, or one name in a directory that is already in a slot. The sentry uses the
 * table as a cache and never has to free anything.
 *
 * A message is any number of notices and then one request. Only the request is answered, so filling a slot costs no
 * round trip. A notice that fails leaves its slot empty, and a request on an empty slot gives -ESTALE, or
 * -FILE_ERROR_UNREACHABLE if the object is there but could not be opened.
 * A reply is an i32 (0 or a negative errno) and, on success, the fields after the arrow. A message that is malformed,
 * or that names a slot or mount that cannot be, gets none: the gofer exits, which ends the sandbox.
 *
 * A "target" is a u32 slot and a name. The empty name stands for the slot's own object.
 * An "entry" is a struct file_attributes and then, for a symbolic link, its text.
 * A "listing" is an i32 error and, unless it failed: a u64 time on CLOCK_MONOTONIC at which it was made,
 * {name, entry}..., "", the u64 cookie from which to go on, and u32 FILE_LIST_*.
 *
 * Replies come in the order of the requests, so the sentry may send one before it has the last one's reply. A request
 * about several objects may be answered for only the first few, once the reply is full or has taken long.
 *
 * A message that has FILE_MAY_BE_LATE among its notices, and that takes long, is set aside so that the next can be
 * served. In place of its reply come -FILE_ERROR_SET_ASIDE, a u32 ticket, and a u32 that is 1 if notices were dropped,
 * which leaves their slots empty. At any later time come FILE_LATE_REPLY, the ticket and the reply itself.
 */
#pragma once

#include <sys/stat.h>

#include "base/clock.h"

#define FILE_SLOT_COUNT 384
#define FILE_MESSAGE_MAX (72 * 1024) /* room for the largest extended attribute */
#define FILE_BATCH_MAX 32
#define FILE_XATTR_PREFIX "user." /* the only extended attributes that pass */

enum file_operation {
    /* Notices */
    FILE_BIND_ROOT = 1, /* u32 slot, u32 index in the policy's mounts */
    FILE_BIND,          /* u32 slot, target, u64 the inode number that it must have */
    FILE_UNWATCH,       /* i32 watch */
    FILE_MAY_BE_LATE,   /* only before a request for which file_request_may_be_late() */

    /* Requests that change nothing */
    FILE_SYNC_POINT,  /* -> nothing; it only carries notices */
    FILE_LOOKUP,      /* target -> entry */
    FILE_LOOKUP_OPEN, /* target -> entry and, if FILE_OPEN would succeed with O_RDONLY, its reply */
    FILE_LIST,        /* u32 count, {u32 slot, u64 cookie (0 at first)}... -> listing... */
    FILE_OPEN,        /* target, u32 O_RDONLY, O_WRONLY or O_RDWR -> attributes, descriptor; regular files only */
    FILE_OPEN_BATCH,  /* u32 count, target... -> {i32 error, attributes unless failed}..., their descriptors */
    FILE_READ_COPY,   /* target, u64 offset -> attributes, bytes: a part of the file, with its secrets masked */
    FILE_STATFS,      /* u32 slot -> struct file_space */
    FILE_STATE_SPACE, /* -> struct file_space, of the disk that holds the stores and the spilled files */
    FILE_GET_XATTR,   /* target, string name -> bytes */
    FILE_LIST_XATTR,  /* target -> bytes */
    FILE_WATCH,       /* u32 slot -> i32 watch, and with the first a descriptor that is readable while events wait */
    FILE_EVENTS,      /* -> {i32 watch, u32 inotify mask, u32 cookie, name or ""}... */

    /* Requests for mounts that write through */
    FILE_CREATE,         /* target, u32 mode, uid, gid, string link text -> entry; a regular file's O_RDWR descriptor */
    FILE_CREATE_UNNAMED, /* u32 directory slot, u32 new slot, u32 mode, uid, gid -> attributes, O_RDWR descriptor */
    FILE_LINK,           /* target of the file, target of its new name */
    FILE_REMOVE,         /* target, u32 whether it is a directory */
    FILE_RENAME,         /* target, target, u32 RENAME_* flags */
    FILE_CHANGE,         /* target, struct file_change -> attributes */
    FILE_SET_XATTR,      /* target, string name, bytes, u32 XATTR_* flags */
    FILE_REMOVE_XATTR,   /* target, string name */
    FILE_FLUSH,          /* u32 slot of a directory: makes its entries durable */

    /* Requests for the disk behind overlays. Each "file" is a u64 layer and a u64 number, as in store/run.h */
    FILE_LAYER_OPEN,    /* file, u32 O_RDONLY or O_RDWR, perhaps with O_CREAT -> descriptor */
    FILE_LAYER_REMOVE,  /* file */
    FILE_LAYER_PROMOTE, /* file: it becomes its layer's journal */
    FILE_SPILL,         /* -> an O_RDWR and an O_RDONLY descriptor of a new unnamed file on disk */

    FILE_OPERATION_COUNT,
};

/* FILE_LOOKUP's answers for a file that the policy hides, or that only root or a group may read. */
#define FILE_ERROR_HIDDEN 4096
#define FILE_ERROR_PRIVATE 4097
#define FILE_ERROR_UNREACHABLE 4098
/* FILE_LOOKUP's and FILE_OPEN's for a file that is hidden for what it holds. */
#define FILE_ERROR_SECRET 4099
/* FILE_OPEN's for a file that only FILE_READ_COPY gives. */
#define FILE_ERROR_COPY 4100
#define FILE_ERROR_SET_ASIDE 4101

#define FILE_LATE_REPLY 1
/* What comes before the reply itself, on top of FILE_MESSAGE_MAX. */
#define FILE_LATE_PREFIX_BYTES 8

/* Of FILE_OPEN, only that with O_RDONLY. */
static inline bool file_request_may_be_late(uint32_t operation)
{
    return operation >= FILE_SYNC_POINT && operation <= FILE_LIST_XATTR && operation != FILE_STATE_SPACE;
}

static inline bool file_error_hides(int error)
{
    return error == -FILE_ERROR_HIDDEN || error == -FILE_ERROR_PRIVATE || error == -FILE_ERROR_SECRET;
}

/*
 * In a listed entry's mode: only its type and inode number are known. Either its directory may be read but not
 * searched, or the file would have to be read for secrets, which FILE_LOOKUP does.
 */
#define FILE_MODE_NAME_ONLY 0x80000000U

enum {
    FILE_LIST_DONE = 1,
    FILE_LIST_FILTERED = 2, /* something was left out, for which FILE_LOOKUP gives the reason */
};

enum file_screening {
    FILE_PLAIN,
    FILE_CLEAN,  /* a place for secrets that has none now: ask again at each open */
    FILE_MASKED, /* `size` is that of its masked form */
};

/* Times are nanoseconds since 1970. */
struct file_attributes {
    uint64_t device, inode, size, blocks, special_device;
    int64_t atime, mtime, ctime;
    uint32_t mode, links, uid, gid;
    uint32_t screening; /* enum file_screening */
    uint16_t masked_as; /* for struct held_version */
    uint16_t is_remote; /* a server or a FUSE program answers for its directory */
};

struct file_space {
    uint64_t block_size, blocks, free_blocks, available_blocks, files, free_files;
};

enum {
    FILE_CHANGE_MODE = 1,
    FILE_CHANGE_OWNER = 2,
    FILE_CHANGE_ATIME = 4,
    FILE_CHANGE_MTIME = 8
};

/* As a time in struct file_change: the host's clock, which needs only the right to write. */
#define FILE_TIME_NOW INT64_MIN

struct file_change {
    int64_t atime, mtime;
    uint32_t what; /* FILE_CHANGE_* */
    uint32_t mode, uid, gid;
};

static inline struct file_attributes file_attributes_from(const struct stat *status)
{
    return (struct file_attributes){
        .device = status->st_dev,
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .blocks = (uint64_t)status->st_blocks,
        .special_device = status->st_rdev,
        .atime = timespec_to_ns(status->st_atim),
        .mtime = timespec_to_ns(status->st_mtim),
        .ctime = timespec_to_ns(status->st_ctim),
        .mode = status->st_mode,
        .links = (uint32_t)status->st_nlink,
        .uid = status->st_uid,
        .gid = status->st_gid,
    };
}
