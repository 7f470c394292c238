/* What a target under targets/ defines. docs/security.md says how to run them. */
#pragma once

#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/scratch.h"

/* One that is left open counts as leaked if its number is below this. */
#define DESCRIPTORS_CHECKED 48

/* Optional: makes what all inputs share, once. */
void fuzz_set_up(void) __attribute__((weak));

/* Tries one input, and aborts on a fault. It must leave no block of base/memory.h and no descriptor behind. */
void fuzz_one(const uint8_t *data, size_t size);

/* libFuzzer's names. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
