/* Which files git tracks on the host. It reads a repository's index when it is first asked, and runs no git. */
#pragma once

#include <sys/stat.h>

#include "base/hash.h"
#include "policy/policy.h"
#include "secrets/text/slice.h"

struct tracked {
    const struct policy *policy;
    int64_t started_at;
    struct hash_table repositories;
};

/* Opens the index above each of the user's trees, since a confined process may not reach it. */
void tracked_init(struct tracked *tracked, const struct policy *policy);
void tracked_destroy(struct tracked *tracked);

enum tracking {
    TRACKING_NONE,      /* also for `git add -N`, skip-worktree and assume-unchanged, which keep a content out of git */
    TRACKING_UNCHANGED, /* its content is what the index has */
    TRACKING_CHANGED,   /* it is not, or that cannot be told */
};

/*
 * How the nearest repository tracks this file. `content` is asked only if the file's status is not the index's, and may
 * be NULL. An index that a guest can write is believed only as it was when the run began.
 */
enum tracking tracked_find(struct tracked *tracked, const char *path, const struct stat *status,
                           const struct slice *content);

/* Call before a guest gets to write this file. */
void tracked_expect_write(struct tracked *tracked, const struct stat *status);
