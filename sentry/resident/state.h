/* Private to sentry/resident/. */
#pragma once

#include "base/loop.h"
#include "sentry/resident/resident.h"
#include "sentry/task/task.h"
#include "sentry/vfs/atlas.h"

/* What one of the lent descriptors stands for, in any process that is up to date. */
struct lent_slot {
    uint64_t token, audience;
    int fd;        /* the sentry's own, once a second process has wanted it; or -1 */
    int first_pid; /* the one that wanted it first */
};

struct residents {
    struct kernel *kernel;
    struct loop_prelude prelude;
    struct loop_timer tick;
    struct list tenants; /* struct resident.link */
    uint32_t last_tenancy;
    int64_t settled_at; /* on CLOCK_REALTIME: what is in a log was done after this */
    bool is_settling;
    struct lent_slot slots[LENT_COUNT];
    unsigned next_slot;
};

/* resident.c */

/* Whether nothing has to see its every call. */
bool resident_may_answer(const struct task *task);
/* Its atlas, if it can use that now. */
struct atlas *resident_atlas(const struct task *task);

/* mirror.c */

void mirror_write(struct task *task, struct desk_mirror *mirror, char *input);
/* Takes back the outputs and the input. */
void mirror_recall(struct resident *resident);

/* replay.c */

/* Replays the log up to `length`. */
void replay_log(struct resident *resident, size_t length);

/* lending.c */

/* Lends the task the content of a file that it is about to map, or has much left to read of. */
void lend_file(struct task *task, struct file *file, struct atlas_record *record, bool is_for_mapping);
/* Lends a parent what its children keep needing. */
void lend_for_children(struct task *task);
void lending_end(struct residents *residents);
