/*
 * The stream between the two sides of a copy. Private to this folder.
 *
 * A record is a u32 size and then a u8 type and the fields in its comment, in the encoding of base/wire.h. The stream
 * is one entry. An entry is a link; or a file, its data and its end; or a folder, its entries and its end. The first
 * entry's name means nothing: the side that unpacks takes that from the user. A problem may come between any records.
 */
#pragma once

#include "base/wire.h"
#include "copy/copy.h"

#define COPY_CHUNK_BYTES (128 * KIB)

enum record_type {
    RECORD_FOLDER,       /* name, u32 mode, u64 seconds and u32 nanoseconds of its mtime */
    RECORD_FILE,         /* the same, then u64: the size that it will not pass */
    RECORD_LINK,         /* the same as a folder, then string: its target */
    RECORD_DATA,         /* u64 offset, which only rises; bytes. What no record covers is a hole */
    RECORD_FILE_END,     /* u64 size */
    RECORD_FILE_DROPPED, /* it could not be read to its end */
    RECORD_FOLDER_END,
    RECORD_PROBLEM, /* u32 enum copy_fault, u32 errno, string: a path */
    RECORD_NONE,    /* what stream_receive() gives once the stream has failed */
};

/* Call stream_end() either way. It returns whether nothing has failed. */
MUST_USE bool stream_begin(struct copy_side *side, const char *path);
bool stream_end(struct copy_side *side);

/* One record is in hand at a time, whichever way it goes. A failure is left in `stream_error`. */
struct wire_writer stream_record(struct copy_side *side, enum record_type type);
void stream_send(struct copy_side *side, struct wire_writer *record);
/* Tells the problems that come first. */
enum record_type stream_receive(struct copy_side *side, struct wire_reader *record);
/* For a record that makes no sense. Returns false. */
bool stream_refuse(struct copy_side *side);

/* Adds a name to the path in hand, and returns the size for stream_leave(). */
size_t stream_enter(struct copy_side *side, const char *name);
void stream_leave(struct copy_side *side, size_t size);
/* Tells or sends a problem with that path. `error` is an errno of either sign, or 0. Returns false. */
bool stream_complain(struct copy_side *side, enum copy_fault fault, long error);
