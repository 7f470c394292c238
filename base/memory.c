#include "base/memory.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

/* The heap belongs to the process, so its account does too. */
static struct {
    size_t bytes, blocks, limit;
} heap;

static bool fits(size_t more)
{
    return !heap.limit || (heap.bytes <= heap.limit && more <= heap.limit - heap.bytes);
}

static void *counted(void *block)
{
    if (block) {
        heap.bytes += malloc_usable_size(block);
        heap.blocks++;
    }
    return block;
}

void *mem_alloc_raw(size_t size)
{
    return fits(size) ? counted(malloc(MAX(size, 1))) : NULL;
}

void *mem_alloc(size_t size)
{
    /* calloc leaves fresh pages untouched, but passes over the allocator's cache of small blocks. */
    if (size >= PAGE_BYTES)
        return fits(size) ? counted(calloc(1, size)) : NULL;
    void *block = mem_alloc_raw(size);
    return block ? memset(block, 0, size) : NULL;
}

void *mem_alloc_array(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? NULL : mem_alloc(total);
}

void *mem_resize(void *block, size_t size)
{
    if (!block)
        return mem_alloc_raw(size);
    size_t before = malloc_usable_size(block);
    if (size > before && !fits(size - before))
        return NULL;
    void *moved = realloc(block, MAX(size, 1));
    if (moved)
        heap.bytes += malloc_usable_size(moved) - before;
    return moved;
}

void *mem_with_room(void *block, size_t size)
{
    return malloc_usable_size(block) >= size ? block : mem_resize(block, 2 * size);
}

void *mem_copy(const void *bytes, size_t size)
{
    void *block = mem_alloc_raw(size);
    return block && size ? memcpy(block, bytes, size) : block;
}

void *mem_alloc_with_text(size_t size, size_t offset, const char *text)
{
    size_t text_size = strlen(text) + 1;
    char *block = mem_alloc(size + text_size);

    if (block)
        memcpy(block + offset, text, text_size);
    return block;
}

char *mem_strdup(const char *text)
{
    return mem_copy(text, strlen(text) + 1);
}

char *mem_strndup(const char *text, size_t length)
{
    length = strnlen(text, length);
    char *copy = mem_alloc_raw(length + 1);
    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

char *mem_format(const char *format, ...)
{
    struct buffer text = { 0 };
    va_list arguments;

    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    return buffer_take(&text);
}

void mem_free(void *block)
{
    if (!block)
        return;
    heap.bytes -= malloc_usable_size(block);
    heap.blocks--;
    free(block);
}

size_t mem_bytes_in_use(void)
{
    return heap.bytes;
}

size_t mem_live_blocks(void)
{
    return heap.blocks;
}

void mem_set_limit(size_t bytes)
{
    heap.limit = bytes;
}

void mem_keep_freed(void)
{
    mallopt(M_MMAP_THRESHOLD, 2 * MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
    mallopt(M_TOP_PAD, MIB);
}
