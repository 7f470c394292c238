/*
 * The inside of tmpfs. Private to this folder.
 */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "sentry/mm/memory_file.h"
#include "sentry/vfs/inode.h"
#include "sentry/vfs/xattr.h"

struct tmpfs {
    struct superblock superblock;
    uint64_t size_limit;
    uint64_t used_bytes;
    uint64_t node_count;
    struct list orphans; /* entries of folders that are being freed; see tmpfs_folder_clear */
    bool freeing_orphans;
};

struct tmpfs_node {
    struct inode inode;
    struct xattr_set xattrs;
    union {
        struct {
            struct hash_table by_name;
            struct list entries;
        } folder;
        struct {
            struct memory_file content;
            uint64_t charged_bytes; /* its share of used_bytes */
            unsigned opens;
            bool charge_is_stale;
            bool is_mapped; /* for writing, so that it can gain pages unseen */
        } file;
        char *target;
    };
};

static inline struct tmpfs_node *tmpfs_node_of(const struct inode *inode)
{
    return container_of(inode, struct tmpfs_node, inode);
}

static inline struct tmpfs *tmpfs_of(const struct inode *inode)
{
    return container_of(inode->superblock, struct tmpfs, superblock);
}

/* tmpfs.c. Gives NULL when out of memory. */
struct inode *tmpfs_node_new(struct tmpfs *tmpfs, const struct new_node *wanted);

/* folder.c: the inode operations of the same names. */
int tmpfs_lookup(struct task *task, struct inode *directory, const char *name, struct inode **result);
int tmpfs_list(struct task *task, struct inode *directory, struct listing *listing);
int tmpfs_create(struct task *task, struct inode *directory, const char *name, const struct new_node *node,
                 struct inode **result);
int tmpfs_link(struct task *task, struct inode *directory, const char *name, struct inode *inode);
int tmpfs_remove(struct task *task, struct inode *directory, const char *name, struct inode *victim);
int tmpfs_rename(struct task *task, const struct rename_request *request);
/* Frees all that a folder holds, however deep, without recursion. */
void tmpfs_folder_clear(struct inode *directory);

/* regular.c */
int tmpfs_open(struct task *task, struct inode *inode, int flags, struct file **result);
int tmpfs_truncate(struct inode *inode, int64_t size);
/* Brings the file's size, its blocks and the filesystem's total up to date. */
void tmpfs_recount(struct inode *inode);
