/*
 * What a filesystem implements: inodes and their superblock.
 *
 * Operations take inodes and single names, never paths or dentries, so one filesystem can stack on another by calling
 * its operations directly. The VFS has made every generic check before it calls one: permission, read-only mounts,
 * sticky folders, whether the name exists, the types of both ends of a rename. It also raises the inotify events.
 * Only those that are MAY_WAIT can wait. `task` is NULL when the kernel itself acts, as it does at start-up.
 */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>
#include <time.h>

#include "base/list.h"
#include "base/macros.h"

struct file;
struct inode;
struct inode_locks;
struct inode_watches;
struct kernel;
struct listing;
struct path;
struct superblock;
struct task;

/* What stat reports. Device numbers are in makedev() form. */
struct attributes {
    uint64_t dev;
    uint64_t ino;
    uint64_t rdev;
    uint32_t mode; /* type and permissions */
    uint32_t nlink;
    uint32_t uid;
    uint32_t gid;
    int64_t size;
    uint64_t blocks; /* of 512 bytes */
    struct timespec atime;
    struct timespec mtime;
    struct timespec ctime;
    struct timespec btime; /* zero if unknown */
};

enum change_mask {
    CHANGE_MODE = 1 << 0,
    CHANGE_UID = 1 << 1,
    CHANGE_GID = 1 << 2,
    CHANGE_SIZE = 1 << 3, /* also sets mtime to now */
    CHANGE_ATIME = 1 << 4,
    CHANGE_MTIME = 1 << 5,
    CHANGE_TIMES_TO_NOW = 1 << 6, /* with both times, which hold "now": write permission was enough to ask for it */
};

struct attribute_change {
    unsigned mask;
    uint32_t mode; /* permissions only */
    uint32_t uid;
    uint32_t gid;
    int64_t size;
    struct timespec atime;
    struct timespec mtime;
    struct file *file; /* the open file that the change came through, or NULL */
};

/* A node to create. The umask and a set-group-id folder have been applied. */
struct new_node {
    uint32_t mode; /* type and permissions */
    uint32_t uid;
    uint32_t gid;
    uint64_t rdev;
    const char *target; /* of a symbolic link */
    bool will_open;     /* open(O_CREAT) or O_TMPFILE: `open` follows at once, and must work whatever the mode */
    int open_flags;     /* the flags that it will be given */
};

struct rename_request {
    struct inode *old_directory;
    const char *old_name;
    struct inode *source;
    struct inode *new_directory;
    const char *new_name;
    struct inode *target; /* NULL if the new name is free */
    unsigned flags;       /* RENAME_NOREPLACE or RENAME_EXCHANGE */
};

#define VOUCH_ATTRIBUTES NULL
#define VOUCH_LISTING ""
#define VOUCH_ABSENCES "/" /* that the look-up of a name that is not listed fails, and reports nothing */

/*
 * Every member may be NULL. A missing change gives EPERM, a missing xattr operation EOPNOTSUPP.
 * An inode handed back through `result` is a new reference. One object must have one inode for as long as anything
 * refers to it, since locks, watches, FIFOs and bound sockets hang on the inode. Changes keep `attributes` up to date
 * (link counts and times too), on the folder and on the child.
 */
struct inode_ops {
    /* 0, or -ENOENT, which is cached too. */
    int (*lookup)(struct task *task, struct inode *directory, const char *name, struct inode **result);
    /*
     * Asked on each cache hit; `child` is NULL for a cached miss. False makes the VFS repeat `lookup`, and it keeps the
     * entry, with all that is cached or mounted beneath it, if the same inode comes back. See also inode_forget_names.
     */
    bool (*still_valid)(struct task *task, struct inode *directory, const char *name, struct inode *child);
    /*
     * Until when, on CLOCK_MONOTONIC, what a look-up of the name has just found stays true, but for changes that the
     * VFS makes or is told of; or the same for one of VOUCH_*. 0 if it cannot say. Without it nothing is in an atlas.
     */
    int64_t (*vouch)(struct inode *inode, const char *name);
    /* Calls listing_add for every entry but "." and "..". An open folder keeps that snapshot until it is rewound. */
    int (*list)(struct task *task, struct inode *directory, struct listing *listing);
    /* Makes a node of any type. `name` is NULL for O_TMPFILE: a regular file with no link yet. */
    int (*create)(struct task *task, struct inode *directory, const char *name, const struct new_node *node,
                  struct inode **result);
    int (*link)(struct task *task, struct inode *directory, const char *name, struct inode *inode);
    /* unlink and rmdir. The filesystem answers -ENOTEMPTY, here and in `rename`. */
    int (*remove)(struct task *task, struct inode *directory, const char *name, struct inode *victim);
    int (*rename)(struct task *task, const struct rename_request *request);

    /*
     * Opens a regular file: allocate, call file_init, hand back. O_TRUNC in `flags` is only a hint that the content is
     * about to go: the VFS follows with `change` if the size is not zero by then, or to set the times.
     */
    int (*open)(struct task *task, struct inode *inode, int flags, struct file **result);
    /* Opens a device, FIFO or socket, in place of the device table and the FIFO code. */
    MAY_WAIT int (*open_special)(struct task *task, struct inode *inode, int flags, struct file **result);
    /* Writes at most `size` bytes of the target, with no terminator, and returns how many. */
    long (*read_link)(struct task *task, struct inode *inode, char *buffer, size_t size);
    /* Makes a link magic, as /proc/PID/fd/N is: the walk jumps to `result`, a new reference, and reads no text. */
    int (*follow_link)(struct task *task, struct inode *inode, struct path *result);

    /* Brings `attributes` up to date. Called before stat and wherever the size matters; keep it cheap when fresh. */
    int (*refresh)(struct task *task, struct inode *inode);
    int (*change)(struct task *task, struct inode *inode, const struct attribute_change *change);
    /* Replaces the check of mode bits. `access` is a set of R_OK, W_OK and X_OK. Called on every step of a walk. */
    int (*permit)(struct task *task, struct inode *inode, int access);

    /* As the syscalls: a size of 0 asks for the length, and too small a buffer is -ERANGE. */
    long (*get_xattr)(struct task *task, struct inode *inode, const char *name, void *value, size_t size);
    long (*list_xattrs)(struct task *task, struct inode *inode, char *names, size_t size);
    int (*set_xattr)(struct task *task, struct inode *inode, const char *name, const void *value, size_t size,
                     int flags);
    int (*remove_xattr)(struct task *task, struct inode *inode, const char *name);

    /* fsync of an open folder. */
    MAY_WAIT int (*sync_directory)(struct task *task, struct inode *directory);
    /* The first inotify watch arrived, or the last one left. Report changes made from outside through notify.h. */
    void (*set_watched)(struct inode *inode, bool watched);
    /* Releases what the inode holds, once the last reference has gone. The VFS then frees the block that it begins. */
    void (*destroy)(struct inode *inode);
};

/* Embedded in each filesystem's own inode. */
struct inode {
    const struct inode_ops *ops;
    struct superblock *superblock;
    struct attributes attributes;
    void *special; /* a FIFO's pipe or the socket bound here; set and cleared by that object, which holds the inode */
    uint8_t maker; /* the testbed's: what kind of program wrote it */
    bool is_decoy;

    /* The rest is the VFS's. */
    uint32_t references;
    uint32_t name_generation;
    int32_t writers;  /* descriptions open for writing; negative while it runs as a program */
    bool linkable;    /* made by O_TMPFILE without O_EXCL, and not linked yet */
    bool removed;     /* a folder that has been deleted */
    bool is_invented; /* a folder that the kernel made at start-up only to lead to something else */
    bool is_frozen;   /* see frozen.h */
    struct inode_locks *locks;
    struct inode_watches *watches;
    bool has_promised;                  /* a pipe that guests may write to without asking */
    bool sends_signals;                 /* it has had O_ASYNC, so nothing that is done to it may wait in a log */
    bool is_written_in_bulk;            /* `writing` need not be closed for a reader that waits */
    struct list published;              /* struct atlas_record.of_inode */
    struct resident *writing, *reading; /* who may do so without asking */
};

struct filesystem_usage {
    uint64_t blocks; /* of 4096 bytes */
    uint64_t free_blocks;
    uint64_t files;
    uint64_t free_files;
};

/* Every member may be NULL. */
struct superblock_ops {
    int (*usage)(struct task *task, struct inode *inode, struct filesystem_usage *result);
    /* sync and syncfs. */
    MAY_WAIT int (*sync)(struct task *task, struct superblock *superblock);
    /* Called once its creator's reference and every inode have gone. The VFS then frees the block that it begins. */
    void (*destroy)(struct superblock *superblock);
};

/* Embedded in each filesystem's own state. */
struct superblock {
    const struct superblock_ops *ops;
    struct kernel *kernel;
    const struct policy_mount *origin; /* the entry of the policy's mounts that it is, or NULL */
    const char *type;                  /* as /proc/mounts shows it; not copied */
    uint64_t magic;                    /* as statfs shows it */
    uint64_t dev;                      /* a fresh anonymous device, which the filesystem may replace */
    bool is_on_disk;
    bool is_shared_with_host; /* which may write a file in step with a guest, so nothing is cached of an open one */

    bool is_system;     /* a tree of the host's that is believed for the whole run, and that no guest's write reaches */
    bool loses_changes; /* they end with the sandbox, although it is no scratch folder: see report_vanishing() */
    bool has_fleeting_names; /* they cost nothing to look up, and may go unnoticed: none is cached while unused */
    const void *links_with;  /* filesystems that share this, if it is not NULL, take hard links to each other's files */
    uint64_t last_ino;
    uint32_t references;
};

/* The caller holds one reference, which it can drop as soon as it has made the root inode. */
void superblock_init(struct superblock *superblock, const struct superblock_ops *ops, struct kernel *kernel,
                     const char *type, uint64_t magic);
void superblock_put(struct superblock *superblock);
/* syncfs. May wait. */
int superblock_sync(struct task *task, struct superblock *superblock);
/* A device number that nothing else in the sandbox has, for a filesystem that needs more than one. */
uint64_t vfs_new_device_number(struct kernel *kernel);

/*
 * Sets up an inode with one reference and one link (two for a folder), the superblock's device and next inode number,
 * and all times at now. Overwrite `attributes` afterwards if they come from elsewhere.
 */
void inode_init(struct inode *inode, const struct inode_ops *ops, struct superblock *superblock, uint32_t mode,
                uint32_t uid, uint32_t gid);
struct inode *inode_get(struct inode *inode);
/* NULL is allowed. */
void inode_put(struct inode *inode);

static inline void inode_put_at_exit(struct inode **inode)
{
    inode_put(*inode);
}
#define AUTO_INODE __attribute__((cleanup(inode_put_at_exit)))

static inline bool inode_is_directory(const struct inode *inode)
{
    return S_ISDIR(inode->attributes.mode);
}

static inline bool inode_is_regular(const struct inode *inode)
{
    return S_ISREG(inode->attributes.mode);
}

static inline bool inode_is_link(const struct inode *inode)
{
    return S_ISLNK(inode->attributes.mode);
}

/* The folder changed behind the VFS's back: each name cached in it is looked up again on its next use. */
void inode_forget_names(struct inode *directory);
/*
 * Each tells of a change to an inode, or to what a folder has by a name, so that guests stop answering for it by
 * themselves. The VFS calls them for its own changes, and a filesystem for those that it learns of from outside.
 */
void inode_note_change(struct inode *inode);
void inode_note_entry_change(struct inode *directory, const char *name);

static inline int64_t inode_vouch(struct inode *inode, const char *name)
{
    return inode->ops->vouch ? inode->ops->vouch(inode, name) : 0;
}

/* A `vouch` operation for an inode that changes only through the VFS. */
int64_t inode_vouch_for_good(struct inode *inode, const char *name);

int inode_refresh(struct task *task, struct inode *inode);
/* The time to stamp on a file now. */
struct timespec inode_now(void);
/* Sets mtime and ctime to now. */
void inode_touch(struct inode *inode);
/* The same for a promised write, which was made at that time or later. It changes nothing that guests were told. */
void inode_touch_at(struct inode *inode, struct timespec time);
/* A `change` operation for attributes that live only in `attributes`. It leaves the size to its caller. */
int inode_change_in_memory(struct task *task, struct inode *inode, const struct attribute_change *change);

/* ETXTBSY: a running program cannot be opened for writing, nor the other way round. Pair each success with an allow. */
int inode_deny_writes(struct inode *inode);
void inode_allow_writes(struct inode *inode);

/* Adds one entry to a listing. `mode` needs only its type bits, or 0 if unknown. Returns 0 or -ENOMEM. */
int listing_add(struct listing *listing, const char *name, uint64_t ino, uint32_t mode);
/* Lists `directory` and calls `visit` for each entry until one returns non-zero, which is then the result. */
int inode_for_each_entry(struct task *task, struct inode *directory, int (*visit)(void *context, const char *name),
                         void *context);
