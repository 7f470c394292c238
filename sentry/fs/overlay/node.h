/*
 * The overlay's own structures, and what its files share.
 *
 * A node starts as a view of a host file, which only the name cache keeps alive. It is "raised" once it has an entry in
 * the tree of changes, and "recorded" once the journal knows it. Every directory above such a node is the same.
 */
#pragma once

#include "base/buffer.h"
#include "sentry/fs/host/cache.h"
#include "sentry/mm/memory_file.h"
#include "sentry/vfs/file.h"
#include "sentry/vfs/xattr.h"
#include "store/journal.h"

enum content_place {
    CONTENT_ON_HOST,
    CONTENT_IN_MEMORY,
    CONTENT_SPILLED, /* in an unnamed host file */
    CONTENT_IN_STORE,
};

struct content {
    enum content_place place;
    struct memory_file memory;
    int fd, read_only_fd; /* of a file in the store while it is open, and of a spilled one always; or -1 */
    uint32_t opens;
    bool stays_in_memory; /* it has been mapped, or could not be spilled */
    uint64_t charged;     /* against the disk limit */
};

struct overlay_node {
    struct inode inode;
    struct host_node *host; /* its entries, or whatever of it has not been copied; or NULL */
    uint32_t host_revision;
    uint32_t host_path_length;
    struct overlay_node *parent; /* a reference, until it is raised */
    struct overlay_entry *home;  /* where it was raised, until it is recorded */
    uint64_t id;

    bool is_raised, is_recorded;
    bool follows_host;    /* it has no attributes of its own, and the host's entry is not superseded */
    bool has_host_xattrs; /* they have not been copied */
    bool merges_by_name;  /* a directory: `host` is whatever the host has under its name */
    bool is_writing;      /* recorded with JOURNAL_NODE_WRITING */
    bool was_read;

    struct xattr_set xattrs;
    char *link_text;
    struct content *content; /* of a regular file */
    struct list entries;     /* of a directory */
    uint32_t entry_count;    /* whiteouts aside */
    int32_t added_subdirectories;
    struct hash_node by_id; /* only while a journal is loaded */
};

struct overlay_entry {
    struct hash_node in_overlay;
    struct list in_directory;
    struct overlay_node *directory;
    struct overlay_node *node; /* a reference, or NULL for a whiteout */
    bool hides_host;           /* it stays as a whiteout when its node goes */
    char name[];
};

struct overlay_journal {
    int fd; /* -1 if changes are not recorded */
    bool keeps_data;
    int64_t length, durable_length, reserved_length;
    struct wire_writer frame;
    struct buffer unwritten; /* frames for which the disk had no room */
    struct buffer path;
    struct hash_table first_reads;
};

struct overlay {
    struct superblock superblock;
    struct host_tree tree;
    struct hash_table entries;
    struct overlay_journal journal;
    uint64_t last_id;
};

static inline struct overlay_node *node_of(struct inode *inode)
{
    return container_of(inode, struct overlay_node, inode);
}

static inline struct overlay *overlay_of(const struct overlay_node *node)
{
    return container_of(node->inode.superblock, struct overlay, superblock);
}

static inline struct disk *disk_of(const struct overlay_node *node)
{
    return &overlay_of(node)->tree.cache->disk;
}

/* overlay.c */

/* A raised node with no entry yet, and no link. `id` is 0 for the next free one. */
struct overlay_node *overlay_node_new(struct overlay *overlay, const struct new_node *model, uint64_t id);
/* The view of a host file in `parent`. */
struct overlay_node *overlay_node_from_host(struct overlay_node *parent, struct host_node *host);
/* `host` may be NULL. */
void overlay_set_host(struct overlay_node *node, struct host_node *host);
/* Gives it an inode number that no host file has. */
void overlay_renumber(struct overlay_node *node);
int overlay_refresh(struct task *task, struct inode *inode);

/* entries.c */

struct overlay_entry *overlay_find_entry(const struct overlay_node *directory, const char *name);
/* The entry of that name, or a new empty one, which the caller must fill or vacate. NULL for -ENOMEM. */
struct overlay_entry *overlay_reserve_entry(struct overlay_node *directory, const char *name);
/* Puts a node into an empty entry. Link counts are the caller's. */
void overlay_fill_entry(struct overlay_entry *entry, struct overlay_node *node);
/* Empties an entry, and hands back its reference, if any. */
struct overlay_node *overlay_empty_entry(struct overlay_entry *entry);
/* Frees an empty entry unless it is needed as a whiteout. */
void overlay_vacate_entry(struct overlay_entry *entry);
void overlay_free_entries(struct overlay_node *directory);
int overlay_lookup(struct task *task, struct inode *inode, const char *name, struct inode **result);
bool overlay_still_valid(struct task *task, struct inode *inode, const char *name, struct inode *child);
int overlay_list(struct task *task, struct inode *inode, struct listing *listing);
/* 0 or -ENOTEMPTY, among others. */
int overlay_check_empty(struct overlay_node *directory);

/* copy_up.c */

/* Gives a node its entry. One that has lost its name meanwhile becomes an unlinked file. */
int overlay_raise(struct overlay_node *node);
/* Readies a directory for a change to its entries. */
int overlay_prepare_directory(struct task *task, struct overlay_node *directory);
/* Readies a node for a change to itself. Content past `kept_size` is about to be cut off, and need not be copied. */
int overlay_take_over(struct task *task, struct overlay_node *node, int64_t kept_size);
/* Readies a node to move. Held changes never refer to the host's content, so there this copies a whole tree. */
int overlay_prepare_move(struct task *task, struct overlay_node *node);

/* names.c */

int overlay_create(struct task *task, struct inode *inode, const char *name, const struct new_node *model,
                   struct inode **result);
int overlay_link(struct task *task, struct inode *inode, const char *name, struct inode *existing);
int overlay_remove(struct task *task, struct inode *inode, const char *name, struct inode *victim);
int overlay_rename(struct task *task, const struct rename_request *request);

/* content.c */

struct content *content_new(struct kernel *kernel, enum content_place place);
void content_destroy(struct overlay_node *node);
/* Every other use of the content lies between these two. */
int content_open(struct overlay_node *node);
void content_close(struct overlay_node *node);
/* Moves the first `kept_size` bytes to where they may be written, unless they are there already. */
int content_make_writable(struct task *task, struct overlay_node *node, int64_t kept_size);
/* Moves a file that is about to reach this size out of memory, if that is large and it can. */
void content_expect_size(struct overlay_node *node, int64_t size);
/* A borrowed descriptor of content that is not in memory. It may be writable unless `exactly_read_only`. */
int content_readable_fd(struct overlay_node *node, bool exactly_read_only);
int content_writable_fd(struct overlay_node *node);

/* file.c */

int overlay_open(struct task *task, struct inode *inode, int flags, struct file **result);
int overlay_truncate(struct task *task, struct overlay_node *node, int64_t size);
void overlay_count_blocks(struct overlay_node *node);

/* record.c. All of it does nothing where changes are not recorded. Records reach the disk at record_commit(). */

int record_start(struct overlay *overlay, int fd, int64_t length);
void record_stop(struct overlay *overlay);
/* Call before a change. Fails if the disk has no room to record it. */
int record_begin(struct task *task, struct overlay *overlay);
void record_commit(struct overlay *overlay);
/* Makes a raised node known, with its name if it has a home, and the directories above it. */
void record_presence(struct overlay_node *node);
/* Records the attributes of a node that is known. */
void record_attributes(const struct overlay_node *node);
/* `node` is NULL for a removal. */
void record_entry(const struct overlay_node *directory, const char *name, const struct overlay_node *node);
/* `value` is NULL for a removal. */
void record_xattr(const struct overlay_node *node, const char *name, const void *value, size_t size);
void record_all_xattrs(const struct overlay_node *node);
/* Remembers the version of a host file that the guest is about to read. */
int record_first_read(struct overlay_node *node);
/* Records that the host's entry for a node is superseded, and from which version. */
void record_base(const struct overlay_node *node);
/* Makes what has been recorded durable. Parks. */
int record_sync(struct overlay *overlay);

/* load.c */

/* Rebuilds the changes that the mount's store holds, and starts recording. */
int overlay_load(struct overlay *overlay, struct overlay_node *root);
