/* The first content of the main stack: argc, argv, envp, the auxiliary vector, and the strings that they point to. */
#pragma once

#include "sentry/loader/arguments.h"
#include "sentry/loader/image.h"

struct stack_content {
    const struct exec_arguments *arguments;
    const char *path; /* as it was given to exec */
    const struct elf_image *program;
    struct image_biases biases;
    bool is_secure;
};

/* At least what stack_write will use. */
size_t stack_content_size(const struct stack_content *content);
/* Writes it beneath the top of the stack of `task->mm`, and records there where each part went. */
int stack_write(struct task *task, const struct stack_content *content);
