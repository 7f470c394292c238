/*
 * One edit of one of the host's git directories, with what was there before. It is written to the undo folder before
 * it is made, and taking it back is making it in reverse. Both can be killed and run again: what is already as it
 * should be is passed over. Functions that take an `error` return 0, or -1 with it filled in.
 */
#pragma once

#include "review/git/refs.h"

enum git_time {
    GIT_BEFORE,
    GIT_AFTER,
};

/* Zero it, and set `dir`. Failure sticks in that. */
struct git_edit {
    struct git_dir *dir;
    bool is_new;            /* the directory itself is made */
    bool is_beside;         /* a branch that nothing has checked out is made */
    struct strings names;   /* of refs */
    struct strings refs[2]; /* their values, by enum git_time */
    struct strings stash[2];
    bool changes_stash, changes_index, changes_shallow;
    struct buffer index[2], shallow[2]; /* empty for no file */
    struct buffer config;               /* of a new repository */
};

void git_edit_add_ref(struct git_edit *edit, const char *name, const char *before, const char *after);
void git_edit_free(struct git_edit *edit);
#define AUTO_EDIT CLEANUP(git_edit_free)

/* Whether all that it touches is as it was before, or as it is after. */
MUST_USE int git_edit_check(const struct git_edit *edit, struct error *error);
/* Brings the directory to that time. `reason` goes into the reflogs. */
MUST_USE int git_edit_make(const struct git_edit *edit, enum git_time time, const char *reason, struct error *error);

/* Durably adds it to an undo folder. `lost` is NULL, or revisions in the quarantine for what it makes unreachable. */
MUST_USE int git_edit_record(const struct git_edit *edit, const struct buffer *lost, int undo_folder,
                             struct error *error);
