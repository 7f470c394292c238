/*
 * What of a guest's output may reach a terminal: text, and the sequences on a list (docs/terminals.md). Each is written
 * anew, whole, from what was parsed, so the terminal is never left inside one and need not parse as we do.
 */
#pragma once

#include "cli/terminal/vt_modes.h"
#include "cli/terminal/vt_parser.h"

/* Zero it, and set up `parser`. It holds no pointer, so it can lie in shared memory. */
struct vt_filter {
    struct vt_parser parser;
    struct vt_modes modes;
    bool may_ask;   /* the caller's to set: it can read the terminal's answers, so queries and reporting modes pass */
    bool has_asked; /* one has passed; the caller's to clear */
    uint64_t attribute_queries; /* how many of them were for the primary device attributes; likewise */
};

/* Appends what passes. Whatever is incomplete is kept for the next call. */
void vt_filter(struct vt_filter *filter, const char *bytes, size_t size, struct buffer *output);
