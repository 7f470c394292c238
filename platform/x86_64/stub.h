/* The layout of the stub: the only program that the host ever loads for a guest. Shared with its assembly. */
#pragma once

/* Offsets from the entry point. A routine uses no stack. It ends with a knock if r13 is set, and else with int3. */
#define STUB_CALL 0 /* one syscall, with its number in rbx */
#define STUB_CALL_RETURN 5
#define STUB_COMPARE_SWAP 16 /* the word at rdi, from ebx to esi; leaves what it held in eax */
#define STUB_EMPTY_STRING 31
#define STUB_BATCH 32     /* the steps from rbx to r12, up to the first that fails */
#define STUB_MOVE_FPU 160 /* as the cell says */
#define STUB_FINISH 208
#define STUB_FINISH_RETURN 224
#define STUB_ROUTINES_END 232

/*
 * The resident, which a trampoline enters with the site in r11. The sentry can take a thread out of it at any
 * instruction: the guest's registers are where they were up to STUB_SAVED, its flags up to STUB_FLAGS_SAVED, and from
 * there on in its cell.
 */
#define STUB_NO_CELL 232 /* a word that is not CELL_MAGIC, for GS to point at */
#define STUB_ENTRY 240
#define STUB_SAVED 448
#define STUB_FLAGS_SAVED 473
#define STUB_KNOCK_RETURN 512
#define STUB_ONCE_RETURN 760 /* of a host call that must not be made twice; its result is yet to reach the cell */
#define STUB_ONCE_END 781
#define STUB_FRESH_FPU 896
#define STUB_BYTES 16128

#define STUB_STEP_BASE 56
#define STUB_STEP_RESULT 64
#define STUB_STEP_BYTES 72
/* As a step's number: makes the edits from args[0] to args[1]. Each is an address, a size, and so many bytes. */
#define STUB_STEP_EDITS (-1)

#ifndef __ASSEMBLER__
#include <stdint.h>

struct stub_step {
    uint64_t number, args[6];
    uint64_t base; /* if not 0, the address of a word to add to the first argument */
    int64_t result;
};
_Static_assert(sizeof(struct stub_step) == STUB_STEP_BYTES, "the stub reads this layout");

extern const char stub_image[];
extern const uint64_t stub_image_size;
#endif
