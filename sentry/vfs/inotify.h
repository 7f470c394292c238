/*
 * inotify instances. notify.h is how events reach them.
 */
#pragma once

#include "base/hash.h"
#include "sentry/vfs/file.h"

/* fs.inotify.* */
#define INOTIFY_MAX_INSTANCES 1024
#define INOTIFY_MAX_WATCHES 524288
#define INOTIFY_MAX_QUEUED_EVENTS 16384

struct inotify {
    struct file file;
    struct wait_queue readable;
    struct list events;
    size_t event_count;
    size_t event_bytes;
    struct hash_table watches; /* by their numbers */
    int last_watch;
};

/* `flags` may hold O_NONBLOCK. 0, -EMFILE or -ENOMEM. */
int inotify_new(struct kernel *kernel, int flags, struct file **result);
/* NULL if the file is of another kind. */
struct inotify *inotify_of(struct file *file);
/* Queues an event, unless it repeats the last one. `name` may be NULL. */
void inotify_post(struct inotify *inotify, int watch, uint32_t mask, uint32_t cookie, const char *name);
/* Empties the queue, and returns all the bits that its events had. */
uint32_t inotify_discard_events(struct inotify *inotify);

/* fcntl(F_NOTIFY), with its DN_* bits. */
int dnotify_set(struct task *task, struct file *folder, int fd, uint32_t request);

/* Adds or changes a watch, and returns its number. */
int watch_add(struct inotify *inotify, struct inode *inode, uint32_t mask);
/* 0 or -EINVAL. */
int watch_remove(struct inotify *inotify, int number);
void watch_remove_all(struct inotify *inotify);
/* A line for each watch, as /proc/PID/fdinfo has them. */
void watch_describe_all(const struct inotify *inotify, struct buffer *text);
