/* A copy, in one block of the heap, of those parts of a memfd that are no holes. Free it with mem_free(). */
#pragma once

#include "base/macros.h"

struct extents;

/* With room for a file that occupies so much. NULL when out of memory. */
struct extents *extents_new(uint64_t allocated_bytes);

/* Fills it. It moves only if the file has outgrown the room, and fails only if it then cannot. */
MUST_USE bool extents_load(struct extents **extents, int memfd);
MUST_USE bool extents_store(const struct extents *extents, int memfd);

/* What it would occupy in a memfd. */
uint64_t extents_bytes(const struct extents *extents);
