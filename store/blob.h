/* Content: its hash, its file's name, and copying it. Errors are negative errnos. */
#pragma once

#include "store/entry.h"

/* A layer's id is the number of the run that made it, and a count of that run's own. */
static inline uint64_t held_layer_id(uint32_t run, uint32_t count)
{
    return (uint64_t)run << 32 | count;
}

static inline uint32_t held_layer_run(uint64_t layer)
{
    return (uint32_t)(layer >> 32);
}

struct held_name {
    char text[64];
};

/* "RUN.COUNT", and that with "/NUMBER". */
struct held_name held_layer_name(uint64_t layer);
struct held_name held_blob_name(uint64_t layer, uint64_t number);

/* The hash is never 0. It skips runs of zeros, so a hole costs nothing. It finds damage, and stops no forger. */
uint64_t blob_hash(const void *bytes, size_t size);
MUST_USE int blob_hash_file(int fd, uint64_t size, uint64_t *hash);

/* 0, or -EBADMSG unless the open file has the blob's size and, if `reads` and that is known, its hash. */
MUST_USE int blob_check(int fd, const struct held_blob *blob, bool reads);

/* Copies a whole file into an empty one. Holes stay holes. */
MUST_USE int blob_copy(int from, int to);
