/* What a sandbox has one of for communication between its tasks. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "sentry/mm/sysv.h"

struct kernel;
struct process;

struct ipc {
    struct sysv_table semaphore_sets, message_queues;
    struct hash_table semaphore_undos; /* by process */
    struct list posix_queues;          /* those that have a name */
    size_t posix_queue_count;
    struct hash_table aio_contexts; /* by process */
    uint64_t aio_event_count;       /* that all contexts have room for */
    uint64_t host_stream_device;    /* keeps the inode numbers of those streams apart from all others */
};

int ipc_init(struct kernel *kernel, struct error *error);
void ipc_destroy(struct kernel *kernel);

/* Call when a process's last task ends, before its parent is told. Never parks. */
void ipc_process_exit(struct process *process);
