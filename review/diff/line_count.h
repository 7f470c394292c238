/* How many lines a change adds and removes, found in a fixed amount of memory. */
#pragma once

#include "review/changes.h"

struct line_count {
    bool is_binary;
    size_t insertions, deletions;
};

/* The counts are those of the patch, but may be higher for a very long file. Returns 0 or a negative errno. */
MUST_USE int line_count_measure(const struct change *change, struct line_count *count);
