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

/* These return 0 or -ENOMEM. */
MUST_USE int lines_split(struct lines *lines, const char *text, size_t size);
/* For records of one size in place of lines. */
MUST_USE int lines_split_evenly(struct lines *lines, const char *records, size_t size, uint32_t each);
/*
 * Marks lines of both as changed so that the rest are the same, in the same order. It marks the fewest, unless that
 * would take long: the time is linear in the size of the texts.
 */
MUST_USE int lines_compare(struct lines *old, struct lines *new);

void lines_free(struct lines *lines);
#define AUTO_LINES CLEANUP(lines_free)

/* A line number in each text, from 0. */
struct line_pair {
    size_t old, new;
};

/* Changed lines, and the unchanged ones between and round them. */
struct hunk {
    struct line_pair start, end;
};

#define HUNK_CONTEXT ((size_t)3)

static inline bool line_is_changed(const struct lines *lines, size_t index)
{
    return index < lines->count && lines->items[index].is_changed;
}

/*
 * Moves on to the first changes after `hunk`, which is zeroed at first. Changes that are at most `widest_gap` lines
 * apart make one hunk. It has no context round it. Returns false if there are none.
 */
bool hunk_find_next(const struct lines *old, const struct lines *new, size_t widest_gap, struct hunk *hunk);
/* Adds up to HUNK_CONTEXT unchanged lines at each end. */
struct hunk hunk_with_context(const struct lines *old, const struct lines *new, struct hunk hunk);
