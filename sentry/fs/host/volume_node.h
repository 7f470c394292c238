/* A volume's own structures, and what its files share. */
#pragma once

#include "sentry/fs/host/cache.h"
#include "sentry/vfs/file.h"

struct volume {
    struct superblock superblock;
    struct host_tree tree;
    struct hash_table nodes; /* by the host's inode number, so that hard links share an inode */
    struct list open_nodes;
    struct list placeholders;
};

struct volume_node {
    struct inode inode;
    struct host_node *host; /* the name by which it was last reached */
    uint32_t host_revision;
    struct hash_node in_volume;
    struct list files, in_open_nodes;
    int lock_fd;      /* while it is open and has been locked; or negative */
    int created_fd;   /* from its creation until the open that follows; or -1 */
    uint64_t charged; /* against the disk limit */
};

extern const struct inode_ops volume_inode_ops;

static inline struct volume_node *volume_node_of(struct inode *inode)
{
    return container_of(inode, struct volume_node, inode);
}

static inline struct volume *volume_of(const struct inode *inode)
{
    return container_of(inode->superblock, struct volume, superblock);
}

/* volume.c */

/* A new reference to the inode of a host file, or NULL. */
struct inode *volume_inode_for(struct volume *volume, struct host_node *host);
/* Shows the guest what `host` now says. */
void volume_follow_host(struct volume_node *node);
int volume_lookup(struct task *task, struct inode *inode, const char *name, struct inode **result);
int volume_refresh(struct task *task, struct inode *inode);

/* volume_names.c */

int volume_create(struct task *task, struct inode *inode, const char *name, const struct new_node *model,
                  struct inode **result);
int volume_link(struct task *task, struct inode *inode, const char *name, struct inode *existing);
int volume_remove(struct task *task, struct inode *inode, const char *name, struct inode *victim);
int volume_rename(struct task *task, const struct rename_request *request);

/* volume_file.c */

int volume_open(struct task *task, struct inode *inode, int flags, struct file **result);
/* `through` is the open file to use, or NULL. */
int volume_truncate(struct task *task, struct volume_node *node, struct file *through, int64_t size);
/* Any descriptor by which the guest has it open, or -1. */
int volume_open_fd(const struct volume_node *node);

/* volume_locks.c */

int volume_lock(struct file *file, const struct host_lock *lock);
bool volume_find_lock(struct file *file, struct host_lock *lock);

/* placeholders.c. `parent` is a directory's host node, or another placeholder. */

int placeholder_create(struct volume *volume, struct host_node *parent, const char *name, const struct new_node *model,
                       struct inode **result);
/* -ENOENT if there is none. */
int placeholder_lookup(struct volume *volume, const struct host_node *parent, const char *name, struct inode **result);
bool placeholder_exists(const struct volume *volume, const struct host_node *parent, const char *name);
int placeholder_list(const struct volume *volume, const struct host_node *parent, struct listing *listing);
void placeholders_destroy(struct volume *volume);
