/* A sandbox's held changes, each set against what the host has at that path now. */
#pragma once

#include <string.h>

#include "policy/policy.h"
#include "review/holdings.h"
#include "review/host_tree.h"

/* The workspace, its git directory and the volumes. */
#define REVIEWED_AREAS (2 + HELD_MOST_VOLUMES)

enum change_kind {
    CHANGE_NONE,    /* the host has it already, or it is nothing that could land */
    CHANGE_TOUCHED, /* the same but for its times or extended attributes */
    CHANGE_ADDED,
    CHANGE_MODIFIED,
    CHANGE_DELETED,
};

struct area {
    char which; /* an enum held_area */
    struct change_set *set;
    struct host_tree host;
    const char *root;
    size_t mount_index; /* in the set's `rules` */
    char *prefix;       /* makes a path of the store into one to show */
};

struct change {
    struct area *area;
    struct held_entry *held; /* in the set's draft */
    struct change *parent;   /* the folder above it, if that is held */
    enum change_kind kind;
    struct stat host;        /* all zero if the host has nothing there */
    const char *git_path;    /* within a git directory: the path from there, and "" for the directory itself */
    const char *conflict;    /* why it should not land unforced, or NULL */
    const char *risk;        /* what would run it on the host, or NULL */
    struct masking *masking; /* if the host's file has secrets; see masking.h */
    bool is_unreachable;     /* even by force: a hidden file is there, or a folder above it is a folder no more */
    bool is_ignored;         /* by git; see ignored.h */
    bool alters_attributes;  /* the extended ones of a file or a folder that stays in place */
    bool holds_changes;      /* a folder with a change beneath it */

    bool is_damaged; /* its content is not what was sealed; `conflict` says so */
    bool is_checked;

    /* Where the host has moved on. */
    bool host_has_moved; /* it has neither what the guest saw nor what the guest left */
    bool is_spent;       /* nothing of the guest's is left in it, so a run is shown the host's file */
    bool lacks_source;   /* it was moved, and the host file that has its content cannot be used */
    bool is_merged;      /* `merged` has both sides' edits, masked as the guest would see them */
    struct buffer merged;
    mode_t merged_mode; /* the host's new mode, if the guest kept the old one or `apply -p` refused the guest's; or 0 */

    struct change *tied;          /* a ring of the changes that land only together; or NULL. See ties.h */
    struct change *moved;         /* the other half of a rename, once moves_pair() has looked; or NULL */
    const struct held_entry *was; /* in history: the entry that it replaced */

    /* In a git directory; see git/git.h. */
    struct git_dir *git_dir;
    bool is_gits;     /* it never lands as a file */
    bool is_unlisted; /* it tells a person nothing, as an object or a reflog does not */

    bool is_selected; /* all are, until select_paths() */
    bool is_folded;   /* it is ignored, and was not asked for */

    /* For apply. */
    bool is_named, is_named_itself; /* the first also as a part of what would run on the host */
    bool is_withheld;               /* for the sake of a secret, at its path or above */
    struct buffer chosen;           /* if it has data: the part of the new text that is to land, as `apply -p` chose */
    bool is_left;                   /* it, or something beneath it, stays held */
};

enum set_purpose {
    SET_FOR_REVIEW,  /* all that is held */
    SET_FOR_SEAL,    /* what one step changed */
    SET_FOR_VIEW,    /* where the host has moved, before a run */
    SET_FOR_HISTORY, /* one step, against what it started from: `host` then describes that */
};

/* It may have only some of the held paths, but always the folders above them. */
struct change_set {
    enum set_purpose purpose;
    struct holdings *holdings;
    const struct sandbox_state *state;
    struct held_draft draft;
    struct area areas[REVIEWED_AREAS], home; /* no change is in `home` */
    struct change *changes;                  /* area by area, a folder before what it holds */
    size_t count;
    struct policy rules; /* the hides of every run so far, and what `screen` needs */
    struct screen *screen;
    struct git_dir *git_dirs;
    bool may_hold_shown;    /* some run of the sandbox may have been shown secrets */
    bool may_hold_unmasked; /* and the set has what it wrote, which sealing is still to mask */

    /* For a seal or a view; see amend.h. */
    struct held_run *run;
    struct held_draft *amendments;

    bool has_undo; /* for apply: something lands, or a killed one has begun to */

    struct holdings *owned; /* private */
};

/*
 * Opens the sandbox's store, and loads all that it holds, sealed or not. `also` is 0, or a run whose changes are to be
 * included although they will vanish. It keeps no lock. Returns 0, or -1 with `error`, as do the next two.
 */
int change_set_load(struct change_set *set, const struct sandbox_state *state, uint32_t also, struct error *error);
/* The same from a store that is open. Unless `is_sealed_only`, it has what running sandboxes have not sealed yet. */
int change_set_load_from(struct change_set *set, struct holdings *holdings, bool is_sealed_only, struct error *error);
/* The changes of one step, from 1. */
int change_set_load_step(struct change_set *set, const struct sandbox_state *state, size_t step, struct error *error);

/* To make any other: begin, put entries into `draft`, and examine. That returns 0, or -1 with `error`. */
void change_set_begin(struct change_set *set, struct holdings *holdings, enum set_purpose purpose);
int change_set_examine(struct change_set *set, struct error *error);
/* Only opens the areas, and makes a change of each entry. */
int change_set_list(struct change_set *set, struct error *error);
/* Opens the store for a set that is to close it. NULL with `error`. */
struct holdings *change_set_open_store(struct change_set *set, const struct sandbox_state *state, struct error *error);

/* A zeroed set is allowed. Call it after any of the above, whatever they return. */
void change_set_close(struct change_set *set);
#define AUTO_CHANGE_SET CLEANUP(change_set_close)

/* Never NULL for a letter that a key of the store has. */
struct area *change_set_area(const struct change_set *set, char which);
/* The first change of the area that does not sort before a path in it, or else the one after the area's last. */
struct change *change_set_seek(const struct change_set *set, const struct area *area, const char *path);
/* The set's change at a path, or NULL. */
struct change *area_find_change(const struct area *area, const char *path);
/* Replaces the buffer's text by the key of a path, which may be "", and returns it. */
const char *area_key(const struct area *area, const char *path, struct buffer *key);

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a declared name
#define for_each_change(item, set) \
    for (struct change *item = (set)->changes; item && item < (set)->changes + (set)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

static inline bool change_is_real(const struct change *change)
{
    return change->kind > CHANGE_TOUCHED;
}

/* Whether the host's file is to stay in place, with only another mode, time or attribute. */
static inline bool change_keeps_content(const struct change *change)
{
    return held_borrows(change->held) && strcmp(change->held->source, change->held->key) == 0;
}

/* The mode that the path is to have, or 0 if it is to go. */
static inline mode_t change_mode(const struct change *change)
{
    if (change->held->kind == HELD_DELETED)
        return 0;
    mode_t mode = change->merged_mode ?: change->held->node.mode;
    /* A tool that rewrites a file of secrets must not open it to others. */
    if (change->masking && S_ISREG(mode) && S_ISREG(change->host.st_mode))
        mode &= change->host.st_mode | S_IFMT | S_IRWXU;
    return S_ISDIR(mode) ? mode : mode & ~(mode_t)(S_ISUID | S_ISGID);
}

/* Whether some run of the sandbox had this host path hidden. */
bool area_hides(const struct area *area, const char *path);
/* Whether the host's file is one that no guest has seen, whatever its sentry claims. It is then never read. */
bool change_meets_hidden_file(const struct change *change);

/* The two sides of a change to a regular file, unmasked. Each gives a read-only descriptor, or a negative errno. */
int change_open_old(const struct change *change);
int change_open_new(const struct change *change);
/* Appends the text of the link that the change replaces. Returns 0 or a negative errno. */
int change_read_old_link(const struct change *change, struct buffer *text);

/* The host's file as the guest first saw it, masked if the guest saw it so. -ENODATA if that was not kept. */
int change_open_base(const struct change *change);
/* Reads all of the new side, and marks the change if that is damaged. Returns whether it is whole. */
bool change_verify(struct change *change);

/* The held entry at any path of an area, in the set or not. Its key lasts only as long as the set has it. */
struct held_entry area_look(const struct area *area, const char *path);
/* Opens a held regular file. Gives -ENOENT if the guest has none there, and -ENODATA if nothing is held. */
int area_open_held(const struct area *area, const char *path);
/* Opens a folder's note (amend.h), or gives -ENODATA. */
int area_open_note(const struct area *area, const char *folder);
/* Visits each held entry beneath a folder, or beneath "" for all, until `visit` returns other than 0. Notes aside. */
int area_for_each_held(const struct area *area, const char *folder,
                       int (*visit)(void *context, const struct held_entry *entry), void *context);
/* Opens sealed or open content. -EBADMSG if it is missing, or has another size or, if `reads`, another hash. */
int open_blob(const struct held_store *store, const struct held_blob *blob, bool reads);
/* Appends content of up to HELD_BASE_MAX. -ENODATA if it was not kept. */
int read_blob(const struct held_store *store, const struct held_blob *blob, struct buffer *text);

/* Whether a person is told of it. A folder that comes or goes with its content is not worth a line of its own. */
bool change_is_listed(const struct change *change);
/* "added", "modified" or "deleted". */
const char *change_kind_name(const struct change *change);
/* Replaces the buffer's text by the path to show, and returns it: from the top of the repository, if there is one. */
const char *change_path(const struct change *change, struct buffer *path);

struct change_counts {
    size_t total; /* of listed changes */
    size_t added, modified, deleted, in_git;
    size_t conflicts, ignored;
};

/* Those in a git directory count as `in_git`, ignored ones as `ignored`, and neither by their kind. */
struct change_counts change_set_count(const struct change_set *set);
