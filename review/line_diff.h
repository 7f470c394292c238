/* Which lines differ between two texts. */
#pragma once

#include "base/macros.h"

struct line {
    const char *start;
    uint32_t size; /* with its newline, if it has one */
    bool is_changed;
};

struct lines {
    struct line *items; /* they point into the text */
    size_t count;
};

/* Both return 0 or -ENOMEM. */
MUST_USE int lines_split(struct lines *lines, const char *text, size_t size);
/*
 * Marks lines of both as changed so that the rest are the same, in the same order. It marks the fewest, unless that
 * would take long: the time is linear in the size of the texts.
 */
MUST_USE int lines_compare(struct lines *old, struct lines *new);

void lines_free(struct lines *lines);
#define AUTO_LINES CLEANUP(lines_free)
