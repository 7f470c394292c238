/* Absolute paths and globs, indexed so that asking about a path does not cost more with each rule. Zeroed is empty. */
#pragma once

#include "base/hash.h"

struct glob_set {
    struct hash_table rules;
};

/*
 * Adds a path, or a glob as path_text_matches() takes it, with a number of the caller's. `pattern` is borrowed for as
 * long as the set lives. Returns 0 or -ENOMEM.
 */
MUST_USE int glob_set_add(struct glob_set *set, const char *pattern, bool is_glob, size_t number);

/* The least number among the rules that match this normalised absolute path, or -1. */
long glob_set_find(const struct glob_set *set, const char *path);

void glob_set_destroy(struct glob_set *set);
