/* Intrusive chained hash tables. A zeroed table is empty; insertion never fails, as growth is only an optimisation. */
#pragma once

#include "base/macros.h"

struct hash_node {
    struct hash_node *next;
    uint64_t hash;
};

struct hash_table {
    struct hash_node **buckets; /* NULL while `only_bucket` serves */
    struct hash_node *only_bucket;
    size_t mask, count;
};

/* xxHash. Give a random seed (kernel->hash_seed) for whatever a guest names. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

static inline uint64_t hash_integer(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15;
    return value ^ (value >> 32);
}

void hash_insert(struct hash_table *table, struct hash_node *node, uint64_t hash);
/* The node must be in the table. */
void hash_remove(struct hash_table *table, struct hash_node *node);
/* Frees the buckets, not the entries, and leaves the table empty. */
void hash_destroy(struct hash_table *table);
/* Frees the entries too. Each is one block of base/memory.h, with its node at `offset`. */
void hash_free_all(struct hash_table *table, size_t offset);

/* The entry that follows `after` (NULL: the first), among those with this hash or among all. */
void *hash_next_match(const struct hash_table *table, const struct hash_node *after, uint64_t hash, size_t offset);
void *hash_next(const struct hash_table *table, const struct hash_node *after, size_t offset);

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a declared name
/* Declares `item`, and visits the entries with this hash. The body compares keys. */
#define hash_for_each_match(item, table, key_hash, type, member)                            \
    for (type *item = hash_next_match(table, NULL, key_hash, offsetof(type, member)); item; \
         item = hash_next_match(table, &item->member, item->member.hash, offsetof(type, member)))

/* Visits every entry. The body may remove or free `item`, and may insert nothing. */
#define hash_for_each(item, table, type, member)                                     \
    for (type *item = hash_next(table, NULL, offsetof(type, member)), *item##_after; \
         item && (item##_after = hash_next(table, &item->member, offsetof(type, member)), true); item = item##_after)
// NOLINTEND(bugprone-macro-parentheses)
