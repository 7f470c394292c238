/*
 * The overlay's own structures, and what its files share.
 *
 * A node starts as a view of a host file, which only the name cache keeps alive. It is "raised" once it has an entry in
 * the tree of changes, and "recorded" once the open layer's journal knows it. Every directory above it is the same.
 */
#pragma once

#include "base/buffer.h"
#include "sentry/fs/host/cache.h"
#include "sentry/mm/memory_file.h"
#include "sentry/vfs/file.h"
#include "sentry/vfs/xattr.h"
#include "store/journal.h"
#include "store/view.h"

/* A larger file that is not to be kept goes to the disk all the same. */
#define IN_MEMORY_MAX_BYTES ((int64_t)(8 * MIB))

enum content_place {
    CONTENT_ON_HOST,
    CONTENT_IN_MEMORY,
    CONTENT_SPILLED, /* in an unnamed host file */
    CONTENT_IN_STORE,
};

struct content {
    enum content_place place;
    struct memory_file memory;
    int fd, read_only_fd;  /* of a file in the store while it is open, and of a spilled one always; or -1 */
    struct held_blob blob; /* in the store: it can be written only while its layer is the open one */
    uint64_t id;           /* see content_id(), or 0 */
    uint32_t opens;
    bool is_checked;          /* against its hash */
    bool is_mapped;           /* for writing, perhaps still */
    bool stays_in_memory;     /* it has been mapped, or could not be spilled */
    struct staging *staging;  /* a copy of it that a task is waiting for, or NULL */
    struct wait_queue staged; /* woken when that goes */
    uint64_t charged;         /* against the disk limit */
};

struct overlay_node {
    struct inode inode;
    struct host_node *host; /* its entries, or whatever of it has not been copied; or NULL */
    uint32_t host_revision;
    uint32_t host_path_length;
    struct overlay_node *parent; /* a reference, until it is raised */
    struct list names;           /* struct overlay_entry.of_node */
    uint64_t id;

    bool is_raised, is_invented;
    bool follows_host;      /* it has no attributes of its own, and the host's entry is not superseded */
    bool has_host_xattrs;   /* they have not been copied */
    bool merges_by_name;    /* a directory: `host` is whatever the host has under its name */
    bool has_shared_number; /* with the host's other names for it, until it changes */
    bool is_writing;        /* recorded with JOURNAL_NODE_WRITING */

    struct xattr_set xattrs;
    char *link_text;
    struct content *content; /* of a regular file */
    struct list entries;     /* of a directory */
    uint32_t entry_count;    /* whiteouts aside */
    int32_t added_subdirectories;

    /* Only in a held overlay. */
    uint64_t recorded_in;      /* the last layer whose journal knew it */
    int64_t sole_record;       /* where the frame begins that alone says where this directory is; or 0 */
    uint64_t sealed_id, stamp; /* of the sealed entry that it is, or began as */
    char *source;              /* as in struct held_entry */
    struct host_reads *reads;  /* borrowed */
    uint32_t reach;            /* a directory: no path beneath it that the journal knows is longer */
    bool has_sealed_entries;   /* a directory: the view may have entries that `entries` lacks */
    bool has_every_entry;      /* but they have all been fetched */
    bool is_linked;            /* it is in holder->linked */
    struct hash_node by_origin;
    struct list in_layer;
};

struct overlay_entry {
    struct hash_node in_overlay;
    struct list in_directory, of_node;
    struct overlay_node *directory;
    struct overlay_node *node; /* a reference, or NULL for a whiteout */
    bool hides_host;           /* it stays as a whiteout when its node goes */
    uint64_t recorded_in;
    char name[];
};

struct overlay_journal {
    int fd; /* -1 until the layer's first change */
    int64_t length, durable_length, reserved_length, compact_length;
    struct wire_writer frame;
    struct buffer unwritten; /* frames for which the disk had no room */
};

struct holder {
    struct host_cache *cache;
    struct policy_holding may; /* its `layer` is the open one */
    struct held_view view;
    struct overlay_journal journal;
    struct buffer key, seen; /* with room for the longest, so that a change that has been made can be recorded */
    uint64_t last_id, base_bytes;
    unsigned damage_reports;

    struct list overlays;
    struct list in_layer;     /* nodes that are recorded, have content in the open layer, or were opened for writing */
    struct hash_table linked; /* a reference on each sealed node that has several names */
    struct hash_table reads;  /* struct host_reads */
};

struct overlay {
    struct superblock superblock;
    struct host_tree tree;
    struct hash_table entries;
    uint64_t last_id;

    struct holder *holder; /* NULL unless it is held */
    struct list in_holder;
    struct overlay_node *root; /* borrowed */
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

static inline struct holder *holder_of(const struct overlay_node *node)
{
    return overlay_of(node)->holder;
}

static inline bool keeps_content(const struct overlay_node *node)
{
    return holder_of(node) && holder_of(node)->may.keep_content;
}

static inline bool is_recorded(const struct overlay_node *node)
{
    return holder_of(node) && node->recorded_in == holder_of(node)->may.layer;
}

/* A directory's only entry, or one of a file's. NULL for a root, and for a node that has none. */
static inline struct overlay_entry *first_name(const struct overlay_node *node)
{
    return list_first(&node->names, struct overlay_entry, of_node);
}

/* overlay.c */

/* A raised node with no entry yet, and no link. */
struct overlay_node *overlay_node_new(struct overlay *overlay, const struct new_node *model);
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
void overlay_free_entry(struct overlay_entry *entry);
void overlay_free_entries(struct overlay_node *directory);
/* Finds the host's directory that has the name of a raised one. */
int overlay_merge_with_host(struct overlay_entry *entry);
int overlay_lookup(struct task *task, struct inode *inode, const char *name, struct inode **result);
bool overlay_still_valid(struct task *task, struct inode *inode, const char *name, struct inode *child);
int64_t overlay_vouch(struct inode *inode, const char *name);
int overlay_list(struct task *task, struct inode *inode, struct listing *listing);
/* 0 or -ENOTEMPTY, among others. */
int overlay_check_empty(struct overlay_node *directory);

/* copy_up.c */

/* Gives a node its entry. One that has lost its name meanwhile becomes an unlinked file. */
int overlay_raise(struct overlay_node *node);
/* Readies a directory for a change to its entries. */
int overlay_prepare_directory(struct task *task, struct overlay_node *directory);
/* Readies a node for a change to itself. A file's content stays where it is. */
int overlay_take_over(struct task *task, struct overlay_node *node);
/* Readies a node to move. Layers go by path, so in a held overlay this takes over all that is beneath it. */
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
bool content_is_in_open_layer(const struct overlay_node *node);
/* Whether a guest can still change it without opening it again. */
bool content_is_live(struct overlay_node *node);
/* Points it at sealed content, or at the host's if `blob` has none. */
void content_point_at(struct overlay_node *node, const struct held_blob *blob);

/* Makes an unnamed host file. Gives its writable descriptor. */
int content_create_spill(struct overlay_node *node, int *read_only_fd);

/* staging.c: large copies, made on a helper thread before the change that needs them */

/* Gives 0 if the copy is ready or must be made at once. Otherwise it defers the running attempt. The content is open.
 */
int staging_prepare(struct overlay_node *node, int64_t size);
/* Call as the content moves. Gives the descriptor of a finished copy of that size, or -1, and spoils any other. */
int staging_take(struct overlay_node *node, int64_t size, int *read_only_fd);

/* mappings.c */

/* As file_ops.content_id. */
uint64_t content_id(struct overlay_node *node);
/* Whether a guest may have a shared mapping of it. */
bool content_may_be_mapped(struct overlay_node *node);
/* Call before the content moves. Gives a descriptor of the caller's, or a negative number if no mapping must follow. */
int content_open_if_mapped(struct overlay_node *node);
/* Call afterwards, with that result. `task` may be NULL. */
void content_move_mappings(struct task *task, struct overlay_node *node, int old_fd);
/* As file_ops.map_source, for content that has been made writable if `writable`. */
int content_map_source(struct overlay_node *node, bool writable);

/* file.c */

int overlay_open(struct task *task, struct inode *inode, int flags, struct file **result);
int overlay_truncate(struct task *task, struct overlay_node *node, int64_t size);
void overlay_count_blocks(struct overlay_node *node);

/* journal.c: the open layer's files */

/* O_RDONLY or O_RDWR, perhaps with O_CREAT. Returns a descriptor. */
int layer_open_file(struct holder *holder, uint64_t layer, uint64_t number, int flags);
/* A new file in the open layer, within the disk's reserve. */
int layer_create_file(struct holder *holder, uint64_t number);
void layer_remove_file(struct holder *holder, uint64_t number);
/* Call before a change. Fails if the disk has no room to record it. `task` may be NULL. */
int journal_prepare(struct task *task, struct holder *holder);
/* Writes the records so far as one frame. */
void journal_commit(struct holder *holder);
/* Writes what the disk had no room for. */
int journal_flush(struct holder *holder);
/* Leaves a journal that the launcher has sealed. */
void journal_close(struct holder *holder);
/* Makes what has been recorded durable. Parks. */
int journal_sync(struct holder *holder);

/* record.c. All of it does nothing where changes are not recorded. Records reach the disk at record_commit(). */

int record_begin(struct task *task, struct overlay *overlay);
void record_commit(struct overlay *overlay);
int record_sync(struct overlay *overlay);
/* Makes a raised node known, with one name if it has any, and the directories above that. */
void record_presence(struct overlay_node *node);
/* The same for one name of a node. */
void record_name(struct overlay_entry *entry);
/* Records what an entry holds now. Its directory must be known. */
void record_entry(struct overlay_entry *entry);
/* These three are for a node that is known. `value` is NULL for a removal. */
void record_attributes(const struct overlay_node *node);
void record_xattr(const struct overlay_node *node, const char *name, const void *value, size_t size);
void record_all_xattrs(const struct overlay_node *node);
/* -ENAMETOOLONG if a path that reaches so far beneath that name could not be held. */
int record_check_reach(struct overlay_node *directory, const char *name, uint32_t reach);

/* Each gives a key, in holder->key. `name` may be NULL for the directory's own. */
const char *key_of_name(const struct overlay_node *directory, const char *name);
const char *key_of_host(const struct overlay_node *node);

/* bases.c: which version of a host file a change started from */

struct held_version base_version_of(const struct host_node *host);
/* Call when a guest opens a host file for reading. */
int base_note_read(struct task *task, struct overlay_node *node, const struct held_version *version);
void base_forget_reads(struct holder *holder, const char *key);
void base_free_reads(struct holder *holder);
/* Records that the host's entry for a node is superseded. */
void base_record(struct task *task, const struct overlay_node *node);

enum base_fate {
    BASE_IS_COPIED, /* the guest's file goes on from the content that the host has now */
    BASE_IS_REPLACED,
    BASE_IS_REMOVED,
};

/* Call as a node's content stops being the host's. Keeps a copy, if a merge may need one. */
void base_keep(struct task *task, struct overlay_node *node, enum base_fate fate);

/* sealed.c: bringing sealed entries into the tree */

/* As overlay_find_entry(), but it also looks among the sealed entries. */
int sealed_find_entry(struct overlay_node *directory, const char *name, struct overlay_entry **entry);
int sealed_fetch_all(struct overlay_node *directory);
/* Gives a node all that a sealed entry of its type says. */
int sealed_adopt(struct overlay_node *node, const struct held_entry *sealed);
/* Finds the host file whose content a node borrows, unless that is open. */
int sealed_follow_source(struct overlay_node *node);
void sealed_forget_links(struct overlay_node *node);
/* Makes a directory in which nothing is held any more a plain view of the host's again, if the host has one. */
void sealed_lower_directory(struct overlay_entry *entry);
/* Frees an entry, so that the next look-up asks the view and the host. */
void sealed_drop_entry(struct overlay_entry *entry);

/* repository.c */

bool repository_sees_opens_of(const struct overlay_node *node);
/* Call once a file is open. It may bring a new view. */
void repository_note_open(struct task *task, struct overlay_node *node);

/* holder.c */

/* Tells the launcher that the content at a key is damaged or, for "", that some entry is. */
void holder_report_damage(struct holder *holder, const char *key);
