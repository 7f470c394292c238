/* The arguments and environment of an exec, copied into the sentry before the old image goes. */
#pragma once

#include "base/buffer.h"
#include "platform/platform.h"

struct task;

/* Strings one after another, each with its terminator, as they will lie on the new stack. */
struct string_list {
    struct buffer text;
    size_t count;
};

struct exec_arguments {
    struct string_list argv, envp;
    size_t limit; /* on the strings and the pointers to them */
};

void exec_arguments_init(struct exec_arguments *arguments, const struct task *task);
void exec_arguments_free(struct exec_arguments *arguments);

/* All three give 0, -E2BIG or -ENOMEM, and the first -EFAULT too. An empty argv gets one empty string, as in Linux. */
int exec_arguments_from_guest(struct exec_arguments *arguments, struct task *task, guest_addr argv, guest_addr envp);
int exec_arguments_from_vectors(struct exec_arguments *arguments, const char *const *argv, const char *const *envp);
/* Puts `words`, which end in NULL, in the place of argv[0]. */
int exec_arguments_replace_first(struct exec_arguments *arguments, const char *const *words);

/* Pointers into the list, ending in NULL, for mem_free. NULL when out of memory. */
const char **string_list_to_vector(const struct string_list *list);
