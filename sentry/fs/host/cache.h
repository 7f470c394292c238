/*
 * What the sentry knows of the host's trees: names, attributes, listings and open descriptors. It exists to save round
 * trips to the file gofer. Overlays and volumes are both built on it. Nothing here parks: see attempt.h.
 *
 * A system tree is believed for the whole run. What is known of a live tree expires within 100 ms, unless the host
 * reports the edits in that directory.
 */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "base/loop.h"
#include "policy/policy.h"
#include "sentry/fs/host/attempt.h"
#include "sentry/fs/host/client.h"
#include "sentry/fs/host/disk.h"
#include "sentry/vfs/inode.h"

#define NO_SLOT (-1)

struct buffer;

/* One name on the host, or the knowledge that it is missing. A node holds a reference on its parent. */
struct host_node {
    struct host_tree *tree;
    struct host_node *parent; /* NULL for the root, and for a file that was made with no name */
    char *name;
    char *link_text;
    struct file_attributes attributes; /* with the guest's ids */
    struct inode *inode;               /* borrowed: the filesystem's inode for it, if it has one */
    int error;                         /* why the name is missing, or 0 */
    uint32_t references;
    uint32_t revision;   /* counts changes of `attributes` */
    bool is_attached;    /* its parent's entry of that name is still this node */
    bool is_outdated;    /* we changed it ourselves: good enough to walk through, but not for stat */
    bool is_remote;      /* a server or a FUSE program answers for it */
    bool is_asked;       /* an errand is to list it or to open it */
    bool leads_batch;    /* it is the first of some files that were opened ahead */
    bool is_copy;        /* what was last opened is a memfd, and not the host's file */
    int64_t checked_at;  /* when the host last confirmed it, or 0 */
    uint64_t echo_round; /* the round of events in which our own change to it comes back */

    int slot;
    int fd;                           /* read-only, or -1 */
    uint32_t opened_as;               /* cache->open_count at its last open, or 0 */
    uint32_t opens;                   /* while there are any, `fd` stays open */
    struct host_directory *directory; /* NULL until it is first looked into */

    struct hash_node in_cache;
    struct list sibling, unused, idle_descriptor;
    char first_name[];
};

struct host_directory {
    struct list children; /* in the host's order, once it has been listed */
    int64_t listed_at;    /* when `children` was last complete, or 0 */
    bool is_filtered;     /* the listing left something out */
    uint32_t child_count, lookups, opened_children;

    /* A listing that is under way. */
    int64_t began_at; /* or 0 if it has been spoilt */
    uint64_t cookie;
    bool has_left_out;
    bool is_slow; /* one has been late, so no look-up leads to another */

    /* For sweeps. */
    struct list subdirectories, in_parent; /* in the host's order */
    int64_t visited_at;                    /* when a guest first used its last listing, or 0 */
    uint32_t visited_subdirectories;
    bool is_ahead; /* it was listed ahead, and has not been visited since */
    bool is_read;  /* a guest has read its listing, and has not only looked names up */

    struct host_node *node;
    int watch; /* the host's, or 0 */
    int64_t watched_since;
    struct hash_node in_watches;
};

/* One host mount. Embed it in the filesystem. */
struct host_tree {
    struct host_cache *cache;
    const struct policy_mount *mount;
    uint32_t mount_index;
    struct host_node *root;
    struct superblock *superblock;
    /* Whether an edit to this entry on the host is hidden from the guest. May be NULL. */
    bool (*is_shadowed)(struct inode *directory, const char *name);
    struct host_device *devices; /* those beside the root's */
    size_t device_count;
    int64_t changed_at; /* when we last changed something in it, or heard of a change */
    uint32_t pace;      /* how fast it is being swept */
    int64_t paced_at, swept_at;
    uint64_t device_without_nowait; /* the last one to refuse RWF_NOWAIT */
};

struct host_slot {
    struct host_node *node;
    struct list by_use; /* not on the list while it is pinned */
    uint64_t bound_in;  /* the number of the message */
};

enum errand_kind {
    ERRAND_LIST,
    ERRAND_OPEN,
    ERRAND_KIND_COUNT
};

struct host_cache {
    struct kernel *kernel;
    struct gofer_client gofer;
    struct disk disk;

    struct hash_table nodes;
    struct list unused_nodes;
    size_t unused_count;

    struct host_slot slots[FILE_SLOT_COUNT];
    struct list slots_by_use;
    size_t slots_made, pinned_count;

    struct list idle_descriptors;
    size_t idle_count;
    uint32_t open_ahead; /* how many files the next open asks for */
    uint32_t open_count;

    struct list errands[ERRAND_KIND_COUNT]; /* the oldest first */
    struct list late_requests;
    struct loop_watch late_watch;

    struct hash_table watches;
    struct loop_watch doorbell;
    bool watches_ran_out;
    uint64_t event_round;
    uint32_t host_cookie, guest_cookie;
};

/* cache.c */

/* Takes over the socket. */
int host_cache_init(struct host_cache *cache, struct kernel *kernel, int gofer_socket);
void host_cache_destroy(struct host_cache *cache);
/* Asks nothing of the gofer: the root's attributes come with the first host_node_refresh(). */
int host_tree_init(struct host_tree *tree, struct host_cache *cache, uint32_t mount_index,
                   struct superblock *superblock);
void host_tree_destroy(struct host_tree *tree);

struct host_node *host_node_get(struct host_node *node);
/* NULL is allowed. */
void host_node_put(struct host_node *node);

static inline void host_node_put_variable(struct host_node **node)
{
    host_node_put(*node);
}
#define AUTO_HOST_NODE CLEANUP(host_node_put_variable)

/* What is cached under that name, however old, or NULL. Borrowed. */
struct host_node *host_node_find(const struct host_node *directory, const char *name);
/* Records what the host has under a name: a file, or with NULL `attributes` the error. Borrowed; NULL for -ENOMEM. */
struct host_node *host_node_record(struct host_node *directory, const char *name,
                                   const struct file_attributes *attributes, const char *link_text, int error,
                                   int64_t checked_at);
/* A node with no name, and one reference. */
struct host_node *host_node_new_unnamed(struct host_tree *tree);
void host_node_set_attributes(struct host_node *node, const struct file_attributes *attributes);
/* The same, for attributes that have the guest's ids already. */
void host_node_revise(struct host_node *node, const struct file_attributes *attributes);
/* The host no longer has it under its name. Frees it unless it is in use. */
void host_node_detach(struct host_node *node);
/* Gives a node that is in use the place to which the host has moved it. Takes over `name`. */
void host_node_move(struct host_node *node, struct host_node *directory, char *name);
/* The state of a directory, made on first use. NULL for -ENOMEM. */
struct host_directory *host_node_directory(struct host_node *node);
/* Frees the least used nodes beyond the cache's bound. It invalidates borrowed nodes. */
void host_cache_trim(struct host_cache *cache);

/* lookup.c. Nodes that these lend stay valid until the next of these calls. */

bool host_node_is_fresh(const struct host_node *node);
/* Whether a reply to a request of that time can still be recorded. */
bool host_tree_is_as_at(const struct host_tree *tree, int64_t time);
/* Whether what was learnt of a directory's entries at that time still counts. */
bool host_directory_is_fresh(const struct host_directory *directory, int64_t learnt_at);
/* Until when the node is fresh, on CLOCK_MONOTONIC. It asks nothing of the gofer, so that time may be past. */
int64_t host_node_expiry(const struct host_node *node);
/* The same for what a look-up of the name finds, unless that is a denial; or, with NULL, for the listing. */
int64_t host_entry_expiry(const struct host_node *directory, const char *name);
/* 0 or -ENOENT, among others. With a task, a name that the policy hides is reported as a denial. */
int host_lookup(struct task *task, struct host_node *directory, const char *name, struct host_node **result);
/* Makes directory->directory->children complete. Those with an `error` are missing. */
int host_list(struct host_node *directory);
/* Brings the attributes up to date, as far as the file can still be reached. */
int host_node_refresh(struct host_node *node);
/* The same from a descriptor of the file, or from a reply that holds attributes. */
int host_node_refresh_from(struct host_node *node, int fd);
void host_node_read_attributes(struct host_node *node, struct wire_reader *reply);
/* Reads an entry of a reply, as gofer/protocol/file.h has it, and records it. Borrowed; NULL for -ENOMEM. */
struct host_node *host_node_record_reply(struct host_node *directory, const char *name, struct wire_reader *reply,
                                         int64_t checked_at);

/* listing.c */

/* Call before asking for a listing: it goes on with one that is under way, if that is still good. */
void host_listing_prepare(struct host_directory *directory);
/* Records a listing of a reply. The directory's `cookie` is 0 once it is complete. */
int host_listing_take(struct host_node *directory, struct wire_reader *reply, int64_t asked_at);
/* Asks for what is left of it. */
int host_listing_fetch(struct host_node *directory);

/* errands.c: requests for what a guest is expected to need. Nobody learns if one fails. */

/* Of each kind. One is being answered while the other's reply is recorded. */
#define ERRANDS_OUT_MAX 2

/* Asks for up to FILE_BATCH_MAX nodes of one tree to be listed or opened, and does not wait. */
void host_errand_send(enum errand_kind kind, struct host_node **nodes, size_t count);
/* Records the replies that have come, and gives the number of errands that are still out. */
size_t host_errands_collect(struct host_cache *cache, enum errand_kind kind);
/* Waits until the node is not asked for. It must have a reference. */
void host_errands_await(struct host_node *node, enum errand_kind kind);
/* Whether a reply is likely to be still true when it is recorded. */
bool host_errands_pay(const struct host_tree *tree);
/* Lets go of a tree's nodes. */
void host_errands_cancel(struct host_tree *tree);
void host_errands_destroy(struct host_cache *cache);

/* list_ahead.c */

/* Whether guests have lately gone from one of its directories to the next. */
bool host_tree_is_swept(const struct host_tree *tree);
/* Whether a sweep has come to a directory that it has not been in yet. */
bool host_sweep_enters(const struct host_directory *directory);
/* Call when a guest needs a listing that is missing or `is_ahead`, to read it or to look a name up. True if that has
 * brought it. */
bool host_visit(struct host_node *directory, bool reads);

/* open_ahead.c */

/* Call before a file is opened for reading. It may give the node its descriptor. */
void host_open_ahead(struct host_node *node);

/* slots.c */

/* A request about the node itself, or about an entry of it, written as far as its target. NULL sets `error`. */
struct wire_writer *host_request(struct host_node *node, const char *entry, enum file_operation operation, int *error);
/* The same for a request that takes a bare slot. */
struct wire_writer *host_slot_request(struct host_node *node, enum file_operation operation, int *error);
/* The same for a request with two targets. An `entry` of NULL stands for the node itself. */
struct wire_writer *host_pair_request(struct host_node *from, const char *from_entry, struct host_node *to,
                                      const char *to_entry, enum file_operation operation, int *error);
/* Sends a request about `node`. If the host has moved it away, forgets what led there and gives -ENOENT. */
int host_call(struct host_node *node, struct gofer_reply *reply);
/* Does that for a result that has come otherwise. */
int host_note_result(struct host_node *node, int result);
/* Each gives a node a slot, so that it can be reached without its name: for a while, or until it is released. */
int host_node_bind(struct host_node *node);
/* For an errand: it does not wait to learn that the slots which it builds on were filled. */
int host_node_bind_ahead(struct host_node *node);
int host_node_pin(struct host_node *node);
void host_node_unpin(struct host_node *node);
/* Pins a slot for a node that a request is about to make. */
int host_node_reserve_slot(struct host_node *node);
void host_node_release_slot(struct host_node *node);

/* late.c */

/* As gofer_call(), for a request about `node`. If the gofer sets it aside, it defers the running attempt. */
int host_call_or_defer(struct host_node *node, struct gofer_reply *reply);
/* Lets go of a tree's nodes. */
void host_late_cancel(struct host_tree *tree);

/* read.c */

/* As guest_io_pread(), from a descriptor of the node. It may defer the running attempt. */
long host_read(struct host_node *node, struct guest_io *to, int fd, int64_t offset);

/* descriptors.c */

/* Makes node->fd valid until host_node_close(). */
int host_node_open(struct host_node *node);
void host_node_close(struct host_node *node);
/* A descriptor of its own, with O_RDONLY, O_WRONLY or O_RDWR, or a negative errno. */
int host_node_open_private(struct host_node *node, int access);
void host_node_drop_descriptor(struct host_node *node);
/* Keeps a descriptor that was opened ahead, if it is of the file that the node stands for. Takes over `fd`. */
void host_node_offer_descriptor(struct host_node *node, int fd, const struct file_attributes *attributes,
                                int64_t asked_at);

/* copies.c: files that may hold secrets */

/* A sealed memfd with the file as the guest is to see it, or a negative errno. */
int host_node_fetch_copy(struct host_node *node, struct file_attributes *attributes);
/* Call with the result of a task's open. Reports a file that was masked, or that turned out to be hidden. */
void host_node_report_open(struct task *task, struct host_node *node, int result);
/* -EACCES, and a denial, for a masked file. The gofer would refuse to change it on the host. */
int host_node_check_alterable(struct task *task, const struct host_node *node);

static inline bool is_same_host_version(const struct file_attributes *left, const struct file_attributes *right)
{
    return left->inode == right->inode && left->size == right->size && left->mtime == right->mtime &&
           left->ctime == right->ctime && left->screening == right->screening;
}

/* present.c: a node as the guest sees it */

/* Between the caller's ids on the host and the guest's first user. Other ids are the same on both sides. */
void host_ids_to_guest(const struct host_tree *tree, uint32_t *uid, uint32_t *gid);
void host_ids_to_host(const struct host_tree *tree, uint32_t *uid, uint32_t *gid);
void host_node_present(const struct host_node *node, struct attributes *attributes);
/* Appends the path from the top of the tree, with no leading slash. */
void host_node_format_path(const struct host_node *node, struct buffer *path);
void host_node_format_guest_path(const struct host_node *node, struct buffer *path);
long host_copy_link(const char *text, char *buffer, size_t size);
long host_node_get_xattr(struct host_node *node, const char *name, void *value, size_t size);
long host_node_list_xattrs(struct host_node *node, char *names, size_t size);
/* Of the disk that the guest's writes go to, with only as much free as the guest may use. */
int host_tree_usage(struct host_tree *tree, struct filesystem_usage *usage);

/* events.c */

/* Has the host report edits in this directory, if it will. */
void host_watch_directory(struct host_node *directory);
/* The same, once the run has lasted long enough for that to pay. */
void host_consider_watching(struct host_node *directory);
/* The same for wherever edits to this node are reported, as an inotify watch on it needs. */
void host_watch_node(struct host_node *node);
void host_unwatch_directory(struct host_directory *directory);
/* Call after changing a file on the host, so that the guest is not told of that twice. */
void host_expect_echo(struct host_node *node);
void host_events_stop(struct host_cache *cache);
