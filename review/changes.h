/* A sandbox's held changes, each set against what the host has at that path now. */
#pragma once

#include "policy/policy.h"
#include "review/host_tree.h"
#include "state/state.h"
#include "store/store.h"

/* The areas that are reviewed come first in enum held_area. */
#define REVIEWED_AREAS HELD_AREA_HOME

enum change_kind {
    CHANGE_NONE,    /* the host has it already, or it is nothing that could land */
    CHANGE_TOUCHED, /* the same but for its times or extended attributes */
    CHANGE_ADDED,
    CHANGE_MODIFIED,
    CHANGE_DELETED,
};

struct area {
    enum held_area which;
    struct held_store store;
    struct host_tree host;
    const char *root;
    size_t mount_index; /* in the set's `rules` */
    char *prefix;       /* makes a path of the store into one to show */
};

struct change {
    struct area *area;
    struct held_change *held;
    struct change *parent; /* the folder above it, if that is held */
    enum change_kind kind;
    struct stat host;        /* all zero if the host has nothing there */
    const char *git_path;    /* within a git directory: the path from there, and "" for the directory itself */
    const char *conflict;    /* why it should not land unforced, or NULL */
    const char *risk;        /* what would run it on the host, or NULL */
    struct masking *masking; /* if the host's file has secrets; see masking.h */
    bool is_unreachable;     /* even by force: a hidden file is there, or a folder above it is a folder no more */
    bool is_ignored;         /* by git; see ignored.h */
    bool holds_changes;      /* a folder with a change beneath it */

    bool is_selected; /* all are, until select_paths() */

    /* For apply. */
    bool is_named, is_named_itself; /* the first also as a part of what would run on the host */
    bool is_withheld;               /* for the sake of a secret, at its path or above */
    bool is_left;                   /* it, or something beneath it, stays held */
};

struct change_set {
    const struct sandbox_state *state;
    struct area areas[REVIEWED_AREAS];
    struct change *changes; /* area by area, a folder before what it holds */
    size_t count;
    struct policy rules; /* the hides of every run so far, and what `screen` needs */
    struct screen *screen;
    bool may_hold_shown;    /* some run of the sandbox may have been shown secrets */
    bool may_hold_unmasked; /* and what it wrote has not been masked since */
};

/* `runs` is as for review_list_changes(). Returns 0, or -1 with `error`. Call change_set_close() either way. */
int change_set_load(struct change_set *set, const struct sandbox_state *state, const struct held_run *const *runs,
                    struct error *error);
/* A zeroed set is allowed. */
void change_set_close(struct change_set *set);
#define AUTO_CHANGE_SET CLEANUP(change_set_close)

/* Rewrites the stores without the changes whose `held->forget` is set. Needs the sandbox's lock. */
int change_set_save(struct change_set *set, struct error *error);
/* Whether anything is held that is not marked `forget`. */
bool change_set_holds_anything(const struct change_set *set);

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a declared name
#define for_each_change(item, set) \
    for (struct change *item = (set)->changes; item && item < (set)->changes + (set)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

static inline bool change_is_real(const struct change *change)
{
    return change->kind > CHANGE_TOUCHED;
}

/* The mode that the path is to have, or 0 if it is to go. */
static inline mode_t change_mode(const struct change *change)
{
    if (change->held->kind == HELD_DELETED)
        return 0;
    mode_t mode = change->held->node.mode;
    /* A tool that rewrites a file of secrets must not open it to others. */
    if (change->masking && S_ISREG(mode) && S_ISREG(change->host.st_mode))
        mode &= change->host.st_mode | S_IFMT | S_IRWXU;
    return S_ISDIR(mode) ? mode : mode & ~(mode_t)(S_ISUID | S_ISGID);
}

/* The two sides of a change to a regular file, unmasked. Each gives a read-only descriptor, or a negative errno. */
int change_open_old(const struct change *change);
int change_open_new(const struct change *change);
/* Appends the text of the link that the change replaces. Returns 0 or a negative errno. */
int change_read_old_link(const struct change *change, struct buffer *text);

/* Whether a person is told of it. A folder that comes or goes with its content is not worth a line of its own. */
bool change_is_listed(const struct change *change);
/* "added", "modified" or "deleted". */
const char *change_kind_name(const struct change *change);
/* Replaces the buffer's text by the path to show, and returns it: from the top of the repository, if there is one. */
const char *change_path(const struct change *change, struct buffer *path);

struct change_counts {
    size_t total; /* of listed changes */
    size_t added, modified, deleted, in_git;
    size_t conflicts;
};

/* Those in a git directory count as `in_git` and not by their kind. */
struct change_counts change_set_count(const struct change_set *set);
