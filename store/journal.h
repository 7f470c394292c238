/*
 * The journal of an open layer. The sentry appends to it as the guest works, and sealing turns it into a table.
 *
 * It is a struct journal_header and then frames. A frame is a struct journal_frame and the records of one operation,
 * so a crash loses whole operations only. Fields are those of base/wire.h, little-endian.
 *
 * The records build a tree of nodes, which lies over the sealed layers and the host, path by path. The root's entries
 * are the areas. A node's content is the file of the layer that has its id for a number, unless it borrows.
 * A store of format 1 was one such journal, whose root was its area's, and which had only the first six records.
 */
#pragma once

#include "store/entry.h"

#define JOURNAL_NUMBER 1 /* among the layer's files */
#define JOURNAL_DRAFT_NUMBER 0
#define JOURNAL_MAGIC "agentsentry held"
#define JOURNAL_VERSION 2
#define JOURNAL_ROOT_ID 1
#define JOURNAL_FRAME_MAX (256 * 1024)

struct journal_header {
    char magic[16];
    uint32_t version;
    uint32_t reserved;
};

struct journal_frame {
    uint32_t size;     /* of the records */
    uint32_t checksum; /* XXH32 of the records, seeded with their size */
};

/* Each record is a u32 type and the fields given here. */
enum journal_record_type {
    JOURNAL_NODE = 1,     /* struct held_node, string link text: makes a node, or updates it */
    JOURNAL_LINK,         /* u64 directory, name, u64 node: replaces any entry of that name */
    JOURNAL_UNLINK,       /* u64 directory, name */
    JOURNAL_BASE,         /* string key, struct held_version: the host's entry there is superseded */
    JOURNAL_SET_XATTR,    /* u64 node, string name, bytes */
    JOURNAL_REMOVE_XATTR, /* u64 node, string name */
    JOURNAL_COPIED,       /* string key, struct held_version, u64 number of a copy or 0: the host's content was this */
    JOURNAL_SEEN,         /* string key, bytes of an entry: that sealed entry is superseded */
    JOURNAL_ORIGIN,       /* u64 node, struct journal_origin, string source */
    JOURNAL_SYNCED,       /* a guest has asked for durability */
};

enum {
    JOURNAL_NODE_IMPLIED = 1, /* a host directory, unchanged itself, that leads to changes */
    JOURNAL_NODE_WRITING = 2, /* open for writing: its content has the true size and mtime */
    JOURNAL_NODE_BORROWS = 4, /* its content is still its origin's */
    JOURNAL_NODE_LINKED = 8,  /* sealed entries that the journal does not name may be this node too */
};

/* The sealed entry that a node began as. All is zero for a host file, which has only a source. */
struct journal_origin {
    uint64_t id, stamp;
    struct held_blob content;
};

/* One decoded record. The fields that its type lacks are zero. Pointers lead into the frame. */
struct journal_record {
    enum journal_record_type type;
    uint64_t directory, number;
    struct held_node node; /* only `id`, but for JOURNAL_NODE */
    struct held_version base;
    struct journal_origin origin;
    const char *text; /* the link text, name, key or source */
    const void *value;
    size_t value_size;
};

struct journal_header journal_new_header(void);

/* Starts a frame at the writer's beginning. journal_frame_end() completes it, once its records are written. */
void journal_frame_begin(struct wire_writer *frame);
void journal_write_record(struct wire_writer *frame, const struct journal_record *record);
void journal_frame_end(struct wire_writer *frame);

/*
 * Calls `apply` with each record of an open journal. It passes over a frame that is damaged, and a record for which
 * `apply` gives -EBADMSG. Returns how many of those there were, or another error.
 */
long journal_replay(int fd, int (*apply)(void *context, const struct journal_record *record), void *context);

/* Writes a journal that says the same with no record to spare. Returns its size, or a negative errno. */
long journal_compact(int from, int to);
