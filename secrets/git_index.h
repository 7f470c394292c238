/* Reads git's index, as gitformat-index(5) lays it out: versions 2 to 4, with SHA-1 or SHA-256. It trusts none of it.
 */
#pragma once

#include <sys/stat.h>

#include "secrets/text/slice.h"

struct git_entry {
    struct slice path;
    struct slice mode, staged; /* as stored; the second has the object's name, the flags and the path */
    struct slice object;
    uint32_t stamp, change_stamp, size; /* of the file when it was staged */
    bool is_unwatched;                  /* skip-worktree or assume-unchanged: git does not look at the file */
    bool is_intent;                     /* `git add -N` */
};

/* A time, as an entry has it. */
static inline uint32_t git_time_stamp(struct timespec time)
{
    return (uint32_t)time.tv_sec ^ (uint32_t)time.tv_nsec;
}

/* Whether git would take the file for unchanged without reading it. */
static inline bool git_entry_matches(uint32_t stamp, uint32_t change_stamp, uint32_t size, const struct stat *status)
{
    return stamp == git_time_stamp(status->st_mtim) && change_stamp == git_time_stamp(status->st_ctim) &&
           size == (uint32_t)status->st_size;
}

typedef void git_entry_visitor(void *context, const struct git_entry *entry);

/* How many entries it claims to have, if its size allows that many, or 0. */
size_t git_index_count(struct slice index);

/* Visits each entry. Gives false, and visits none, for a damaged index and a split one, which stages more than it
 * holds. */
bool git_index_visit(struct slice index, git_entry_visitor *visit, void *context);
