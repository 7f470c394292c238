/*
 * The layout of a desk: the memory that the resident of one address space shares with the sentry. The guest can write
 * all of it. So the sentry never reads back its mirror, and takes from the log only what the guest could have asked
 * for.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"
#include "platform/x86_64/cell.h"

#define DESK_CELLS 128
#define DESK_FILES 64
#define DESK_CALLS 512
#define DESK_SIGNALS 64
#define DESK_LIMITS 16
#define DESK_OUTPUTS 4
#define DESK_ERRAND_BYTES (24 * KIB)
#define DESK_LOG_BYTES (192 * KIB)
#define DESK_INPUT_BYTES (128 * KIB)

/* The host descriptors that a guest can read and map by itself, if it sets the upper half of the number to the mark. */
#define LENT_FIRST 64
#define LENT_COUNT 64
#define LENT_MARK 0x6c656e7400000000UL

/*
 * A desk's `head`. A thread that is to change the mirror first makes itself the owner. Its call takes effect in the one
 * exchange that gives that up and lengthens the log, which fails if the sentry has touched the word meanwhile.
 */
#define HEAD_LENGTH 0xfffffUL
#define HEAD_OWNER_SHIFT 20
#define HEAD_OWNER (0xffUL << HEAD_OWNER_SHIFT) /* a cell's number, plus one */
#define HEAD_CLOSED (1UL << 28)                 /* every call goes to the sentry */
#define HEAD_EPOCH (1UL << 32)

enum call_way {
    WAY_AT_SITE, /* by the guest's own syscall instruction */
    WAY_KNOCK,
    WAY_ANSWER, /* or else as `unanswered` says */
};

/* An entry of the atlas, for as long as it means the same file. */
struct desk_place {
    uint32_t entry, identity;
};

enum desk_file_flags {
    FILE_CLOSES_ON_EXEC = 1 << 0,
    FILE_CLOSES_QUIETLY = 1 << 1, /* nobody minds if the sentry learns of it a little later */
    FILE_IS_PRIVATE = 1 << 2,     /* no other descriptor shares `status` and `position` */
    FILE_IS_READABLE = 1 << 3,
    FILE_IS_NO_TERMINAL = 1 << 4,
    FILE_IS_PIPE = 1 << 5,
    FILE_IS_SINK = 1 << 6,
    FILE_IS_INPUT = 1 << 7,  /* the desk's `input` is its next bytes */
    FILE_IS_PLACE = 1 << 8,  /* opened with O_PATH */
    FILE_IS_LISTED = 1 << 9, /* a folder that has been read to its end */
};

struct desk_file {
    struct desk_place place;
    int64_t position;
    int32_t status; /* as F_GETFL gives it */
    uint16_t flags;
    uint16_t output; /* its number in `outputs`, plus one */
};

/* A file whose writes are sure to succeed, and so go to the log. */
struct desk_output {
    uint32_t room, least; /* a smaller write is not to wait in the log */
    int64_t size, end;    /* a write at an offset starts within the one, and ends within the other */
    bool takes_times;     /* futimens goes there too */
};

/* Laid out as rt_sigaction takes it. */
struct desk_action {
    uint64_t handler, flags, restorer, mask;
};

struct desk_ids {
    uint32_t pid, parent, uid, euid, gid, egid;
};

/* The sentry's state for one tenant: the threads that share a process, descriptors, a directory and an identity. */
struct desk_mirror {
    uint32_t tenancy;
    uint32_t lendings; /* counts changes of `held` */
    bool has_atlas;
    uint8_t random_left;
    uint32_t file_limit; /* at most DESK_FILES */
    uint64_t open_files; /* a bit for each */
    uint64_t pending, known_action_flags;
    uint32_t input_start, input_end;
    struct desk_place cwd;
    struct desk_ids ids;
    struct desk_output outputs[DESK_OUTPUTS];
    uint8_t random[64];
    struct desk_file files[DESK_FILES];
    uint64_t held[LENT_COUNT]; /* the token of what each lent descriptor is, or 0 */
    uint64_t limits[DESK_LIMITS][2];
    struct desk_action actions[DESK_SIGNALS];
};

enum log_kind {
    LOG_OPEN = 1, /* the atlas's record `first`, with the flags `second` */
    LOG_CLOSE,
    LOG_DUPLICATE, /* onto `first`, which closes on exec if `second` */
    LOG_CLOSE_ON_EXEC,
    LOG_READ,   /* `first` bytes, after which the position is `second` unless that is negative */
    LOG_SEEK,   /* to `second` */
    LOG_LIST,   /* the rest of a folder: all, as the atlas's record `first` has it, or nothing */
    LOG_TAKE,   /* `first` bytes of the input */
    LOG_WRITE,  /* `first` bytes, at `second` unless that is negative: the payload, unless the file is a sink */
    LOG_TIMES,  /* the payload */
    LOG_MASK,   /* `first` */
    LOG_ACTION, /* of the signal `first`: the payload */
    LOG_ROBUST_LIST,
    LOG_TID_ADDRESS,
    LOG_REFUSED, /* the call `first`, which we lack */
};

struct log_entry {
    uint8_t kind, cell;
    int16_t fd;
    uint32_t payload_size; /* it follows, and the next entry is aligned again */
    int64_t first, second;
};

struct desk {
    /* The first thread's comes last, beside what else a short process touches. */
    struct cell cells[DESK_CELLS];
    _Alignas(64) _Atomic uint64_t head;
    _Atomic bool is_used;  /* since the sentry last cleared this */
    bool has_held_content; /* of a file or a pipe, so that it serves no other process after this one */
    _Alignas(64) uint8_t ways[DESK_CALLS];
    uint8_t unanswered; /* WAY_KNOCK, or WAY_AT_SITE where a knock is no cheaper */
    struct desk_mirror mirror;
    _Alignas(64) char errand[DESK_ERRAND_BYTES]; /* the memory of calls that the sentry has the stub make */
    _Alignas(64) char log[DESK_LOG_BYTES];
    char input[DESK_INPUT_BYTES];
};

#define DESK_BYTES ALIGN_UP(sizeof(struct desk), PAGE_BYTES)

static inline struct cell *desk_cell(struct desk *desk, unsigned number)
{
    return &desk->cells[DESK_CELLS - 1 - number];
}

static inline uint64_t head_owner(unsigned cell_number)
{
    return (cell_number + 1UL) << HEAD_OWNER_SHIFT;
}

/* Where things lie in a guest, from the end of the stub. The host hands addresses out only below it. */
#define TRAMPOLINES_BYTES (8 * KIB)
#define NEAR_TEXTS 3
#define TRAMPOLINES_OFFSET 0
#define DESK_OFFSET (NEAR_TEXTS * TRAMPOLINES_BYTES)
#define ATLAS_OFFSET (DESK_OFFSET + DESK_BYTES)
