/* What git wants of a patch to a binary file. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

struct blob_name {
    char text[65];
};

/* The name that a repository gives this content. NULL, for no file, gives all zeros. */
struct blob_name git_blob_name(const struct buffer *content, bool is_sha256);

/* Writes the content as one "literal" hunk. Returns 0, -ENOMEM, or -ELIBACC if zlib is missing. */
MUST_USE int git_write_literal(FILE *out, const struct buffer *content);
