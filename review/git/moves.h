/*
 * What a guest did to refs, by name and whatever files they are kept in.
 *
 * Held files alone cannot say so for long: once the host has packed its refs, the value that the guest began from is
 * gone, and so are the reftables that the guest's list names. So each seal notes the moves, with a digest of each file
 * that they were read from. A file that the note does not know, as in a running or a migrated sandbox, is read afresh.
 */
#pragma once

#include "review/git/refs.h"

struct git_move {
    char *name, *from, *to; /* values, as in refs.h */
    char *host;
    bool is_done;  /* the host has it, or something later */
    char *refusal; /* why it does not land unforced */
};

struct git_moves {
    struct git_move *items; /* sorted by name */
    size_t count;
    struct strings stashed, dropped; /* entries of the stash that the host lacks, and that it still has */
    char *stash_refusal;
    struct git_value start; /* the host's commit when the guest left it, or "" if it has not */
    bool is_news;           /* the note does not have all of this */
    json_t *digests;        /* of held files, by name */
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): the first argument is a declared name
#define for_each_move(move, dir) \
    for (struct git_move *move = (dir)->moves->items; move && move < (dir)->moves->items + (dir)->moves->count; move++)

/* Sets dir->moves. Returns false, with the failure noted, for want of memory. */
bool git_moves_load(struct git_dir *dir, bool is_sealing);
/* At a seal. */
void git_moves_note(struct git_dir *dir);
void git_moves_free(struct git_moves *moves);

struct git_move *git_find_move(const struct git_dir *dir, const char *name);
/* Whether any is not done, or the stash has changed. */
bool git_has_moves(const struct git_dir *dir);
bool git_changes_stash(const struct git_dir *dir);
/* Whether it is of HEAD, and only keeps the guest on a branch that the host has left. */
bool git_move_only_stays(const struct git_move *move);
/* Whether the host's value is no longer the one that the guest began from, or that cannot be told. */
bool git_host_has_moved(const struct git_move *move);
/* Whether moves of this name land. Others, such as ORIG_HEAD, are a worktree's own business. */
bool git_is_landing_name(const char *name);

/* The held file that stands for a ref in lists of paths, or NULL. */
struct change *git_carrier(struct git_dir *dir, const char *name);

/* A git_ref_reader for the host's refs with the moves made. It ignores `side`. */
struct git_value git_moved_ref(struct git_dir *dir, enum git_side side, const char *name);
struct git_value git_moved_head(struct git_dir *dir);
/* Adds the host's stash, with the guest's changes made. */
void git_moved_stash(struct git_dir *dir, struct strings *entries);
