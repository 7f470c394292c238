/*
 * The layout of an atlas: what the sentry has published of the file tree, for guests of one identity to map read-only.
 * Everything in it is found by its offset, and 0 is none.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

#define ATLAS_TREE_BYTES (8 * MIB)
#define ATLAS_DATA_BYTES (6 * MIB)
#define ATLAS_BYTES (ATLAS_TREE_BYTES + ATLAS_DATA_BYTES)
#define ATLAS_WATCHED_NAMES 64

/* An entry with none of these says nothing. */
enum atlas_flags {
    ATLAS_MISSING = 1 << 0,
    ATLAS_PRESENT = 1 << 1,   /* with its type, and the text of a link */
    ATLAS_DESCRIBED = 1 << 2, /* `attributes` and `access` hold */
    ATLAS_SEARCHABLE = 1 << 3,
    ATLAS_COMPLETE = 1 << 4, /* a name that has no entry in it is missing */
    ATLAS_OPENABLE = 1 << 5, /* for reading */
    ATLAS_HAS_DATA = 1 << 6, /* a file's content, or a folder's listing as getdents64 gives it */
    ATLAS_MOUNT_ROOT = 1 << 7,
    ATLAS_MAPPABLE = 1 << 8,   /* a private mapping of `token` needs nothing of the sentry */
    ATLAS_EXECUTABLE = 1 << 9, /* nor does one of its code */
    ATLAS_VOLATILE = 1 << 10,  /* the attributes do not hold for an open descriptor */
};

/* Times are nanoseconds since 1970. */
struct atlas_attributes {
    uint64_t dev, ino, rdev, blocks;
    int64_t size, atime, mtime, ctime, btime;
    uint32_t mode, nlink, uid, gid;
};

struct atlas_facts {
    uint32_t identity; /* changes when the name comes to mean another file, or none */
    uint16_t flags;
    uint8_t access; /* those of R_OK, W_OK and X_OK that access() grants */
    uint8_t slot;   /* the host descriptor of its content, in a process that holds `token` there */
    uint32_t data, data_size;
    uint32_t listed_count;
    int32_t mount_id;
    int64_t until, data_until, complete_until; /* on the atlas's clock */
    uint64_t token;
    struct atlas_attributes attributes;
};

struct atlas_entry {
    _Atomic uint32_t sequence; /* odd while `facts` change */
    uint32_t parent;
    _Atomic uint32_t children; /* a struct atlas_table */
    uint32_t record;           /* the sentry's number for it */
    struct atlas_facts facts;
    uint32_t hash;
    uint8_t name_length;
    char name[];
};

/* Open addressing, and never full. */
struct atlas_table {
    uint32_t mask, count;
    _Atomic uint32_t entries[];
};

struct atlas_header {
    _Atomic int64_t now;
    _Atomic uint32_t root;
    uint32_t seed;
    /* The sentry must see each failed look-up of a path in which one of these names occurs. */
    uint64_t watched_initials[4];
    uint32_t watched_count, watched[ATLAS_WATCHED_NAMES];
};

/* A look-up gives up after so many places, and the sentry adds no name that lies further from its own. */
#define ATLAS_MOST_PROBES 32

static inline uint32_t atlas_hash(const struct atlas_header *atlas, const char *name, size_t length)
{
    uint32_t hash = atlas->seed;

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)name[i]) * 0x01000193;
    return hash ^ hash >> 15;
}

static inline void *atlas_at(const struct atlas_header *atlas, uint32_t offset)
{
    return (char *)atlas + offset;
}

static inline bool atlas_entry_is_named(const struct atlas_entry *entry, const char *name, size_t length)
{
    size_t same = 0;

    while (same < length && entry->name[same] == name[same])
        same++;
    return same == length && entry->name_length == length;
}

/* The offset of the folder's entry of that name, or 0. */
static inline uint32_t atlas_find(const struct atlas_header *atlas, const struct atlas_entry *folder, const char *name,
                                  size_t length, uint32_t hash)
{
    uint32_t children = folder->children;
    const struct atlas_table *table = atlas_at(atlas, children);

    for (uint32_t probe = 0; children && probe < ATLAS_MOST_PROBES; probe++) {
        uint32_t offset = table->entries[(hash + probe) & table->mask];
        const struct atlas_entry *entry = atlas_at(atlas, offset);
        if (!offset || (entry->hash == hash && atlas_entry_is_named(entry, name, length)))
            return offset;
    }
    return 0;
}
