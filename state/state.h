/*
 * The sandboxes that are running or hold changes. Each is a folder under $XDG_STATE_HOME/agentsentry/sandboxes:
 *
 *     NAME/record         what it is, with a format version; its time of modification is that of the latest run
 *     NAME/workspace/     a store of held changes (store/store.h) for each enum held_area
 *     NAME/git/
 *     NAME/home/
 *     NAME/hidden         what its runs had hidden (review/hidden.h)
 *     NAME/masked         there until a run of it is shown a secret (review/shown.h)
 *     NAME/masked-again   there once what such a run wrote has been masked
 *     NAME/copied/        the real text of those files (review/copied.h)
 *     NAME/control        while it runs: the control socket (docs/internals/control.md)
 *     NAME/exit           the exit status of its latest run (state/ending.h)
 *     NAME/log/           the output of its latest detached run (cli/life/log_file.h)
 *
 * Whoever runs a sandbox or alters its stores holds an exclusive flock() on its folder.
 * Functions that take an `error` return 0, or -1 with it filled in.
 */
#pragma once

#include <limits.h>

#include "base/error.h"

#define STATE_SOCKET "control"
#define STATE_LOG "log"

enum held_area {
    HELD_AREA_WORKSPACE,
    HELD_AREA_GIT,  /* the git directory of a linked worktree or a submodule, which lies outside the workspace */
    HELD_AREA_HOME, /* of a named sandbox; never reviewed */
    HELD_AREA_COUNT,
};

struct sandbox_state {
    char *name;
    char *folder;
    char *workspace;      /* a host path, or NULL */
    char *git_directory;  /* the host path that HELD_AREA_GIT lies over, or NULL */
    char *repository;     /* the top of the git repository that contains the workspace, or NULL */
    bool named;           /* by --name: it lasts until it is discarded, for the sake of its $HOME */
    bool running;         /* someone else held the lock when it was read */
    bool is_new;          /* state_claim() made it */
    bool has_passed_over; /* state_claim() found a detached one of this workspace running */
    int64_t last_run;     /* nanoseconds since 1970 */
    int lock;             /* -1 unless we hold it */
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
void state_list_free(struct state_list *list);

/* Reads the sandbox of this name, without locking it. */
int state_open(struct sandbox_state *state, const char *name, struct error *error);

/* What `running` would be now. */
bool state_is_running(const struct sandbox_state *state);

/* Takes the lock, or says that the sandbox is running. */
int state_lock(struct sandbox_state *state, struct error *error);

/* What a run is about. Any member may be NULL. */
struct state_request {
    const char *name, *workspace, *git_directory, *repository;
};

/* Locks the sandbox that a run goes on from: the named one, or the workspace's latest idle one, or else a new one. */
int state_claim(struct sandbox_state *state, const struct state_request *request, struct error *error);

/* The folder of one store, which need not exist. */
void state_store_path(const struct sandbox_state *state, enum held_area area, char path[static PATH_MAX]);

/* Deletes a locked sandbox, with all that it holds. */
int state_remove(struct sandbox_state *state, struct error *error);
/* The same for one that holds nothing, except that a log is kept until it is discarded. No run goes on from that. */
int state_retire(struct sandbox_state *state, struct error *error);

/* Drops the lock and frees the strings. */
void state_close(struct sandbox_state *state);

#define STATE_CLOSED ((struct sandbox_state){ .lock = -1 })
#define AUTO_STATE CLEANUP(state_close)
