/* POSIX message queues. Their names are in no filesystem, so there is no /dev/mqueue. */
#pragma once

#include <signal.h>

#include "sentry/vfs/file.h"

struct ipc;

#define POSIX_QUEUE_PRIORITY_LIMIT 32768
#define POSIX_QUEUE_COOKIE_BYTES 32

/* Laid out as the guest's struct mq_attr. */
struct posix_queue_attributes {
    int64_t flags, most_messages, message_size, message_count;
    int64_t reserved[4];
};

/* `attributes` is NULL for the defaults. */
int posix_queue_open(struct task *task, const char *name, int flags, uint32_t mode,
                     const struct posix_queue_attributes *attributes, struct file **result);
int posix_queue_unlink(struct task *task, const char *name);

/* The functions that take a file need one for which this holds. */
bool file_is_posix_queue(const struct file *file);

struct posix_queue_attributes posix_queue_describe(const struct file *file);

/* Both wait, unless the file is non-blocking, until `deadline`. */
long posix_queue_send(struct task *task, struct file *file, guest_addr from, size_t size, uint32_t priority,
                      int64_t deadline);
long posix_queue_receive(struct task *task, struct file *file, guest_addr to, size_t size, uint32_t *priority,
                         int64_t deadline);

/* What to do when a message arrives in an empty queue that nobody waits on. */
struct posix_queue_notice {
    int how; /* SIGEV_NONE, SIGEV_SIGNAL or SIGEV_THREAD */
    int signo;
    union sigval value;
    struct file *socket; /* SIGEV_THREAD: the netlink socket that is sent `cookie`. Borrowed */
    uint8_t cookie[POSIX_QUEUE_COOKIE_BYTES];
};

/* Registers the caller's process, or with NULL withdraws it. 0 or -EBUSY. */
int posix_queue_notify(struct task *task, struct file *file, const struct posix_queue_notice *notice);

void posix_queues_destroy(struct ipc *ipc);
