/* The hashes that git and Git LFS name content by. */
#pragma once

#include "review/git/refs.h"

/* Appends the digest of some bytes, by the function whose digests have this size. */
void git_append_digest(struct buffer *digest, size_t hash_size, struct slice content);
/* The name of an open file as a blob, or "" if it cannot be read. */
struct git_value git_blob_of_file(int fd, size_t hash_size);
/* Its SHA-256, or "". */
struct git_value git_sha256_of_file(int fd);
