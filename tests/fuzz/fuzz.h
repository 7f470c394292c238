/* What a target under targets/ defines. docs/security.md says how to run them. */
#pragma once

#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/scratch.h"

/* Tries one input, and aborts on a fault. It must leave no block of base/memory.h and no descriptor behind. */
void fuzz_one(const uint8_t *data, size_t size);

/* libFuzzer's names. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
