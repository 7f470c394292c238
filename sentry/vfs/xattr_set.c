/*
 * Extended attributes kept in memory.
 */
#include <string.h>
#include <sys/xattr.h>

#include "base/memory.h"
#include "sentry/vfs/xattr.h"

/* For the names and values of one inode together. It keeps look-ups short, and a listing within XATTR_LIST_MAX. */
#define MAX_SET_BYTES (256 * KIB)
#define MAX_SET_ENTRIES 255

struct xattr {
    struct list link;
    size_t name_size; /* with its terminator */
    size_t value_size;
    char bytes[]; /* the name, then the value */
};

static struct xattr *find(const struct xattr_set *set, const char *name)
{
    list_for_each(entry, &set->entries, struct xattr, link) {
        if (strcmp(entry->bytes, name) == 0)
            return entry;
    }
    return NULL;
}

static void drop(struct xattr *entry)
{
    list_remove(&entry->link);
    mem_free(entry);
}

long xattr_set_get(const struct xattr_set *set, const char *name, void *value, size_t size)
{
    const struct xattr *entry = find(set, name);

    if (!entry)
        return -ENODATA;
    if (size > 0 && size < entry->value_size)
        return -ERANGE;
    if (size > 0)
        memcpy(value, entry->bytes + entry->name_size, entry->value_size);
    return entry->value_size;
}

long xattr_set_list(const struct xattr_set *set, char *names, size_t size)
{
    size_t length = 0;

    list_for_each(entry, &set->entries, struct xattr, link) {
        if (size > 0 && entry->name_size > size - length)
            return -ERANGE;
        if (size > 0)
            memcpy(names + length, entry->bytes, entry->name_size);
        length += entry->name_size;
    }
    return length;
}

static bool has_room(const struct xattr_set *set, const struct xattr *replaced, size_t bytes)
{
    size_t count = 1;

    list_for_each(entry, &set->entries, struct xattr, link) {
        if (entry != replaced) {
            bytes += entry->name_size + entry->value_size;
            count++;
        }
    }
    return bytes <= MAX_SET_BYTES && count <= MAX_SET_ENTRIES;
}

int xattr_set_store(struct xattr_set *set, const char *name, const void *value, size_t size, int flags)
{
    struct xattr *old = find(set, name);
    size_t name_size = strlen(name) + 1;

    if (old && (flags & XATTR_CREATE))
        return -EEXIST;
    if (!old && (flags & XATTR_REPLACE))
        return -ENODATA;
    if (!has_room(set, old, name_size + size))
        return -ENOSPC;

    struct xattr *entry = mem_alloc(sizeof(*entry) + name_size + size);
    if (!entry)
        return -ENOMEM;
    entry->name_size = name_size;
    entry->value_size = size;
    memcpy(entry->bytes, name, name_size);
    if (size > 0)
        memcpy(entry->bytes + name_size, value, size);
    list_append(&set->entries, &entry->link);
    if (old)
        drop(old);
    return 0;
}

int xattr_set_remove(struct xattr_set *set, const char *name)
{
    struct xattr *entry = find(set, name);

    if (!entry)
        return -ENODATA;
    drop(entry);
    return 0;
}

void xattr_set_clear(struct xattr_set *set)
{
    list_for_each_safe(entry, &set->entries, struct xattr, link)
        drop(entry);
}
