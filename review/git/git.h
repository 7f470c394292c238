/*
 * Git as git: all that the rest of review needs of this folder. What a guest did to a repository is new objects, moved
 * refs, an index and settings, and not the files that hold them. docs/internals/git.md has the design.
 *
 * A change with `is_gits` is landed here or not at all. Hooks and settings stay ordinary changes, with a `risk`.
 * Functions that take an `error` return 0, or -1 with it filled in; the others that can fail give a negative errno.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "review/changes.h"
#include "review/diff/patch.h"
#include "review/git/layout.h"

/*
 * Runs a shell script in a new sandbox that is granted only `volumes`, which end with NULL and count from `folder`.
 * Returns its exit status, or a negative errno.
 */
typedef int git_sandbox_runner(const char *folder, const char *const *volumes, const char *script, int output,
                               int errors);
/* Without one, a guest's objects cannot be read. */
void git_use_sandbox(git_sandbox_runner *runner);

/* At a seal: drops what is no change, locks too if the run `has_ended`, and notes the moves of refs. Starts no process.
 */
MUST_USE int git_settle(struct change_set *set, bool has_ended);

/*
 * For a view: lays the guest's refs and index over the host's present ones. What both have changed is a `conflict`,
 * unless the host's is the `choice`. Starts git only for a ref that both have moved.
 */
MUST_USE int git_reconcile(struct change_set *set, enum on_conflict choice);

/* Once every change is compared: sets `is_gits`, `is_unlisted` and `risk`. Starts no process. */
MUST_USE int git_examine(struct change_set *set);
/* Once paths are selected: a git directory lands as a whole, but for hooks and settings. */
void git_complete_selection(struct change_set *set);
/* Whether what lands can depend on the change, although it may not be listed. */
bool git_depends_on(const struct change *change);
/* Whether it lands with its git directory. Some files do too: a `.git` file, and a deletion that ends a merge. */
bool git_lands_with_directory(const struct change *change);
/* Whether both do, and with the same one; and that one, as `diff` shows it. */
bool git_land_together(const struct change *left, const struct change *right);
struct git_path git_shown_directory(const struct change *change);
/* Has git check the selected repositories, and sets the `conflict` of what would not land unforced. */
void git_judge(struct change_set *set);

struct git_style {
    struct patch_style patch;
    bool has_patches; /* otherwise only refs and the subjects of commits */
    bool shows_all;   /* however many commits there are */
};

/*
 * Writes what is selected. Unless it is for reading, each line begins with "#", and `git apply` passes over it. Returns
 * false if something could not be shown, and then has said so.
 */
bool git_describe(struct change_set *set, FILE *out, struct git_style style);
/* Adds `refs` and `commits` to the object. */
MUST_USE int git_describe_in_json(struct change_set *set, json_t *object);

/*
 * Call when all else is selected for an `apply`. Takes back what may not land, with what depends on it, and says why.
 * Returns false if it took back anything.
 */
bool git_select_safely(struct change_set *set, bool force);
/* Call once the files have landed. What fails is no longer selected, and has been told. Returns false if any did. */
bool git_land(struct change_set *set, int undo_folder);

/* Whether git_land() has anything to do that could be taken back. */
bool git_lands_anything(const struct change_set *set);
/* Leaves all held that git_land() would land. */
void git_hold_back(struct change_set *set);
/* Adds to a draft, which drops the selected changes, the notes that go with them. */
void git_drop_notes(const struct change_set *set, struct held_draft *draft);

/* Lands the guest's commits, and one for the rest, on a new branch. Leaves selected just what the branch has. */
MUST_USE int git_land_on_branch(struct change_set *set, const char *name, int undo_folder, struct error *error);

/* Whether what was landed with this folder is as it was left; and putting back what was there before. */
MUST_USE int git_may_take_back(const struct sandbox_state *state, int undo_folder, struct error *error);
MUST_USE int git_take_back(const struct sandbox_state *state, int undo_folder, struct error *error);

/* For change_set_close(). */
void git_close(struct change_set *set);
