/* A cell: one thread's part of a desk, which it finds through GS. Shared with the stub's assembly. */
#pragma once

#define CELL_BYTES 2048
#define CELL_MAGIC 0x63656c6c

/*
 * A knock is known by where it comes from. Its number is getpid's, which is always notified. An unknown one would be
 * refused by a filter above ours, such as Docker's.
 */
#define KNOCK_CALL 39

/* What has become of the call that the thread entered the resident with. */
#define CELL_ENTERED 0    /* nothing */
#define CELL_COMMITTING 1 /* it has taken effect with `result`, unless the thread still owns the desk */
#define CELL_ANSWERED 2   /* it has, with `result` */
#define CELL_LEAVING 3    /* `registers` are those to go on with */

#define CELL_STATE 4
#define CELL_SELF 8
#define CELL_RESULT 16
#define CELL_REGISTERS 24
#define CELL_RIP (CELL_REGISTERS + 16 * 8)
#define CELL_FLAGS (CELL_RIP + 8)
#define CELL_FPU_SAVE (CELL_FLAGS + 8)
#define CELL_FPU_LOAD (CELL_FPU_SAVE + 16)

#ifndef __ASSEMBLER__
#include <stddef.h>
#include <stdint.h>

// clang-format off
#define GENERAL_REGISTERS(X) \
    X(rdi) X(rsi) X(rdx) X(r10) X(r8) X(r9) X(rax) X(rbx) X(rbp) X(r12) X(r13) X(r14) X(r15) X(rcx) X(r11) X(rsp) \
    X(rip) X(eflags)
// clang-format on

#define DECLARE_REGISTER(name) uint64_t name;

/* What a thread does with its floating-point state on its way out. Each `area` becomes 0 once that is done. */
struct fpu_moves {
    struct {
        uint64_t area, features;
    } save, load; /* in this order, and never the first alone */
};

/* A knock that needs no host call. A thread that tires of waiting takes its post back, and knocks after all. */
enum {
    POST_NONE,
    POST_MADE,
    POST_TAKEN,
    POST_ANSWERED,
    POST_TOO_NEAR, /* none was made, since the thread was on the sentry's processor */
};

struct cell {
    uint32_t magic; /* if it is not CELL_MAGIC, the thread makes its calls at their sites */
    uint32_t state;
    uint64_t self; /* its address in the guest */
    int64_t result;
    union {
        struct {
            GENERAL_REGISTERS(DECLARE_REGISTER)
        } registers; /* on entry, as they were at the syscall instruction */
        struct {
            uint64_t args[6];
            int64_t number;
        } call;
    };
    struct fpu_moves fpu;
    uint32_t number, tenancy, tid;
    _Atomic uint32_t listener; /* while the sentry watches `post`: its processor, plus one */
    _Atomic uint32_t post;
    uint64_t blocked;
    _Alignas(256) char stack[CELL_BYTES - 256];
};

_Static_assert(offsetof(struct cell, state) == CELL_STATE && offsetof(struct cell, self) == CELL_SELF &&
                   offsetof(struct cell, result) == CELL_RESULT && offsetof(struct cell, registers.rip) == CELL_RIP &&
                   offsetof(struct cell, fpu.load) == CELL_FPU_LOAD && sizeof(struct cell) == CELL_BYTES,
               "the stub reads this layout");
#endif
