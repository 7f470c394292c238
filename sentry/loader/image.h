/* Builds a new address space: the program, its interpreter and the main stack. */
#pragma once

#include "sentry/loader/elf.h"
#include "sentry/mm/mm.h"

/* What is added to each file's own addresses. */
struct image_biases {
    uint64_t program, interpreter;
};

/*
 * Parks. Maps all three into the empty address space of `task`, and fills in the code, data and stack of `layout`.
 * `interpreter` is NULL for a static program. The stack will have to hold `stack_content` bytes at once.
 */
int image_map(struct task *task, const struct elf_image *program, const struct elf_image *interpreter,
              size_t stack_content, struct image_biases *biases, struct mm_layout *layout);
