/* The memory that the stub's fast path shares with the sentry. A thread finds its mailbox through GS.
 * The guest can write all of a mailbox, so the sentry copies what it needs once and trusts none of it. */
#pragma once

#define MAILBOX_MAGIC 0x6d61696c
#define MAILBOX_BYTES 36864
#define MAILBOX_STACK_TOP 4096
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

#include "platform/loan.h"

enum mailbox_state {
    MAILBOX_IDLE,
    MAILBOX_POSTED,
    MAILBOX_CLAIMED,
    MAILBOX_ANSWERED,
    MAILBOX_ASLEEP = 4,    /* added to POSTED or CLAIMED by a guest that waits on the word as a futex */
    MAILBOX_LOGGING = 256, /* plus the length of the loan's log once the stub has added this call to it */
};

#define TICKET_ENTRIES 0xffU
#define TICKET_IS_VALID 0x100U

#define MAILBOX_PATH_BYTES 256
#define MAILBOX_DATA_BYTES (MAILBOX_BYTES - MAILBOX_STACK_TOP)
#define MAILBOX_CALLS 512

/* The registers at the syscall site, beside its number and arguments. */
struct saved_registers {
    uint64_t site; /* the address of the syscall instruction */
    uint64_t rsp, rbx, rbp, r12, r13, r14, r15;
};

/* A range of the guest's memory that travels with a call, so that the sentry need not ask the host to copy it. */
struct parcel {
    uint64_t address, size;
};

struct mailbox {
    /* The sentry writes these, seldom. */
    uint32_t magic;
    _Atomic uint32_t listener; /* the processor on which the sentry is listening, plus one; or 0 */
    uint64_t self;             /* its own address in the guest */
    _Atomic bool has_company;  /* other threads post too, and may need its processor */
    _Atomic uint64_t names;    /* the address of the name table, if this thread may use it */

    _Alignas(64) _Atomic uint32_t state;
    _Atomic bool may_sleep;  /* the answer will take long */
    _Atomic bool is_waiting; /* from the post until the thread has seen the answer */
    uint16_t processor;      /* on which the thread last came by, plus one */
    int64_t number;
    uint64_t args[6];

    struct saved_registers saved;
    struct parcel path;   /* in `path_text`, with its NUL */
    struct parcel input;  /* at the start of `data` */
    struct parcel output; /* room in `data`, after the input. The answer cuts its size to what was written. */
    int64_t result;
    _Alignas(64) char path_text[MAILBOX_PATH_BYTES];
    uint64_t must_trap[MAILBOX_CALLS / 64]; /* a bit for each call that is never posted */

    _Alignas(64) _Atomic uint32_t ticket; /* TICKET_IS_VALID until the loan is recalled, and the length of its log */
    uint64_t lent_at;                     /* in cycles */
    struct loan loan;
    struct loan_entry log[LOAN_LOG_ENTRIES];

    char stack[400]; /* and up to the end of the first page */
    _Alignas(MAILBOX_STACK_TOP) char data[MAILBOX_DATA_BYTES];
};

_Static_assert(offsetof(struct mailbox, self) == MAILBOX_SELF && offsetof(struct mailbox, state) == MAILBOX_STATE &&
                   offsetof(struct mailbox, number) == MAILBOX_NUMBER &&
                   offsetof(struct mailbox, args) == MAILBOX_ARGS && offsetof(struct mailbox, saved) == MAILBOX_SAVED &&
                   offsetof(struct mailbox, data) == MAILBOX_STACK_TOP,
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

static inline uint64_t cycles_now(void)
{
    return __builtin_ia32_rdtsc();
}

static inline void spin_pause(void)
{
    __builtin_ia32_pause();
}
#endif
