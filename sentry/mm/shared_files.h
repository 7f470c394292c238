/*
 * An overlay gives a file new content at its first write: a copy. Shared mappings of the old content must then move to
 * the copy, in every process. For that, each address space remembers which files it has ever mapped shared.
 *
 * A file is known by the id that file_ops.content_id gives.
 */
#pragma once

#include "base/macros.h"

struct kernel;
struct mm;
struct task;

/* Embedded in struct mm. Zeroed, it is empty. */
struct shared_files {
    uint64_t *ids; /* sorted */
    size_t id_count;
    struct content_move **moves; /* those that it has still to follow, oldest first; references */
    size_t move_count;
};

/* For fork. `copy` holds nothing yet, and needs shared_files_destroy() either way. */
MUST_USE int shared_files_copy(struct shared_files *copy, const struct shared_files *files);
void shared_files_destroy(struct shared_files *files);
/* Call before a file is mapped shared. 0 or -ENOMEM. */
MUST_USE int shared_files_add(struct shared_files *files, uint64_t id);

/* Whether any process may have a shared mapping of this file. */
bool shared_files_may_be_mapped(const struct kernel *kernel, uint64_t id);

/*
 * Never parks. Has the file's shared mappings moved from one host file to another. Both descriptors are read-only, and
 * borrowed. No process that has such a mapping runs again until its own have moved, nor `writer`, which may be NULL,
 * until all have. A mapping that cannot be moved is reported, and keeps the old content.
 */
void shared_files_move(struct kernel *kernel, struct task *writer, uint64_t id, int old_fd, int new_fd);
/* For a new task, which may have inherited mappings that have yet to move. */
void shared_files_hold_if_moving(struct task *task);

/* Never parks. Ends, as SIGBUS does, each process that can now write to this file through a mapping. */
void shared_files_end_writers(struct kernel *kernel, uint64_t id, uint64_t host_inode);
