/* Reads and writes git's index, as gitformat-index(5) lays it out. Only its entries are kept. */
#pragma once

#include "review/git/bytes.h"
#include "review/git/refs.h"

#define GIT_MODE_LINK_TO_COMMIT 0160000

struct git_index_entry {
    char *path;
    uint32_t status[10]; /* two times of two words each, device, inode, mode, user, group and size */
    char object[GIT_SHA256_BYTES];
    uint16_t flags;    /* assume-unchanged and the stage */
    uint16_t extended; /* skip-worktree and intent-to-add */
};

/* A zeroed one is empty. */
struct git_index {
    struct git_index_entry *entries; /* by path, then by stage */
    size_t count;
    size_t hash_size; /* 0 if it was read with no entry */
    bool failed;
};

/* A missing index is an empty one. Returns 0, -EBADMSG, or an error of git_read(). */
MUST_USE int git_index_read(struct git_dir *dir, enum git_side side, const char *name, struct git_index *index);
/* The same for one that we wrote, which is never split. Empty content is an empty index. */
MUST_USE int git_index_parse(struct slice content, struct git_index *index);
/* Failure sticks in `index`. */
void git_index_add(struct git_index *index, const struct git_index_entry *entry);
void git_index_write(const struct git_index *index, size_t hash_size, struct buffer *file);
void git_index_free(struct git_index *index);
#define AUTO_INDEX CLEANUP(git_index_free)

/* The first entry with this path, or NULL. */
const struct git_index_entry *git_index_find(const struct git_index *index, const char *path);
/* Whether two runs of entries stage the same. */
bool git_entries_match(const struct git_index_entry *left, size_t left_count, const struct git_index_entry *right,
                       size_t right_count);

struct git_value git_entry_object(const struct git_index *index, const struct git_index_entry *entry);

static inline uint32_t git_entry_mode(const struct git_index_entry *entry)
{
    return entry->status[6];
}

static inline bool git_entry_is_unmerged(const struct git_index_entry *entry)
{
    return entry->flags & 0x3000;
}

static inline bool git_entry_is_intent(const struct git_index_entry *entry)
{
    return entry->extended & 0x2000;
}

/* Git does not look at the file: assume-unchanged or skip-worktree. */
static inline bool git_entry_is_unwatched(const struct git_index_entry *entry)
{
    return (entry->flags & 0x8000) || (entry->extended & 0x4000);
}

/* Makes git read the file again before it believes that it is unchanged. */
void git_entry_forget_status(struct git_index_entry *entry);
