/*
 * The format of held changes. The sentry appends to it as the guest works; store/store.h reads it for everyone else.
 *
 *     journal     a struct journal_header, then frames
 *     data/<id>   the content of the regular file that is node <id>, in decimal
 *
 * A frame is a struct journal_frame and the records of one operation, so a crash loses whole operations only. Reading
 * stops at the first frame that is short or fails its checksum. Fields are those of base/wire.h, little-endian.
 *
 * The records build a tree of nodes, which lies over the host's tree path by path. A directory shows the host's entries
 * beside its own, but for those that a BASE record supersedes. No record refers to the host's content, so what is held
 * stays whole whatever the host does.
 */
#pragma once

#include "base/wire.h"

#define JOURNAL_NAME "journal"
#define JOURNAL_DATA_NAME "data"
#define JOURNAL_MAGIC "agentsentry held"
#define JOURNAL_VERSION 1
#define JOURNAL_ROOT_ID 1
#define JOURNAL_PATH_MAX 16384
#define JOURNAL_FRAME_MAX (128 * 1024)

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
    JOURNAL_NODE = 1,     /* struct journal_node, string link text: makes a node, or updates it */
    JOURNAL_LINK,         /* u64 directory, name, u64 node: replaces any entry of that name */
    JOURNAL_UNLINK,       /* u64 directory, name */
    JOURNAL_BASE,         /* string path, struct journal_version: the host's entry there is superseded */
    JOURNAL_SET_XATTR,    /* u64 node, string name, bytes */
    JOURNAL_REMOVE_XATTR, /* u64 node, string name */
};

enum {
    JOURNAL_NODE_IMPLIED = 1, /* a host directory, unchanged itself, that leads to changes */
    JOURNAL_NODE_WRITING = 2, /* open for writing: its data file has the true size and mtime */
};

/* Times are nanoseconds since 1970. Owners, modes and special files exist only here, never on the host. */
struct journal_node {
    uint64_t id, size, special_device;
    int64_t atime, mtime, ctime;
    uint32_t mode, uid, gid;
    uint32_t flags; /* JOURNAL_NODE_* */
};

/* Enough of a host file's status to tell that it has changed. */
struct journal_version {
    uint64_t inode, size;
    int64_t mtime, ctime;
    uint32_t mode;
    uint32_t masked_as; /* the enum secret_syntax by which the guest saw it masked, and `size` is of that form; or 0 */
};

/* One decoded record. The fields that its type lacks are zero. Pointers lead into the frame. */
struct journal_record {
    enum journal_record_type type;
    uint64_t directory;
    struct journal_node node; /* only `id`, but for JOURNAL_NODE */
    struct journal_version base;
    const char *text; /* the link text, name or path */
    const void *value;
    size_t value_size;
};

struct journal_header journal_new_header(void);

/* Starts a frame at the writer's beginning. journal_frame_end() completes it, once its records are written. */
void journal_frame_begin(struct wire_writer *frame);
void journal_write_record(struct wire_writer *frame, const struct journal_record *record);
void journal_frame_end(struct wire_writer *frame);

/* Reads an open journal into memory, for mem_free. Returns its size, or a negative errno. */
long journal_read_all(int fd, void **bytes);

/*
 * Calls `apply` with each record of a whole journal, and stops at its first error. Returns the length of the frames
 * that are whole, with the header; -EPROTONOSUPPORT for a newer format; or -EBADMSG. An empty journal is valid.
 */
long journal_replay(const void *journal, size_t size, int (*apply)(void *context, const struct journal_record *record),
                    void *context);
