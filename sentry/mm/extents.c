#include "sentry/mm/extents.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"

/* One host call moves less than 2 GiB. */
#define LONGEST_EXTENT ((int64_t)GIB)

struct extent {
    int64_t offset, length;
};

struct extents {
    size_t size, capacity;
    uint64_t allocated_bytes;
    char records[]; /* each a struct extent, and then its bytes */
};

struct extents *extents_new(uint64_t allocated_bytes)
{
    size_t capacity = allocated_bytes + allocated_bytes / PAGE_BYTES * sizeof(struct extent);
    struct extents *extents = mem_alloc_raw(sizeof(*extents) + capacity);

    if (extents)
        *extents = (struct extents){ .capacity = capacity };
    return extents;
}

static bool append(struct extents **extents, int memfd, struct extent extent)
{
    size_t start = (*extents)->size, end = start + sizeof(extent) + extent.length;

    if (end > (*extents)->capacity) {
        struct extents *larger = mem_resize(*extents, sizeof(*larger) + end);
        if (!larger)
            return false;
        larger->capacity = end;
        *extents = larger;
    }
    char *record = (*extents)->records + start;
    memcpy(record, &extent, sizeof(extent));
    (*extents)->size = end;
    (*extents)->allocated_bytes += ALIGN_UP(extent.length, PAGE_BYTES);
    return pread(memfd, record + sizeof(extent), extent.length, extent.offset) == extent.length;
}

bool extents_load(struct extents **extents, int memfd)
{
    for (struct extent next = { 0 }; (next.offset = lseek(memfd, next.offset + next.length, SEEK_DATA)) >= 0;) {
        int64_t hole = lseek(memfd, next.offset, SEEK_HOLE);

        next.length = MIN(hole - next.offset, LONGEST_EXTENT);
        if (hole <= next.offset || !append(extents, memfd, next))
            return false;
    }
    return errno == ENXIO;
}

bool extents_store(const struct extents *extents, int memfd)
{
    struct extent extent;

    for (size_t done = 0; done < extents->size; done += sizeof(extent) + extent.length) {
        memcpy(&extent, extents->records + done, sizeof(extent));
        if (pwrite(memfd, extents->records + done + sizeof(extent), extent.length, extent.offset) != extent.length)
            return false;
    }
    return true;
}

uint64_t extents_bytes(const struct extents *extents)
{
    return extents->allocated_bytes;
}
