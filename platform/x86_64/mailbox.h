/* The memory that the stub's fast path shares with the sentry. A thread finds its mailbox through GS.
 * The guest can write all of a mailbox, so the sentry copies what it needs once and trusts none of it. */
#pragma once

#define MAILBOX_MAGIC 0x6d61696c
#define MAILBOX_BYTES 4096
/* Offsets for the stub's assembly. */
#define MAILBOX_SELF 8
#define MAILBOX_STATE 64
#define MAILBOX_NUMBER 72
#define MAILBOX_ARGS 80
#define MAILBOX_SAVED 128

#ifndef __ASSEMBLER__
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

enum mailbox_state {
    MAILBOX_IDLE,
    MAILBOX_POSTED,
    MAILBOX_CLAIMED,
    MAILBOX_ANSWERED,
    MAILBOX_ASLEEP = 4, /* added to POSTED or CLAIMED by a guest that waits on the word as a futex */
};

#define MAILBOX_PATH_BYTES 256
#define MAILBOX_OUTPUT_BYTES 144 /* a struct stat */

/* The registers at the syscall site, beside its number and arguments. */
struct saved_registers {
    uint64_t site; /* the address of the syscall instruction */
    uint64_t rsp, rbx, rbp, r12, r13, r14, r15;
};

struct mailbox {
    /* The sentry writes these, seldom. */
    uint32_t magic;
    _Atomic uint32_t listener; /* the processor on which the sentry is listening, plus one; or 0 */
    uint64_t self;             /* its own address in the guest */
    _Atomic uint64_t names;    /* the address of the name table, if this thread may use it */

    _Alignas(64) _Atomic uint32_t state;
    _Atomic uint8_t may_sleep; /* the answer will take long */
    uint8_t output_size;       /* of the answer */
    uint16_t path_size;        /* with its NUL, or 0 */
    int64_t number;
    uint64_t args[6];

    struct saved_registers saved;
    int64_t result;
    char path[MAILBOX_PATH_BYTES];
    char output[MAILBOX_OUTPUT_BYTES];
    /* The rest of the page is the stub's stack. */
};

_Static_assert(offsetof(struct mailbox, self) == MAILBOX_SELF && offsetof(struct mailbox, state) == MAILBOX_STATE &&
                   offsetof(struct mailbox, number) == MAILBOX_NUMBER &&
                   offsetof(struct mailbox, args) == MAILBOX_ARGS && offsetof(struct mailbox, saved) == MAILBOX_SAVED,
               "the stub reads this layout");

#define NAME_TABLE_ENTRIES 2047
#define NAME_TABLE_PROBES 4

/* Only the sentry can write it. An entry is written once in a generation, its `generation` last. */
struct name_table {
    _Alignas(128) _Atomic uint64_t generation;
    _Alignas(128) struct name_entry {
        _Atomic uint64_t generation;
        uint8_t fact;
        char path[119];
    } entries[NAME_TABLE_ENTRIES];
};

static inline uint32_t name_table_home(const char *path)
{
    uint32_t hash = 0;

    for (; *path; path++)
        hash = hash * 33 + (uint8_t)*path;
    return hash * 0x9e3779b1 % (NAME_TABLE_ENTRIES - NAME_TABLE_PROBES);
}

/* As the vDSO's getcpu finds it: in the limit of a segment that Linux keeps for the purpose. */
static inline uint32_t current_processor(void)
{
    uint32_t limit = 0;

    __asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(0x7b) : "cc");
    return limit & 0xfff;
}

static inline void spin_pause(void)
{
    __builtin_ia32_pause();
}

/* Which argument is a path that is worth sending along, or -1. */
static inline int path_argument(long number)
{
    if (number == SYS_open || number == SYS_stat || number == SYS_lstat || number == SYS_access ||
        number == SYS_readlink)
        return 0;
    return number == SYS_openat || number == SYS_newfstatat || number == SYS_unlinkat || number == SYS_statx ? 1 : -1;
}

/* Which argument is a struct stat that can come back with the answer, or -1. */
static inline int output_argument(long number)
{
    return number == SYS_newfstatat ? 2 : number == SYS_stat || number == SYS_fstat || number == SYS_lstat ? 1 : -1;
}
#endif
