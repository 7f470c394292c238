/* The layout of the stub: the only program that the host ever loads for a guest. Shared with its assembly. */
#pragma once

/* Offsets from the entry point. Each routine ends in int3, and uses no stack. */
#define STUB_CALL 0 /* one syscall, with its number in rbx */
#define STUB_CALL_RETURN 5
#define STUB_COMPARE_SWAP 16 /* the word at rdi, from ebx to esi; leaves what it held in eax */
#define STUB_EMPTY_STRING 31
#define STUB_BATCH 32 /* the steps from rbx to r12, up to the first that fails */
#define STUB_ROUTINES_END 128

/* The fast path. Up to STUB_FAST_SAVED the guest's registers are intact but for rax and rcx, which hold the call's
 * number and site. From there to the trampolines they are all in the mailbox. So the sentry can take a thread out of
 * it at any instruction. */
#define STUB_NO_MAILBOX 120 /* a word that is not MAILBOX_MAGIC, for GS to point at */
#define STUB_FAST_ENTRY 128
#define STUB_FAST_SAVED 320
#define STUB_TRAMPOLINES 5120
#define STUB_TRAMPOLINE_BYTES 24
#define STUB_TRAMPOLINE_COUNT 64
#define STUB_BYTES (STUB_TRAMPOLINES + STUB_TRAMPOLINE_COUNT * STUB_TRAMPOLINE_BYTES)

#define STUB_STEP_BASE 56
#define STUB_STEP_RESULT 64
#define STUB_STEP_BYTES 72

#ifndef __ASSEMBLER__
#include "base/macros.h"

struct stub_step {
    uint64_t number, args[6];
    uint64_t base; /* if not 0, the address of a word to add to the first argument */
    int64_t result;
};

_Static_assert(sizeof(struct stub_step) == STUB_STEP_BYTES, "the stub reads this layout");

extern const char stub_image[];
extern const uint64_t stub_image_size;
#endif
