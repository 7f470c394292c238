#include "base/hash.h"

#include <xxhash.h>

#include "base/memory.h"

#define FIRST_BUCKET_COUNT 16

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

static struct hash_node *chain(const struct hash_table *table, size_t index)
{
    return table->buckets ? table->buckets[index] : table->only_bucket;
}

static struct hash_node **bucket_for(struct hash_table *table, uint64_t hash)
{
    return table->buckets ? &table->buckets[hash & table->mask] : &table->only_bucket;
}

static void grow(struct hash_table *table)
{
    size_t count = table->buckets ? (table->mask + 1) * 4 : FIRST_BUCKET_COUNT;
    struct hash_node **buckets = mem_alloc_array(count, sizeof *buckets);

    if (!buckets)
        return;
    for (size_t index = 0; index <= table->mask; index++) {
        for (struct hash_node *node = chain(table, index), *next; node; node = next) {
            next = node->next;
            node->next = buckets[node->hash & (count - 1)];
            buckets[node->hash & (count - 1)] = node;
        }
    }
    mem_free(table->buckets);
    *table = (struct hash_table){ .buckets = buckets, .mask = count - 1, .count = table->count };
}

void hash_insert(struct hash_table *table, struct hash_node *node, uint64_t hash)
{
    if (table->count > table->mask + 4)
        grow(table);
    struct hash_node **bucket = bucket_for(table, hash);
    *node = (struct hash_node){ .next = *bucket, .hash = hash };
    *bucket = node;
    table->count++;
}

void hash_remove(struct hash_table *table, struct hash_node *node)
{
    struct hash_node **link = bucket_for(table, node->hash);

    while (*link != node) {
        INVARIANT(*link);
        link = &(*link)->next;
    }
    *link = node->next;
    table->count--;
}

void hash_destroy(struct hash_table *table)
{
    mem_free(table->buckets);
    *table = (struct hash_table){ 0 };
}

void hash_free_all(struct hash_table *table, size_t offset)
{
    for (struct hash_node *node = hash_next(table, NULL, 0), *after; node; node = after) {
        after = hash_next(table, node, 0);
        mem_free((char *)node - offset);
    }
    hash_destroy(table);
}

void *hash_next_match(const struct hash_table *table, const struct hash_node *after, uint64_t hash, size_t offset)
{
    struct hash_node *node = after ? after->next : chain(table, hash & table->mask);

    while (node && node->hash != hash)
        node = node->next;
    return node ? (char *)node - offset : NULL;
}

void *hash_next(const struct hash_table *table, const struct hash_node *after, size_t offset)
{
    struct hash_node *node = after ? after->next : NULL;

    for (size_t index = after ? (after->hash & table->mask) + 1 : 0; !node && index <= table->mask; index++)
        node = chain(table, index);
    return node ? (char *)node - offset : NULL;
}
