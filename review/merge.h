/* Merging two edits of one text. */
#pragma once

#include "base/buffer.h"
#include "secrets/text/slice.h"

static inline bool is_mergeable_text(struct slice text)
{
    return !slice_size(text) || !memchr(text.start, 0, slice_size(text));
}

/*
 * Appends the text with both sets of edits. Edits to different lines merge, even if those are next to each other. Where
 * they do not, it has git's markers. Returns how many such places there are, or -ENOMEM.
 */
int merge_texts(struct slice base, struct slice held, struct slice host, struct buffer *merged);
