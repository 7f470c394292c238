/* A growing list of owned strings. A zeroed list is empty. Failure sticks: add freely, then check `failed` once. */
#pragma once

#include "base/hash.h"

struct strings {
    char **items; /* NULL-terminated once anything is added */
    size_t count;
    struct hash_table by_name; /* where each variable is, once one has been set or looked up */
    bool failed;
};

void strings_add(struct strings *strings, const char *text);
/* Takes over `text`, from base/memory.h. NULL is a failure. */
void strings_adopt(struct strings *strings, char *text);
bool strings_contain(const struct strings *strings, const char *text);
/* The value of a variable in a list of NAME=VALUE, or NULL. Neither this nor setting one takes longer in a long list.
 */
const char *strings_get_variable(struct strings *strings, const char *name);
/* Adds NAME=VALUE, in place of any entry with that name. */
void strings_set_variable(struct strings *strings, const char *name, size_t name_length, const char *value);
/* The same for each NAME=VALUE of a NULL-terminated list. */
void strings_set_variables(struct strings *strings, const char *const *variables);
/* The items, NULL-terminated even if there are none. */
const char **strings_list(const struct strings *strings);
void strings_free(struct strings *strings);

#define AUTO_STRINGS CLEANUP(strings_free)

/* Whether `text` is in a NULL-terminated list. */
bool is_one_of(const char *text, const char *const *choices);
/* Where `word` stands among choices such as "log|kill", from 0; or -1. */
int choice_index(const char *choices, const char *word);
/* What follows `prefix` in `text`, or NULL. */
const char *after_prefix(const char *text, const char *prefix);
