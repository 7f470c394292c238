/* One change as a patch in git's format. Errors are negative errnos; -EFBIG is a file too large for a patch. */
#pragma once

#include <stdio.h>

#include "review/changes.h"

struct patch_style {
    bool is_coloured;
    bool is_for_reading; /* binary content is only named, and control characters are spelt out */
};

/* Whether a patch can say anything of it. It cannot of folders, FIFOs and most of a mode's bits. */
bool patch_can_say(const struct change *change);

MUST_USE int patch_write(FILE *out, const struct change *change, struct patch_style style);

struct patch_size {
    bool is_binary;
    size_t insertions, deletions;
};

MUST_USE int patch_measure(const struct change *change, struct patch_size *size);

/* Writes the path with its control characters spelt out. Returns how many characters that took, or 0 on failure. */
size_t patch_write_readable_path(FILE *out, const char *path);
