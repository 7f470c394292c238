/* Which files git tracks on the host. It reads a repository's index when it is first asked, and runs no git. */
#pragma once

#include <sys/stat.h>

#include "base/hash.h"
#include "policy/policy.h"

struct tracked {
    const struct policy *policy;
    int64_t started_at;
    struct hash_table repositories;
};

/* Opens the index above each of the user's trees, since a confined process may not reach it. */
void tracked_init(struct tracked *tracked, const struct policy *policy);
void tracked_destroy(struct tracked *tracked);

/*
 * Whether the nearest repository tracks this file. An index that a guest can write is believed only as it was when the
 * run began.
 */
bool tracked_holds(struct tracked *tracked, const char *path, const struct stat *status);

/* Call before a guest gets to write this file. */
void tracked_expect_write(struct tracked *tracked, const struct stat *status);
