/*
 * A store of held changes: one host folder, with a journal and the content of each changed file.
 * store/journal.h gives the format. The caller keeps two users of one store apart, with a lock of its own.
 *
 * A sandbox wrote the store, so nothing in it is trusted: loading checks every record, and a path never holds an
 * empty name, "." or "..". It may still name a hidden file, or lead through a link on the host.
 */
#pragma once

#include <sys/stat.h>

#include "store/journal.h"

enum held_kind {
    HELD_UNCHANGED, /* a directory that is listed only because of what it holds */
    HELD_ADDED,     /* the guest saw nothing at this path */
    HELD_MODIFIED,  /* written, replaced (perhaps by another type) or merely touched: compare to find out */
    HELD_DELETED,
};

/* What the guest left at one path. A rename is a deletion and an addition, of every file if it is a directory's. */
struct held_change {
    char *path; /* from the top of the mount, with no leading slash */
    enum held_kind kind;
    struct journal_version base; /* MODIFIED, DELETED: the host's file as the guest first saw it */
    struct journal_node node;    /* all but DELETED. Hard links share `node.id` */
    const char *link_text;       /* of a symbolic link */
    bool forget;                 /* set it to have held_save() drop this change */
    struct held_xattr *xattrs;   /* borrowed from the store */
};

struct held_xattr {
    struct held_xattr *next;
    char *name;
    size_t size;
    unsigned char value[];
};

struct held_store {
    /* In the order of held_compare_paths(): what is in a directory comes straight after it. */
    struct held_change *changes;
    size_t count;

    int directory, data; /* the rest is private */
    struct held_tree *tree;
};

/*
 * Reads the store in a folder, which may be empty or in use by a run. Costs nothing per unchanged file. Returns 0,
 * -EPROTONOSUPPORT for a newer format, -EBADMSG for a damaged one, or the host's error. A record that a crash cut short
 * is no damage. Call held_close() either way.
 */
int held_load(struct held_store *store, const char *directory);
void held_close(struct held_store *store);

/* The change at a path, or NULL. */
struct held_change *held_find(const struct held_store *store, const char *path);

/* A read-only descriptor for the content of a change that is a regular file, or a negative errno. */
int held_open_content(const struct held_store *store, const struct held_change *change);

/*
 * Replaces the journal, atomically and durably, by one without the changes marked `forget`, and removes the content
 * that nothing needs any more. A forgotten directory stays as HELD_UNCHANGED while it holds other changes.
 */
int held_save(struct held_store *store);

/* Gives a regular file other content, unless it has that already. A crash leaves the old content or the new. */
int held_replace_content(struct held_store *store, struct held_change *change, const void *content, size_t size);

/* As strcmp(), but '/' sorts before every other byte. */
int held_compare_paths(const char *left, const char *right);

/* Whether the host's file is still the version that the guest saw. Directories are compared by type alone. */
bool held_version_matches(const struct journal_version *version, const struct stat *host);

/* The name of a node's content in the store's data folder. */
struct held_data_name {
    char text[24];
};

struct held_data_name held_data_name(uint64_t id);

/* Words for an error of this header's functions. */
const char *held_strerror(int error);

enum held_run_mode {
    HELD_RUN_KEEP, /* the run adds to the store */
    HELD_RUN_DROP, /* --rm: the run sees the store and leaves it as it is. The folder need not exist, or may be NULL */
    HELD_RUN_DROP_BUT_LIST, /* the same, but held_load_run() can list what it changed */
};

/* What the file gofer needs of a store. A descriptor is -1 where there is nothing to open. */
struct held_run {
    enum held_run_mode mode;
    int journal, data;
    size_t earlier_changes; /* how many the store held at the start */
};

/* Checks and compacts a store, or makes an empty one, for a run. Errors as held_load(). */
int held_run_begin(struct held_run *run, const char *directory, enum held_run_mode mode);

/* As held_load(), for the changes so far. Under HELD_RUN_DROP_BUT_LIST, this run's have no content to open. */
int held_load_run(struct held_store *store, const struct held_run *run);

void held_run_end(struct held_run *run);
