/* The patterns of gitignore(5), as a stack: a later rule overrides an earlier one. A zeroed stack is empty. */
#pragma once

#include "secrets/text/slice.h"

struct ignore_rules {
    struct ignore_rule *items;
    size_t count;
    size_t bytes; /* of their patterns */
    int64_t work; /* about how many bytes have been compared, at worst */
};

/* Adds a file's rules. They will be asked about paths whose first `base` bytes name its folder. 0 or -ENOMEM. */
MUST_USE int ignore_rules_add(struct ignore_rules *rules, struct slice text, size_t base);
/* Keeps the first `count`. */
void ignore_rules_cut(struct ignore_rules *rules, size_t count);
void ignore_rules_free(struct ignore_rules *rules);

/* Whether the rules from `first` on ignore the path itself, whatever they say of the folders above it. */
bool ignore_rules_match(struct ignore_rules *rules, size_t first, const char *path, bool is_folder);
