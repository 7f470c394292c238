/*
 * What a layer says of one path.
 *
 * A key is one letter for an area, which is a tree that holds changes, and then "/NAME" for each name on the way down.
 * Every folder above an entry has an entry too.
 */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/wire.h"

#define HELD_KEY_MAX (16384 + 2)
/* The name of a folder's note. No file can have it. */
#define HELD_NOTE_NAME "."
/* The largest file that is kept as a base, and so can be merged. */
#define HELD_BASE_MAX (16 * MIB)

enum held_area {
    HELD_AREA_WORKSPACE = 'w',
    HELD_AREA_GIT = 'g',  /* the git directory of a linked worktree or a submodule, which lies outside the workspace */
    HELD_AREA_HOME = 'h', /* it lies over nothing, and never lands */
    HELD_AREA_FIRST_VOLUME = 'A', /* and on, in the order of the sandbox's record */
};
#define HELD_MOST_VOLUMES 26

enum held_kind {
    HELD_NOTHING,   /* whatever older layers say, the host's entry shows */
    HELD_UNCHANGED, /* a host folder that only leads to changes */
    HELD_ADDED,     /* the guest saw nothing at this path */
    HELD_MODIFIED,  /* written, replaced (perhaps by another type) or merely touched: compare to find out */
    HELD_DELETED,
    HELD_NOTE, /* review's own; no guest sees it */
    HELD_KIND_COUNT,
};

/* Times are nanoseconds since 1970. Owners, modes and special files exist only here, never on the host. */
struct held_node {
    uint64_t id, size, special_device;
    int64_t atime, mtime, ctime;
    uint32_t mode, uid, gid;
    uint32_t flags; /* JOURNAL_NODE_* in a journal, and otherwise 0 */
};

/* Enough of a host file's status to tell that it has not changed. */
struct held_version {
    uint64_t inode, size;
    int64_t mtime, ctime;
    uint32_t mode;
    uint32_t masked_as; /* the enum secret_syntax by which the guest saw it masked, and `size` is of that form; or 0 */
};

/* Some content: the file `number` in the folder of `layer`. */
struct held_blob {
    uint64_t layer, number; /* `number` is 0 if the content is not kept */
    uint64_t size, hash;    /* `hash` is 0 if it is not known */
};

/* Its pointers lead into whatever it was read from. */
struct held_entry {
    const char *key;
    const char *path; /* the key without its area and first slash */
    enum held_kind kind;
    uint64_t stamp;     /* the layer that first wrote it, by which a later one tells that it is still the same */
    int32_t subfolders; /* how many more folders the guest has directly beneath this path than the host */

    /* Unless it is NOTHING or DELETED. Hard links share `node.id` and `stamp`. */
    struct held_node node;
    uint32_t links;
    struct held_blob content; /* of a regular file. If it is not kept, it is that of the host's file at `source` */
    uint64_t aside;           /* see review/copied.h */
    const char *link_text;
    const char *source; /* the key of the host file that it began as, if it has moved or has no content; or NULL */
    const void *xattrs; /* for held_next_xattr() */
    size_t xattrs_size;

    /* MODIFIED and DELETED: the host's file as the guest saw it. Of a link, only the hash of its text is kept. */
    struct held_version base;
    struct held_blob original;
};

struct held_xattr {
    const char *name;
    const void *value;
    size_t size;
};

/* Whether a guest finds something at its path. */
static inline bool held_is_present(const struct held_entry *entry)
{
    return entry->kind == HELD_UNCHANGED || entry->kind == HELD_ADDED || entry->kind == HELD_MODIFIED;
}

static inline bool held_is_folder(const struct held_entry *entry)
{
    return held_is_present(entry) && S_ISDIR(entry->node.mode);
}

static inline bool held_is_file(const struct held_entry *entry)
{
    return held_is_present(entry) && S_ISREG(entry->node.mode);
}

static inline bool held_has_base(const struct held_entry *entry)
{
    return entry->kind == HELD_MODIFIED || entry->kind == HELD_DELETED;
}

/* What it adds to the `subfolders` of the folder above. */
static inline int32_t held_added_folders(const struct held_entry *entry)
{
    return (held_is_folder(entry) && entry->kind != HELD_UNCHANGED) -
           (held_has_base(entry) && S_ISDIR(entry->base.mode));
}

/* Whether its content is the host's. */
static inline bool held_borrows(const struct held_entry *entry)
{
    return held_is_file(entry) && !entry->content.number && entry->source;
}

/* Whether it rests on something that the host had, and so is to be checked before a run. */
static inline bool held_is_anchored(const struct held_entry *entry)
{
    return entry->kind == HELD_UNCHANGED || held_has_base(entry) || held_borrows(entry);
}

/* An entry of the kind HELD_NOTHING. It borrows `key`. */
struct held_entry held_nothing(const char *key);
/* Another node id for it, which is always the same, and which no run gives out. */
uint64_t held_invent_id(const struct held_entry *entry);
/* Makes it ADDED, MODIFIED, DELETED or NOTHING, with the base that `from` has, if any. */
void held_take_base(struct held_entry *entry, const struct held_entry *from);

/* Neither includes the key. Reading checks every field, and fills in all but `key` and `path`. */
void held_entry_write(struct buffer *bytes, const struct held_entry *entry);
MUST_USE bool held_entry_read(struct wire_reader *reader, struct held_entry *entry);
bool held_node_is_valid(const struct held_node *node, const char *link_text);

void held_append_xattr(struct buffer *xattrs, const struct held_xattr *xattr);
/* `reader` starts on an entry's `xattrs`. False at their end. */
bool held_next_xattr(struct wire_reader *reader, struct held_xattr *xattr);

/* Whether no name in it is empty, too long, "." or "..". */
bool held_path_is_plain(const char *path);
bool held_key_is_valid(const char *key);
/* The same, or the key of a note. */
bool held_key_is_storable(const char *key);
/* As strcmp(), but '/' sorts before every other byte, so that what is in a folder comes straight after it. */
int held_compare_paths(const char *left, const char *right);
/* What follows "FOLDER/" in the key, or NULL. Every key is beneath "". */
const char *held_key_beneath(const char *key, const char *folder);

/* Whether the host's file is still the version that the guest saw. Folders are compared by type alone. */
bool held_version_matches(const struct held_version *version, const struct stat *host);
/* The same but for its inode, which a new link or an `apply --undo` changes. */
bool held_version_resembles(const struct held_version *version, const struct stat *host);
struct held_version held_version_of(const struct stat *host);
