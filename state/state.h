/*
 * The sandboxes that are running or hold changes. Each is a folder under $XDG_STATE_HOME/agentsentry/sandboxes:
 *
 *     NAME/record         what it is, with a format version; its time of modification is that of the latest run
 *     NAME/layers/        with `history`, `spare` and open-N/: its store (store/store.h)
 *     NAME/undo-N/        what an apply replaced (review/apply/replaced.h)
 *     NAME/seen           what the last diff showed (review/seen.h)
 *     NAME/hidden         what its runs had hidden (review/hidden.h)
 *     NAME/was-shown      there once a run of it has been shown a secret
 *     NAME/copied/        the real text of the files that such a run wrote (review/copied.h)
 *     NAME/control        while it runs: the control socket (docs/internals/control.md)
 *     NAME/exit           the exit status of its latest run (state/ending.h)
 *     NAME/log/           the output of its latest detached run (cli/life/log_file.h)
 *
 * Whoever runs a sandbox holds an exclusive flock() on its folder. A run beside the workspace's own sandbox gets
 * another name and folder, and shares that one's store. Functions that take an `error` return 0, or -1 with it filled
 * in.
 */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "support/strings.h"

#define STATE_SOCKET "control"
#define STATE_LOG "log"

#define STATE_MOST_VOLUMES 26

struct sandbox_state {
    char *name;
    char *folder;
    char *workspace;        /* a host path, or NULL */
    char *git_directory;    /* the workspace's, if it lies outside that; or NULL */
    char *repository;       /* the top of the git repository that contains the workspace, or NULL */
    struct strings volumes; /* the host paths of those that have been held */
    char *holder;           /* the name of the sandbox whose store it shares, or NULL */
    bool named;             /* by --name: it lasts until it is discarded */
    bool is_fleeting;       /* made for a run with --rm, so no other run goes on from it */
    bool is_of_format_1;    /* its store is still to be migrated */
    bool running;           /* someone else held the lock when it was read */
    bool is_new;            /* state_claim() made it */
    int64_t last_run;       /* nanoseconds since 1970 */
    int64_t discarded_at;   /* the same, or 0; see discarded.h */
    int lock;               /* -1 unless we hold it */
};

struct state_list {
    struct sandbox_state *items; /* the latest first */
    size_t count;
};

/* $XDG_STATE_HOME/agentsentry, which need not exist. */
int state_root(char path[static PATH_MAX], struct error *error);

/* Refuses a name that could not be a folder's, or could be taken for a flag. */
int state_check_name(const char *name, struct error *error);

/* Every sandbox, or those of one workspace. One in a format that we do not know is left out. */
int state_list(struct state_list *list, const char *workspace, struct error *error);
/* Moves all of `more` into the list, and sorts that. Returns 0 or -ENOMEM. */
MUST_USE int state_list_join(struct state_list *list, struct state_list *more);
void state_list_free(struct state_list *list);

/* Reads the sandbox of this name, without locking it. */
int state_open(struct sandbox_state *state, const char *name, struct error *error);
int state_open_even_if_damaged(struct sandbox_state *state, const char *name, struct error *error);
/* Reads the sandbox that has this one's store, which is mostly itself. */
int state_open_holder(struct sandbox_state *holder, const struct sandbox_state *state, struct error *error);

/* For a locked sandbox that shares a store: the number of its run there, or 0. */
MUST_USE int state_note_run(const struct sandbox_state *state, uint32_t run);
uint32_t state_recall_run(const struct sandbox_state *state);

/* What `running` would be now. */
bool state_is_running(const struct sandbox_state *state);

/* Takes the lock, or says that the sandbox is running. */
int state_lock(struct sandbox_state *state, struct error *error);

/* What a run is about. Any member may be NULL. */
struct state_request {
    const char *name, *workspace, *git_directory, *repository;
    const struct strings *volumes;
    bool is_fleeting;
};

/* Locks the sandbox that a run goes on from: the named one, or the workspace's own, or else a new one. */
int state_claim(struct sandbox_state *state, const struct state_request *request, struct error *error);

/* Deletes a locked sandbox, with all that it holds. */
int state_remove(struct sandbox_state *state, struct error *error);
/* The same, but it leaves one whose store another is running on, and then returns 1. */
int state_remove_unless_shared(struct sandbox_state *state, struct error *error);
/* Drops the lock. The last run to end removes a sandbox that has no layer and no log. One that stays gets `ending`, as
 * by ending_record(). */
int state_release(struct sandbox_state *state, int ending, struct error *error);

/* Drops the lock and frees the strings. */
void state_close(struct sandbox_state *state);

#define STATE_CLOSED ((struct sandbox_state){ .lock = -1 })
#define AUTO_STATE CLEANUP(state_close)
