/* One change as a patch in git's format. Errors are negative errnos; -EFBIG is a file too large for a patch. */
#pragma once

#include <stdio.h>

#include "review/changes.h"
#include "review/diff/git_binary.h"
#include "review/line_diff.h"

struct patch_style {
    bool is_coloured;
    bool is_for_reading; /* binary content is only named, modes are whole, and invisible characters are spelt out */
    bool is_sha256;
    const struct blob_name *filtered_old; /* see git_filters.h; or NULL */
};

/* For reading on this stream: coloured if it is a terminal, unless NO_COLOR is set. */
struct patch_style patch_style_for_reading(int stream);

/* Whether a patch can say anything of it. It cannot of folders, FIFOs and most of a mode's bits. */
bool patch_can_say(const struct change *change);

/* A result of patch_write(): a line that it adds has a character that only a patch for reading would show. */
#define PATCH_HAS_INVISIBLE 1

MUST_USE int patch_write(FILE *out, const struct change *change, struct patch_style style);

/* The parts of such a patch: all that comes before the first hunk, and one hunk. */
struct versions;
MUST_USE int patch_write_heading(FILE *out, const struct change *change, const struct versions *versions,
                                 struct patch_style style);
MUST_USE int patch_write_hunk(FILE *out, const struct lines *old, const struct lines *new, struct hunk hunk,
                              struct patch_style style);

/* Writes the path with its control characters spelt out. Returns how many characters that took, or 0 on failure. */
size_t patch_write_readable_path(FILE *out, const char *path);
