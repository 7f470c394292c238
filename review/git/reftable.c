#include "review/git/reftable.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/memory.h"
#include "review/git/bytes.h"
#include "review/git/refs.h"
#include "support/files.h"
#include "support/json.h"
#include "support/library.h"

#define SHA256_ID 0x73323536
#define BLOCK_HEADER_BYTES 4
#define LARGEST_BLOCK 0xffffff
#define FOOTER_BYTES_AFTER_HEADER 44
#define LOG_KEY_BYTES (sizeof(GIT_STASH) + 8)

enum {
    REF_DELETED,
    REF_OBJECT,
    REF_PEELED,
    REF_SYMBOLIC
};
enum {
    LOG_DELETED,
    LOG_ENTRY
};

struct stack {
    struct git_dir *dir;
    json_t *refs;
    json_t *log; /* the stash's entries, by their update index in 16 hex digits */
    size_t hash_size;
    uint64_t last_update;
};

static struct slice take_string(struct git_reader *reader)
{
    return git_take(reader, git_take_varint(reader));
}

static void append_field(struct buffer *text, struct slice field, const char *after)
{
    buffer_append(text, field.start, skip_until(field.start, field.end, "\n") - field.start);
    buffer_append_text(text, after);
}

static void read_ref(struct stack *stack, struct git_reader *block, const struct buffer *key, unsigned type)
{
    AUTO_BUFFER struct buffer value = { 0 };

    git_take_varint(block);
    if (type == REF_OBJECT || type == REF_PEELED)
        git_append_hex(&value, git_take(block, stack->hash_size));
    if (type == REF_PEELED)
        git_take(block, stack->hash_size);
    if (type == REF_SYMBOLIC) {
        buffer_append_text(&value, GIT_SYMBOLIC);
        append_field(&value, take_string(block), "");
    }
    block->failed |= type > REF_SYMBOLIC || value.failed;
    if (stack->refs && !block->failed)
        git_put(stack->dir, stack->refs, buffer_text(key), buffer_text(&value));
}

static void read_log(struct stack *stack, struct git_reader *block, const struct buffer *key, unsigned type)
{
    AUTO_BUFFER struct buffer entry = { 0 }, update = { 0 };

    if (type == LOG_ENTRY) {
        git_take(block, stack->hash_size);
        git_append_hex(&entry, git_take(block, stack->hash_size));
        buffer_append_char(&entry, ' ');
        append_field(&entry, take_string(block), " <");
        append_field(&entry, take_string(block), "> ");
        buffer_format(&entry, "%" PRIu64, git_take_varint(block));
        buffer_format(&entry, " %+05d\t", (int16_t)git_take_number(block, 2));
        append_field(&entry, take_string(block), "");
    }
    block->failed |= type > LOG_ENTRY || entry.failed;
    if (block->failed || key->size != LOG_KEY_BYTES || strcmp(key->data, GIT_STASH) != 0)
        return;
    buffer_format(&update, "%016" PRIx64,
                  ~git_take_number(&(struct git_reader){ slice_of(key->data + sizeof(GIT_STASH), 8) }, 8));
    git_put(stack->dir, stack->log, buffer_text(&update), buffer_text(&entry));
}

/* `content` is a block without its header. */
static bool read_records(struct stack *stack, struct slice content, char kind)
{
    AUTO_BUFFER struct buffer key = { 0 };

    if (slice_size(content) < 2)
        return false;
    size_t restarts_size = 3 * git_take_number(&(struct git_reader){ { content.end - 2, content.end } }, 2) + 2;
    if (restarts_size > slice_size(content))
        return false;
    struct git_reader block = { { content.start, content.end - restarts_size } };
    while (slice_size(block.rest) && !block.failed) {
        uint64_t kept = git_take_varint(&block), size_and_type = git_take_varint(&block);
        struct slice suffix = git_take(&block, size_and_type >> 3);
        if (kept > key.size)
            return false;
        buffer_truncate(&key, kept);
        buffer_append(&key, suffix.start, slice_size(suffix));
        if (key.failed)
            return false;
        (kind == 'r' ? read_ref : read_log)(stack, &block, &key, size_and_type & 7);
    }
    return !block.failed;
}

static bool read_log_block(struct stack *stack, struct git_reader *table, uLongf size)
{
    void *zlib = dlopen("libz.so.1", RTLD_NOW);
    AUTO_FREE char *content = mem_alloc_raw(size + 1);
    uLong used = slice_size(table->rest);

    if (!zlib || !content ||
        FROM_LIBRARY(zlib, uncompress2)((Bytef *)content, &size, (const Bytef *)table->rest.start, &used) != Z_OK)
        return false;
    git_take(table, used);
    return read_records(stack, slice_of(content, size), 'g');
}

static bool read_table(struct stack *stack, struct slice file)
{
    struct git_reader table = { file };

    if (!slice_starts_with(git_take(&table, 4), "REFT"))
        return false;
    uint64_t version = git_take_number(&table, 1);
    git_take(&table, 3 + 8);
    uint64_t last_update = git_take_number(&table, 8);
    stack->last_update = MAX(stack->last_update, last_update);
    stack->hash_size = version == 2 && git_take_number(&table, 4) == SHA256_ID ? GIT_SHA256_BYTES : GIT_SHA1_BYTES;
    size_t footer_size = table.rest.start - file.start + FOOTER_BYTES_AFTER_HEADER;
    if (table.failed || version > 2 || slice_size(table.rest) < footer_size)
        return false;
    table.rest.end -= footer_size;

    /* The first block's length counts from the start of the file. */
    for (const char *start = file.start; slice_size(table.rest); start = table.rest.start) {
        char kind = (char)git_take_number(&table, 1);
        size_t size = git_take_number(&table, 3), header_size = table.rest.start - start;
        if (table.failed || size < header_size)
            return false;
        if (kind == 'g' && !stack->log)
            break;
        if (kind == 'g' && !read_log_block(stack, &table, size - header_size))
            return false;
        struct slice content = git_take(&table, kind == 'g' ? 0 : size - header_size);
        if (kind == 'r' && !read_records(stack, content, kind))
            return false;
        while (slice_size(table.rest) && !*table.rest.start)
            table.rest.start++;
    }
    return !table.failed;
}

static bool read_stack(struct stack *stack, enum git_side side)
{
    AUTO_BUFFER struct buffer list = { 0 }, file = { 0 };
    int result = git_read(stack->dir, side, GIT_TABLE_LIST, &list);
    bool is_whole = result == 0 || result == -ENOENT;
    char *text = list.data;

    for (const char *name; text && (name = next_line(&text));) {
        if (!*name || (!strchr(name, '/') && git_read(stack->dir, side, git_join("reftable", name).text, &file) == 0 &&
                       read_table(stack, buffer_slice(&file))))
            continue;
        /* It may have replaced anything in the tables before it. */
        json_object_clear(stack->refs);
        is_whole = false;
    }
    return is_whole;
}

bool reftable_is_whole(struct git_dir *dir, enum git_side side)
{
    AUTO_BUFFER struct buffer list = { 0 };

    git_read(dir, side, GIT_TABLE_LIST, &list);
    char *text = list.data;
    for (const char *name; text && (name = next_line(&text));)
        if (*name && !strchr(name, '/') && !git_has(dir, side, git_join("reftable", name).text))
            return false;
    return true;
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void sort_keys(struct git_dir *dir, json_t *map, struct strings *keys)
{
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at))
        strings_add(keys, json_object_iter_key(at));
    if (keys->count)
        qsort(keys->items, keys->count, sizeof(*keys->items), compare_texts);
    git_fail(dir, keys->failed ? -ENOMEM : 0);
}

bool reftable_read(struct git_dir *dir, enum git_side side, json_t *refs, struct strings *stash)
{
    AUTO_JSON json_t *log = stash ? json_object() : NULL;
    AUTO_STRINGS struct strings updates = { 0 };
    bool is_whole = read_stack(&(struct stack){ dir, refs, log }, side);

    git_fail(dir, stash && !log ? -ENOMEM : 0);
    sort_keys(dir, log, &updates);
    for (size_t index = 0; index < updates.count; index++) {
        const char *entry = git_get(log, updates.items[index]);
        if (entry[strspn(entry, "0")] > ' ') /* neither deleted, nor a mark that the log exists */
            strings_add(stash, entry);
    }
    return is_whole;
}

static void append_string(struct buffer *block, const char *text, size_t size)
{
    git_append_varint(block, size);
    buffer_append(block, text, size);
}

static void append_key(struct buffer *block, const char *key, size_t size, size_t size_to_come, unsigned type)
{
    git_append_varint(block, 0);
    git_append_varint(block, (size + size_to_come) << 3 | type);
    buffer_append(block, key, size);
}

static void append_ref(struct buffer *block, const char *name, const char *value)
{
    const char *target = after_prefix(value, GIT_SYMBOLIC);

    append_key(block, name, strlen(name), 0, target ? REF_SYMBOLIC : *value ? REF_OBJECT : REF_DELETED);
    git_append_varint(block, 0);
    if (target)
        append_string(block, target, strlen(target));
    else
        git_append_unhexed(block, value);
}

static void append_log(struct buffer *block, uint64_t update, const char *entry, const char *previous, size_t hash_size)
{
    append_key(block, GIT_STASH, sizeof(GIT_STASH), 8, entry ? LOG_ENTRY : LOG_DELETED);
    git_append_number(block, ~update, 8);
    if (!entry)
        return;
    struct git_stash_entry fields = git_parse_stash_entry(entry);
    for (size_t index = 0; !previous && index < hash_size; index++)
        buffer_append_char(block, '\0');
    git_append_unhexed(block, previous ?: "");
    git_append_unhexed(block, entry);
    append_string(block, fields.name.start, slice_size(fields.name));
    append_string(block, fields.email.start, slice_size(fields.email));
    git_append_varint(block, fields.time);
    git_append_number(block, (uint16_t)fields.zone, 2);
    git_append_varint(block, strlen(git_stash_message(entry)) + 1);
    buffer_format(block, "%s\n", git_stash_message(entry));
}

/* The block has one restart point, at its first record. */
static void append_block(struct buffer *table, size_t header_size, char kind, struct buffer *records)
{
    size_t first = (table->size == header_size ? header_size : 0) + BLOCK_HEADER_BYTES;

    git_append_number(records, first, 3);
    git_append_number(records, 1, 2);
    buffer_append_char(table, kind);
    git_append_number(table, first + records->size, 3);
    table->failed |= records->failed || first + records->size > LARGEST_BLOCK;
}

static void append_logs(struct buffer *table, size_t header_size, const struct stack *stack,
                        const struct strings *stash, void *zlib)
{
    AUTO_BUFFER struct buffer records = { 0 };
    AUTO_STRINGS struct strings updates = { 0 };

    for (size_t index = stash->count; index-- > 0;)
        append_log(&records, stack->last_update + 1 + index, stash->items[index],
                   index ? stash->items[index - 1] : NULL, stack->hash_size);
    sort_keys(stack->dir, stack->log, &updates);
    for (size_t index = updates.count; index-- > 0;)
        append_log(&records, strtoull(updates.items[index], NULL, 16), NULL, NULL, 0);
    if (!records.size)
        return;
    append_block(table, header_size, 'g', &records);

    size_t start = table->size;
    uLongf size = FROM_LIBRARY(zlib, compressBound)(records.size);
    Bytef *stream = buffer_extend(table, size);
    if (stream && FROM_LIBRARY(zlib, compress)(stream, &size, (const Bytef *)records.data, records.size) == Z_OK)
        buffer_truncate(table, start + size);
    else
        table->failed = true;
}

void reftable_write(struct git_dir *dir, json_t *refs, const struct strings *stash, struct buffer *table)
{
    AUTO_JSON json_t *log = json_object();
    AUTO_BUFFER struct buffer header = { 0 }, records = { 0 };
    AUTO_STRINGS struct strings names = { 0 };
    struct stack stack = { dir, NULL, log, GIT_SHA1_BYTES };
    void *zlib = dlopen("libz.so.1", RTLD_NOW);

    if (!zlib || !log || !read_stack(&stack, GIT_HOST)) {
        git_fail(dir, zlib ? -EBADMSG : -ELIBACC);
        return;
    }
    buffer_append_text(&header, stack.hash_size == GIT_SHA1_BYTES ? "REFT\1" : "REFT\2");
    git_append_number(&header, 0, 3); /* blocks are not aligned */
    git_append_number(&header, stack.last_update + 1, 8);
    git_append_number(&header, stack.last_update + 1 + (stash ? stash->count : 0), 8);
    git_append_number(&header, SHA256_ID, stack.hash_size == GIT_SHA1_BYTES ? 0 : 4);
    buffer_append(table, header.data, header.size);

    sort_keys(dir, refs, &names);
    for (size_t index = 0; index < names.count; index++)
        append_ref(&records, names.items[index], git_get(refs, names.items[index]));
    if (records.size) {
        append_block(table, header.size, 'r', &records);
        buffer_append(table, records.data, records.size);
    }
    size_t logs_start = table->size;
    if (stash)
        append_logs(table, header.size, &stack, stash, zlib);

    size_t footer_start = table->size;
    const uint64_t offsets[] = { 0, 0, 0, records.size && footer_start > logs_start ? logs_start : 0, 0 };
    buffer_append(table, header.data, header.size);
    for (size_t index = 0; index < ARRAY_SIZE(offsets); index++)
        git_append_number(table, offsets[index], 8);
    if (!table->failed)
        git_append_number(
            table, FROM_LIBRARY(zlib, crc32)(0, (const Bytef *)table->data + footer_start, table->size - footer_start),
            4);
    git_fail(dir, table->failed || header.failed ? -ENOMEM : 0);
}
