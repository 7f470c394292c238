/*
 * A table: a file of rows in the order of their keys, which is never changed once it is written.
 *
 *     header      a magic text, the version, the counts and where the lists begin, with a checksum
 *     rows        each a size, its position and a checksum; then a key, an entry, and perhaps the entry it replaced
 *     two lists   of u64 offsets: of every row, and of those that are held_is_anchored()
 *
 * A row is checked each time it is read. At the first fault the table is searched for every row that is whole, so
 * damage costs only the rows that it hit. Errors are negative errnos.
 */
#pragma once

#include "store/entry.h"

#define TABLE_VERSION 2

struct table {
    int fd;
    const uint8_t *bytes;
    size_t size;
    uint32_t count, anchored_count, anchored_checksum;
    uint64_t lists;
    uint64_t *salvaged; /* after a fault: the offset of each row, or 0 */
    bool has_lost_rows;
};

struct table_row {
    const char *key;
    struct wire_reader entries;
};

#define TABLE_CLOSED ((struct table){ .fd = -1 })

/* Takes over `fd`, which may be a negative errno. Call table_close() either way. */
MUST_USE int table_open(struct table *table, int fd);
void table_close(struct table *table);
#define AUTO_TABLE CLEANUP(table_close)

/* Reads every row, so that `has_lost_rows` is known. */
void table_verify(struct table *table);

/* Reads the first whole row at or after `*position`, and leaves that on it. False at the end. */
bool table_read(struct table *table, uint32_t *position, struct table_row *row);
/* The same among the anchored rows. */
bool table_read_anchored(struct table *table, uint32_t *position, struct table_row *row);
/* The position of the first row that is not before `key` or, if `passes_beneath`, is after all that lies beneath it. */
uint32_t table_seek(struct table *table, const char *key, bool passes_beneath);
bool table_find(struct table *table, const char *key, struct table_row *row);

/* `before` may be NULL. It is HELD_NOTHING in a row that has none. */
void table_decode(struct table *table, struct table_row row, struct held_entry *entry, struct held_entry *before);

/* Set `fd`, and zero the rest. Failure sticks until table_finish(), which frees the writer. */
struct table_writer {
    int fd, result;
    uint64_t written;
    struct buffer pending, offsets, anchored;
};

/* Keys must rise. `before` may be NULL. */
void table_write(struct table_writer *writer, const struct held_entry *entry, const struct held_entry *before);
/* Returns the number of rows. */
MUST_USE long table_finish(struct table_writer *writer);
