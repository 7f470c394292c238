/*
 * Filesystems whose content is generated, such as /proc. One is a tree of constant tables: a folder lists its fixed
 * children, and may have a family of numbered ones. A file's text is made when it is read from the start, and the
 * reader keeps that snapshot. No callback may park.
 */
#pragma once

#include "base/buffer.h"
#include "sentry/vfs/file.h"

#define SYNTHETIC_KEYS 3

struct synthetic_entry;
struct synthetic_listing;

struct synthetic_node {
    struct inode inode;
    struct kernel *kernel;
    const struct synthetic_entry *entry;
    int keys[SYNTHETIC_KEYS]; /* the numbers of the family members on the way here; 0 for the others */
};

/* Appends a file's content or a link's target. Returns 0 or a negative errno. */
typedef int synthetic_show(struct task *viewer, const struct synthetic_node *node, struct buffer *text);

/* The children of a folder that come and go, and differ only in a number. */
struct synthetic_family {
    const struct synthetic_entry *member; /* a member's name is this one's, followed by its number */
    int key;                              /* where the member and all beneath it keep that number */
    bool (*has)(const struct synthetic_node *folder, int number);
    /* Calls synthetic_list for each member. */
    void (*list)(const struct synthetic_node *folder, struct synthetic_listing *listing);
    /* Optional, for a short family whose numbers run from 0 and whose members have names. NULL past the last. */
    const char *(*name)(int number);
};

struct synthetic_entry {
    const char *name;
    uint32_t mode;
    unsigned flags;    /* the filesystem's own */
    uint64_t argument; /* for callbacks that serve several entries */

    /* A file or a link has one of these two. */
    const char *text;
    synthetic_show *show;
    /* Takes one write, as a string without its final newline. */
    int (*store)(struct task *writer, const struct synthetic_node *node, const char *text);
    /* Opens a file that is no text, as inode_ops.open. */
    int (*open)(struct task *task, struct inode *inode, int flags, struct file **result);
    /* Makes a link magic: see inode_ops.follow_link. */
    int (*follow)(struct task *viewer, const struct synthetic_node *node, struct path *result);

    const struct synthetic_entry *children; /* up to an entry without a name */
    const struct synthetic_entry *shared_children;
    const struct synthetic_family *family;
};

#define SYNTHETIC_FILE(label, ...)                           \
    {                                                        \
        .name = (label), .mode = S_IFREG | 0444, __VA_ARGS__ \
    }
#define SYNTHETIC_LINK(label, ...)                           \
    {                                                        \
        .name = (label), .mode = S_IFLNK | 0777, __VA_ARGS__ \
    }
#define SYNTHETIC_FOLDER(label, ...)                         \
    {                                                        \
        .name = (label), .mode = S_IFDIR | 0555, __VA_ARGS__ \
    }
#define SYNTHETIC_END \
    {                 \
        .name = NULL  \
    }

struct synthetic_type {
    const char *name;
    uint64_t magic;
    const struct synthetic_entry *root;
    /* Optional. Brings a node's owner, mode and link count up to date; they start as root's and the entry's. */
    void (*refresh)(struct synthetic_node *node);
    /* Optional. Replaces the check of mode bits, and is also asked, with no access, before a link is read. */
    int (*permit)(struct task *task, const struct synthetic_node *node, int access);
};

/* Makes a filesystem and hands back a reference to its root. 0 or -ENOMEM. */
int synthetic_new(struct kernel *kernel, const struct synthetic_type *type, struct inode **root);

void synthetic_list(struct synthetic_listing *listing, int number);

static inline struct synthetic_node *synthetic_node_of(struct inode *inode)
{
    return container_of(inode, struct synthetic_node, inode);
}

/* An inode_ops.open for a node. */
int synthetic_open(struct task *task, struct inode *inode, int flags, struct file **result);
/* Appends the node's constant text, or what its `show` gives. */
int synthetic_generate(struct task *viewer, const struct synthetic_node *node, struct buffer *text);
