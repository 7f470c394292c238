/*
 * How a syscall site is redirected. One whole instruction shortly before it becomes a jump to a trampoline, which
 * repeats the instructions from there on and enters the resident. So no jump of the guest's can land inside a patch,
 * and the syscall instruction stays where it was. An instruction too short for the jump gets a short one, to padding.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MOST_SITES 160
#define SITE_JUMP_BYTES 5
#define SITE_MOST_MOVED 32
/* So much code on either side is looked at. */
#define SITE_REACH 160

struct site {
    uint32_t offset;         /* of the syscall instruction, in the text */
    uint8_t moved;           /* the bytes from the replaced instruction up to there, or 0 if there is no way */
    uint8_t displacement_at; /* where in those lies an address that is relative to its instruction, or 0 */
    int16_t padding;         /* from `offset` to the padding that takes the long jump, or 0 */
    uint8_t code[SITE_MOST_MOVED];
    uint8_t padding_code[SITE_JUMP_BYTES];
};

/*
 * Fills in a site that has only its `offset`, from the `size` bytes of the text that begin at `start`. It keeps clear
 * of the `count` others. The guest chose the offset, so it may be no instruction at all.
 */
void site_plan(struct site *site, const uint8_t *code, uint32_t start, size_t size, const struct site *others,
               size_t count);
