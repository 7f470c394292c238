/* The counted allocator: it lets a process bound its heap and prove that it ends with no live object.
 * Never mix it with malloc and free. Every function gives NULL when memory or the limit runs out. */
#pragma once

#include "base/macros.h"

MUST_USE void *mem_alloc(size_t size); /* zeroed */
MUST_USE void *mem_alloc_raw(size_t size);
MUST_USE void *mem_alloc_array(size_t count, size_t size); /* zeroed, and checked for overflow */
MUST_USE void *mem_resize(void *block, size_t size);       /* on failure `block` is untouched */
MUST_USE void *mem_copy(const void *bytes, size_t size);
MUST_USE char *mem_strdup(const char *text);
MUST_USE char *mem_strndup(const char *text, size_t length);
MUST_USE char *mem_format(const char *format, ...) PRINTF_LIKE(1);
void mem_free(void *block);

#define NEW(type) ((type *)mem_alloc(sizeof(type)))
/* For a structure that ends in `char member[]`, which gets a copy of `text`. */
#define NEW_WITH_TEXT(type, member, text) ((type *)mem_alloc_with_text(sizeof(type), offsetof(type, member), text))
MUST_USE void *mem_alloc_with_text(size_t size, size_t offset, const char *text);

/* Makes room for one more item in an array of `count`, which may be NULL. If that fails it is false, and the array is
 * untouched. */
#define MAKE_ROOM(array, count)                                                           \
    ({                                                                                    \
        __typeof__(array) roomy = mem_with_room(array, ((count) + 1) * sizeof(*(array))); \
        (array) = roomy ? roomy : (array);                                                \
        roomy != NULL;                                                                    \
    })
MUST_USE void *mem_with_room(void *block, size_t size);

static inline void mem_free_variable(void *variable)
{
    mem_free(*(void **)variable);
}
#define AUTO_FREE CLEANUP(mem_free_variable)

size_t mem_bytes_in_use(void);
size_t mem_live_blocks(void);
/* 0 lifts the limit. */
void mem_set_limit(size_t bytes);

/* For a process whose large buffers come and go: they then cost no mapping, and no page faults, each time. */
void mem_keep_freed(void);
