/*
 * The three kinds of advisory lock share one list per inode. One owner's ranges never overlap, and neighbours of the
 * same type are merged. Where the filesystem shares locks with the host, the host holds the union of the list.
 */
#include "sentry/vfs/lock.h"

#include <sys/sysmacros.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "sentry/vfs/state.h"

#define MAX_LOCKS_PER_INODE 16384
#define MAX_DEADLOCK_CHAIN 10
/* The host tells nobody when it drops a lock, so a waiter asks again. */
#define HOST_RETRY_NS (20 * NS_PER_MS)

struct lock_record {
    struct list link;
    struct file_lock lock;
};

struct inode_locks {
    struct list link; /* in vfs->locked_inodes */
    const struct inode *inode;
    struct list records;
    size_t count;
    unsigned users; /* calls in progress, which may be waiting on the queue */
    struct wait_queue released;
};

struct lock_waiter {
    struct list link;
    const struct inode *inode;
    const struct file_lock *wanted;
};

static bool overlap(const struct host_lock *a, const struct host_lock *b)
{
    return a->whole_file == b->whole_file && a->start <= b->end && b->start <= a->end;
}

static bool overlap_or_touch(const struct host_lock *a, const struct host_lock *b)
{
    return a->whole_file == b->whole_file && a->start - 1 <= b->end && b->start - 1 <= a->end;
}

const struct file_lock *lock_find_conflict(const struct inode *inode, const struct file_lock *lock)
{
    const struct file_lock *lowest = NULL;

    if (!inode->locks || lock->range.type == F_UNLCK)
        return NULL;
    list_for_each(record, &inode->locks->records, struct lock_record, link) {
        const struct file_lock *held = &record->lock;

        if (held->owner != lock->owner && overlap(&held->range, &lock->range) &&
            (held->range.type == F_WRLCK || lock->range.type == F_WRLCK) &&
            (!lowest || held->range.start < lowest->range.start))
            lowest = held;
    }
    return lowest;
}

static void add_record(struct inode_locks *locks, struct lock_record *record, struct file_lock lock)
{
    record->lock = lock;
    list_append(&locks->records, &record->link);
    locks->count++;
}

static void drop_record(struct inode_locks *locks, struct lock_record *record)
{
    list_remove(&record->link);
    mem_free(record);
    locks->count--;
}

/* Unlocks on the host each part of `range` that no guest holds any more. */
static void unlock_on_host(struct file *file, struct host_lock range)
{
    range.type = F_UNLCK;
    while (file->ops->lock_on_host) {
        const struct host_lock *first = NULL;
        struct host_lock gap = range;

        list_for_each(record, &file->inode->locks->records, struct lock_record, link) {
            if (overlap(&record->lock.range, &range) && (!first || record->lock.range.start < first->start))
                first = &record->lock.range;
        }
        if (first)
            gap.end = first->start - 1;
        if (gap.start <= gap.end)
            file->ops->lock_on_host(file, &gap);
        if (!first || first->end >= range.end)
            return;
        range.start = first->end + 1;
    }
}

/* Takes `range` out of a record that overlaps it. Splitting one in two uses up `*spare`. */
static void cut(struct inode_locks *locks, struct lock_record *record, const struct host_lock *range,
                struct lock_record **spare)
{
    struct host_lock *held = &record->lock.range;

    if (held->start < range->start && held->end > range->end) {
        struct file_lock tail = record->lock;

        tail.range.start = range->end + 1;
        add_record(locks, TAKE(*spare), tail);
        held->end = range->start - 1;
    } else if (held->start < range->start) {
        held->end = range->start - 1;
    } else if (held->end > range->end) {
        held->start = range->end + 1;
    } else {
        drop_record(locks, record);
    }
}

/* Grants a lock that no guest's conflicts with, unless the host's does. */
static int grant(struct file *file, const struct file_lock *lock)
{
    struct inode_locks *locks = file->inode->locks;
    AUTO_FREE struct lock_record *fresh = NEW(struct lock_record);
    AUTO_FREE struct lock_record *spare = NEW(struct lock_record);
    struct file_lock merged = *lock;
    bool unlocks = lock->range.type == F_UNLCK;

    if (!fresh || !spare || locks->count >= (unlocks ? 2 * MAX_LOCKS_PER_INODE : MAX_LOCKS_PER_INODE))
        return -ENOLCK;
    if (!unlocks && file->ops->lock_on_host) {
        int status = file->ops->lock_on_host(file, &lock->range);
        if (status < 0)
            return status;
    }
    list_for_each_safe(record, &locks->records, struct lock_record, link) {
        const struct host_lock *held = &record->lock.range;

        if (record->lock.owner != lock->owner)
            continue;
        if (held->type == lock->range.type && overlap_or_touch(held, &lock->range)) {
            merged.range.start = MIN(merged.range.start, held->start);
            merged.range.end = MAX(merged.range.end, held->end);
            drop_record(locks, record);
        } else if (overlap(held, &lock->range)) {
            cut(locks, record, &lock->range, &spare);
        }
    }
    if (unlocks)
        unlock_on_host(file, lock->range);
    else
        add_record(locks, TAKE(fresh), merged);
    wait_queue_wake(&locks->released, WAIT_ANY);
    return 0;
}

/* Drops the owner's flock lock, or else all its byte ranges. */
static void release_kind(struct file *file, const void *owner, bool whole_file)
{
    struct inode_locks *locks = file->inode->locks;
    size_t count_before = locks->count;

    list_for_each_safe(record, &locks->records, struct lock_record, link) {
        if (record->lock.owner == owner && record->lock.range.whole_file == whole_file)
            drop_record(locks, record);
    }
    if (locks->count == count_before)
        return;
    unlock_on_host(file, (struct host_lock){ .whole_file = whole_file, .end = INT64_MAX });
    wait_queue_wake(&locks->released, WAIT_ANY);
}

static bool is_posix(const struct file_lock *lock)
{
    return !lock->range.whole_file && lock->pid >= 0;
}

/* What a waiting owner is held up by, or NULL. */
static const struct file_lock *blocker_of(const struct vfs *vfs, const void *owner)
{
    list_for_each(waiter, &vfs->lock_waiters, struct lock_waiter, link) {
        if (waiter->wanted->owner == owner)
            return lock_find_conflict(waiter->inode, waiter->wanted);
    }
    return NULL;
}

static bool would_deadlock(const struct vfs *vfs, const struct file_lock *wanted, const struct file_lock *blocker)
{
    for (int i = 0; i < MAX_DEADLOCK_CHAIN && blocker && is_posix(blocker); i++) {
        if (blocker->owner == wanted->owner)
            return true;
        blocker = blocker_of(vfs, blocker->owner);
    }
    return false;
}

/* `blocker` is NULL if the host holds the lock. */
static int await_release(struct task *task, struct inode *inode, const struct file_lock *wanted,
                         const struct file_lock *blocker)
{
    struct vfs *vfs = vfs_of(inode);
    struct lock_waiter waiter = { .inode = inode, .wanted = wanted };

    if (is_posix(wanted)) {
        if (would_deadlock(vfs, wanted, blocker))
            return -EDEADLK;
        list_append(&vfs->lock_waiters, &waiter.link);
    }

    int64_t deadline = blocker ? NO_DEADLINE : deadline_after(HOST_RETRY_NS);
    int status = task_wait(task, &inode->locks->released, WAIT_ANY, deadline);
    list_remove(&waiter.link);
    return status == -ETIMEDOUT ? 0 : status;
}

static int acquire(struct task *task, struct file *file, const struct file_lock *lock, bool wait)
{
    for (;;) {
        const struct file_lock *blocker = lock_find_conflict(file->inode, lock);
        int status = blocker ? -EAGAIN : grant(file, lock);

        if (status != -EAGAIN)
            return status;
        /* flock converts by letting go first, or two readers that both want to write would wait for ever. */
        if (lock->range.whole_file)
            release_kind(file, lock->owner, true);
        status = wait ? await_release(task, file->inode, lock, blocker) : -EAGAIN;
        if (status < 0)
            return status;
    }
}

static void free_if_idle(struct inode *inode)
{
    if (inode->locks->count > 0 || inode->locks->users > 0)
        return;
    list_remove(&inode->locks->link);
    mem_free(TAKE(inode->locks));
}

int lock_set(struct task *task, struct file *file, const struct file_lock *lock, bool wait)
{
    struct inode *inode = file->inode;

    if (!inode->locks && lock->range.type == F_UNLCK)
        return 0;
    if (!inode->locks) {
        if (!(inode->locks = NEW(struct inode_locks)))
            return -ENOLCK;
        inode->locks->inode = inode;
        list_append(&vfs_of(inode)->locked_inodes, &inode->locks->link);
    }

    inode->locks->users++;
    int status = acquire(task, file, lock, wait);
    inode->locks->users--;
    free_if_idle(inode);
    return status;
}

void lock_release(struct file *file, const void *owner)
{
    if (!file->inode->locks)
        return;
    release_kind(file, owner, false);
    release_kind(file, owner, true);
    free_if_idle(file->inode);
}

static void describe(struct buffer *text, const struct attributes *attributes, const struct file_lock *lock)
{
    const char *kind = lock->range.whole_file ? "FLOCK" : is_posix(lock) ? "POSIX" : "OFDLCK";

    buffer_format(text, "%-6s ADVISORY  %s %d %02x:%02x:%lu %ld ", kind, lock->range.type == F_WRLCK ? "WRITE" : "READ",
                  lock->pid, major(attributes->dev), minor(attributes->dev), attributes->ino, lock->range.start);
    if (lock->range.end == INT64_MAX)
        buffer_append_text(text, "EOF\n");
    else
        buffer_format(text, "%ld\n", lock->range.end);
}

void locks_describe(const struct kernel *kernel, struct buffer *text)
{
    size_t number = 0;

    list_for_each(locks, &kernel->vfs->locked_inodes, struct inode_locks, link) {
        list_for_each(record, &locks->records, struct lock_record, link) {
            buffer_format(text, "%zu: ", ++number);
            describe(text, &locks->inode->attributes, &record->lock);
        }
    }
}
