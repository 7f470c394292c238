/* Reads SQLite's write-ahead log, as src/wal.c of SQLite lays it out. It trusts none of it. */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

#define SQLITE_PAGE_MAX 65536

struct wal_reader {
    int file;
    uint32_t page_size;
    bool is_big_endian;
    uint32_t salts[2], sums[2];
    off_t offset; /* of the next frame */
};

struct wal_frame {
    uint32_t page;      /* from 1 */
    uint32_t committed; /* the database's size in pages if this frame ends a transaction, and otherwise 0 */
    off_t offset;       /* of the content */
    uint32_t content[SQLITE_PAGE_MAX / sizeof(uint32_t)];
};

/* The page size of a database in WAL mode, or 0 if the file is none. */
uint32_t sqlite_page_size(int database);

/* `file` is borrowed, and is negative for no log. False if it has something in it, but no sound header for such pages.
 */
bool wal_start(struct wal_reader *reader, int file, uint32_t page_size);
/* False at the first frame that is not valid, which ends the log. */
bool wal_next(struct wal_reader *reader, struct wal_frame *frame);
