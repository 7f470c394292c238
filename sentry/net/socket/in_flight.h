/*
 * Descriptors on their way through Unix sockets (SCM_RIGHTS).
 *
 * A socket that waits in its own queue, directly or through others, keeps itself alive. The collector finds the
 * sockets that only such queues refer to, and empties them.
 */
#pragma once

#include "base/list.h"

struct net;
struct task;

#define PASSED_FILES_MAX 253

/* Holds a reference to each file. */
struct passed_files {
    struct net *net;
    struct list link; /* in net->dropped_files */
    bool is_in_flight;
    size_t count;
    struct file *files[];
};

/* Adds the task's descriptors, an unaligned array of int, to `*files`, which may be NULL at first. */
MUST_USE int passed_files_add(struct task *task, struct passed_files **files, const void *fds, size_t count);
/* Not in flight. NULL when memory runs out. */
MUST_USE struct passed_files *passed_files_copy(const struct passed_files *files);
/* Call once they are in a socket's queue. */
void passed_files_take_off(struct passed_files *files);
/* Frees them without recursion, however deep sockets are nested in one another. */
void passed_files_drop(struct passed_files *files);

/* Collects soon, if any socket is in flight. */
void in_flight_schedule_collection(struct net *net);
void in_flight_collect(struct net *net);
