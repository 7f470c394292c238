/*
 * Open file descriptions. A kind of file is a constant table of operations and a structure that embeds `struct file`.
 */
#pragma once

#include <fcntl.h>
#include <poll.h>

#include "base/list.h"
#include "sentry/task/guest.h"
#include "sentry/task/wait.h"
#include "sentry/vfs/inode.h"
#include "sentry/vfs/path.h"

struct buffer;
struct file_async;

/* As an offset: use and advance the file's own position. */
#define FILE_POSITION ((int64_t)-1)

/* O_LARGEFILE, which glibc defines as 0 although F_GETFL shows it. */
#define OPEN_LARGE_FILE 0100000

/* A lock as a filesystem that shares its locks with the host sees it. */
struct host_lock {
    bool whole_file; /* flock, as opposed to a byte range */
    short type;      /* F_RDLCK, F_WRLCK or F_UNLCK */
    int64_t start;
    int64_t end; /* inclusive; INT64_MAX for "to the end" */
};

/* Every member may be NULL, which gives the error that Linux gives for a file without it. */
struct stream_mark;

struct file_ops {
    /*
     * Move bytes and return how many. They never wait: on -EAGAIN the VFS waits on `queue` and calls again, unless the
     * file is non-blocking, and it repeats a blocking write until all is written. `offset` matters only to a `seekable`
     * file. For a regular file the VFS has applied O_APPEND and RLIMIT_FSIZE; the operation keeps size and times true.
     */
    long (*read)(struct task *task, struct file *file, struct guest_io *to, int64_t offset);
    long (*write)(struct task *task, struct file *file, struct guest_io *from, int64_t offset);
    /* In place of those, for a file that does its own waiting (time-outs, VMIN) and honours O_NONBLOCK: called once. */
    MAY_WAIT long (*read_waiting)(struct task *task, struct file *file, struct guest_io *to, int64_t offset);
    MAY_WAIT long (*write_waiting)(struct task *task, struct file *file, struct guest_io *from, int64_t offset);
    /* Holds back a task that has written so many bytes to a regular file, where their rate is limited. */
    MAY_WAIT void (*pace)(struct task *task, struct file *file, uint64_t bytes);
    /* Has a position: pread, pwrite and lseek work. Otherwise they give ESPIPE. */
    bool seekable;
    /* With `seekable`: the position is the host's. FILE_POSITION is passed on, and O_APPEND is left to the file. */
    bool owns_position;
    /* Replaces the usual lseek, and returns the new position, which the VFS stores. It can fall back on
     * file_seek_plain. */
    int64_t (*seek)(struct task *task, struct file *file, int64_t offset, int whence);

    /* The POLL* bits that hold now. Without it a file is always ready, and epoll refuses it. */
    unsigned (*ready)(struct task *task, struct file *file);
    /* Called before each use of the file's queue, for one that costs something to feed. False if it cannot be fed. */
    bool (*prepare_queue)(struct file *file);
    /* -ENOTTY for an unknown request. The VFS handles FIONBIO, FIOASYNC, FIOCLEX and FIONCLEX. */
    MAY_WAIT long (*ioctl)(struct task *task, struct file *file, unsigned request, uint64_t argument);
    /* The fcntl commands that belong to one kind of file (pipe sizes, seals). -EINVAL for any other. */
    long (*control)(struct task *task, struct file *file, int command, uint64_t argument);

    /*
     * A host descriptor to map, borrowed from the file, or a negative errno. It is read-only unless `writable`, which
     * is asked only of a file open for writing, for a shared mapping.
     */
    int (*map_source)(struct task *task, struct file *file, bool writable);
    /* For a file whose content may be replaced by a copy: a number for the file, which outlasts both the copy and
     * the inode. See sentry/mm/shared_files.h. */
    uint64_t (*content_id)(struct file *file);
    /* Mapping it gives anonymous memory, as with /dev/zero. */
    bool maps_as_zero;

    /* Whether, for now, only a writer could change it, and reading it neither waits nor leaves a trace. */
    bool (*is_at_rest)(struct file *file);
    /* It takes any write without looking at the bytes, as /dev/null does. */
    bool is_sink;
    /* Opens for reading the same version of the same file, with no new look at it. Without it, `open` will do. */
    int (*reopen)(struct task *task, struct file *file, int flags, struct file **result);

    /* For a guest that writes without asking: how many bytes are sure to fit until `inode->writing` is closed. With
     * `is_bulk`, a reader may be kept waiting for them a little. */
    size_t (*promise_room)(struct file *file, bool is_bulk);
    /* Takes those, as if at that time. Only -ENOMEM can come of it. */
    int (*write_promised)(struct file *file, const void *bytes, size_t size, int64_t offset, struct timespec time);
    bool takes_times; /* meanwhile, nor can its owner fail to set its times */

    /*
     * For one that reads so: copies out the next `size` bytes and leaves them there. Returns how many there are that
     * nobody else can take until `inode->reading` is closed, and marks the first.
     */
    size_t (*peek_input)(struct file *file, void *to, size_t size, struct stream_mark *mark);
    void (*drop_input)(struct file *file, size_t size);

    /* fsync and fdatasync. Without it a regular file has nothing to flush, and any other gives EINVAL. */
    MAY_WAIT int (*sync)(struct task *task, struct file *file, bool data_only);
    int (*allocate)(struct task *task, struct file *file, int mode, int64_t offset, int64_t length);
    /*
     * Takes, changes or drops a lock on the host, where the whole sandbox is one owner per inode: the VFS settles
     * conflicts between guests, and unlocks only what none of them holds. Never waits: -EAGAIN if the host holds it.
     */
    int (*lock_on_host)(struct file *file, const struct host_lock *lock);
    /* F_GETLK on the host: replaces the range with a host process's lock that is in its way, or returns false. */
    bool (*find_host_lock)(struct file *file, struct host_lock *lock);
    /* Appends this kind's own lines to /proc/PID/fdinfo/N. */
    void (*describe)(struct file *file, struct buffer *text);

    /* Releases what the file holds, just before the VFS frees it. Never waits. The inode is still valid. */
    void (*destroy)(struct file *file);
};

/* It begins a block from base/memory.h, which the VFS frees once the last reference has gone. */
struct file {
    const struct file_ops *ops;
    struct inode *inode; /* never NULL */
    struct path path;    /* set by the VFS after `open`; empty for a pipe, a socket and the like */
    int flags;           /* the access mode and the status flags, as F_GETFL shows them */
    int64_t position;
    /* Names a file that is in no folder, for /proc: "/memfd:x (deleted)". It must last as long as the file. Pipes and
     * sockets need none: they are shown as "pipe:[N]" and "socket:[N]". */
    const char *label;
    struct wait_queue *queue; /* woken whenever `ready` may have changed, or NULL; it lives as long as the file */

    /* The rest is the VFS's. */
    uint32_t references;
    bool counts_as_writer;
    struct file_async *async;
    struct list observers;
};

/* Told when a file's last reference goes, just before `destroy`. It has been unlinked by then. epoll uses this. */
struct file_observer {
    struct list node; /* in file->observers */
    void (*closing)(struct file_observer *observer);
};

/* Sets up a file with one reference. It takes its own on `inode`, and drops O_CLOEXEC and the creation flags. */
void file_init(struct file *file, const struct file_ops *ops, struct inode *inode, int flags);
/* Allocates and sets up a file that has no state of its own. Returns 0 or -ENOMEM. */
MUST_USE int file_new(const struct file_ops *ops, struct inode *inode, int flags, struct file **result);
/* The same, for a file with no inode of its own. `label` is a constant such as "anon_inode:[eventfd]". */
void file_init_anonymous(struct file *file, const struct file_ops *ops, struct kernel *kernel, const char *label,
                         int flags);

enum anonymous_filesystem {
    ANONYMOUS_PIPES,
    ANONYMOUS_SOCKETS,
    ANONYMOUS_MEMORY,
    ANONYMOUS_OTHER,
    ANONYMOUS_COUNT
};

/* The superblock, borrowed, for inodes that are in no folder. */
struct superblock *anonymous_superblock(struct kernel *kernel, enum anonymous_filesystem which);
/* A plain inode there that belongs to the task, for a pipe or a socket. NULL when out of memory. */
struct inode *anonymous_inode_new(struct task *task, enum anonymous_filesystem which, uint32_t mode);

static inline struct file *file_get(struct file *file)
{
    file->references++;
    return file;
}

/* NULL is allowed. Never waits. */
void file_put(struct file *file);

static inline void file_put_at_exit(struct file **file)
{
    file_put(*file);
}
#define AUTO_FILE __attribute__((cleanup(file_put_at_exit)))

static inline bool file_is_readable(const struct file *file)
{
    return (file->flags & (O_ACCMODE | O_PATH)) == O_RDONLY || (file->flags & O_ACCMODE) == O_RDWR;
}

static inline bool file_is_writable(const struct file *file)
{
    return (file->flags & O_ACCMODE) == O_WRONLY || (file->flags & O_ACCMODE) == O_RDWR;
}

/* Whether its kind can be read (POLLIN) or written (POLLOUT) at all. */
static inline bool file_can_move(const struct file *file, uint32_t event)
{
    return event == POLLIN ? file->ops->read || file->ops->read_waiting : file->ops->write || file->ops->write_waiting;
}

static inline bool file_is_nonblocking(const struct file *file)
{
    return file->flags & O_NONBLOCK;
}

/* As preadv2 and pwritev2, with all their checks and events. They wait unless the file is non-blocking. */
long file_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset, unsigned flags);
long file_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset, unsigned flags);
/* The same with the sentry's own memory, for the loader, splice and the like. */
long file_read_bytes(struct task *task, struct file *file, void *to, size_t size, int64_t offset);
long file_write_bytes(struct task *task, struct file *file, const void *from, size_t size, int64_t offset);

/* How many bytes writes to the file are sure to take, with no other effect. */
size_t file_promise_room(struct task *task, struct file *file, bool is_bulk);
/* Counts and reports a read (POLLIN) or a write (POLLOUT) that has been made. */
void file_note_transfer(struct task *task, struct file *file, uint32_t event, long count);

int64_t file_seek(struct task *task, struct file *file, int64_t offset, int whence);
/* The position that lseek gives in a file without holes. It stores nothing. */
int64_t file_seek_plain(struct task *task, struct file *file, int64_t offset, int whence);

/* fsync and fdatasync. May wait. */
int file_sync(struct task *task, struct file *file, bool data_only);
/* F_SETFL. `fd` is what a SIGIO will name. */
int file_set_flags(struct task *task, struct file *file, int fd, int flags);

/* The POLL* bits that hold now, and the queue to wait on for more, or NULL if they never change. */
unsigned file_ready(struct task *task, struct file *file);
struct wait_queue *file_queue(struct file *file);

/* A new reference to where the file is: the target of /proc/PID/fd/N. Works for every file. 0 or -ENOMEM. */
int file_get_path(struct file *file, struct path *result);
/* The text of /proc/PID/fd/N, as path_format gives it. */
long file_format_path(struct task *task, struct file *file, char *buffer, size_t size);
