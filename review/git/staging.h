/* What a guest did to an index, path by path, and the host's index with that done to it. */
#pragma once

#include "review/git/index.h"

struct git_staging {
    struct git_index host, guest, merged; /* where both have changed a path, `merged` has the guest's */
    struct strings paths;                 /* at which `merged` differs from `host`, sorted */
    char *conflict;                       /* the first path that both have changed, or NULL */
    const char *flaw;                     /* why the guest's index cannot land at all, or NULL */
    bool has_unmerged;                    /* among `paths` */
    bool host_has_changed;                /* `merged` differs from `guest` too */
    bool is_base_known;
};

/* Needs the moves. Sets dir->staging, which is empty unless the set has the index. Returns false, with the failure
 * noted, if it cannot. */
bool git_staging_load(struct git_dir *dir);
void git_staging_free(struct git_staging *staging);

/* Whether there is anything to land, or to refuse. */
bool git_changes_index(const struct git_dir *dir);
bool git_stages(const struct git_dir *dir, const char *path);
/* Fills `merged` with `host`, and what `side` has changed since `base`. Returns a path that both have changed, or NULL.
 */
const char *git_merge_indexes(const struct git_index *base, const struct git_index *side, const struct git_index *host,
                              struct git_index *merged);
/* Whether a guest's entry stages just what is held at its path. */
bool git_stages_working_file(struct git_dir *dir, const struct git_index_entry *entry);
/* Whether another index of the guest's, with its base or NULL, gives the same `merged`, and no conflict. */
bool git_stages_the_same(struct git_dir *dir, const struct git_index *base, const struct git_index *other);
/* Appends `merged` as a file. */
void git_staging_write(struct git_dir *dir, struct buffer *file);
