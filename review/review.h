/* Review of held changes: all that the launcher and the front ends need of it. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/channel.h"
#include "policy/policy.h"
#include "state/state.h"

/* A run. Functions that take an `error` return 0, or -1 with it filled in, unless they say otherwise. */

struct review_run;

struct run_options {
    struct state_request paths;
    enum on_conflict on_conflict;
    bool keeps; /* otherwise it sees what is held, and its own changes vanish */
    bool lists; /* but review_list_changes() can list them */
    bool is_quiet;
};

/* The descriptors that follow a struct view_answer. */
struct run_view {
    int fds[CHANNEL_MAX_FDS];
    size_t count;
};

void run_view_close(struct run_view *view);

/*
 * Joins the sandbox's store, merges the host's edits into a first view, and completes the policy, which it borrows. It
 * tells the user what they must know. Gives NULL with `error`, as for a conflict.
 */
struct review_run *review_begin_run(const struct sandbox_state *state, struct policy *policy,
                                    const struct run_options *options, struct error *error);
/* The file gofer's folders, which the caller closes. Returns 0 or a negative errno. */
int review_open_folders(const struct review_run *run, int *layers, int *own);
void review_take_first_view(struct review_run *run, struct run_view *view);
/* Names the command that changes are put down to, unless they are sealed as another's. Each word ends with a NUL. */
void review_note_command(struct review_run *run, const struct buffer *words);

/* A file that a guest of a running sandbox has in use. */
struct busy_file {
    const char *key;   /* or "" */
    uint64_t number;   /* of its content, if that must move on to the next layer; or 0 */
    bool is_only_read; /* no guest can still write it */
    bool is_named;     /* by the journal */
};

/* One pause of the sentry, between commands. */
struct run_turn {
    bool seals, starts_command;
    enum on_conflict on_conflict;
    const struct buffer *words; /* of the command that has ended, or NULL */
    const struct busy_file *busy;
    size_t busy_count;

    bool has_sealed, has_failed;
    struct run_view view; /* empty if the sentry's is still right */
    struct strings notes; /* for the user */
};

/* Returns 0; 1 with `error` for a conflict that stops a command; or -1. */
int review_take_turn(struct review_run *run, struct run_turn *turn, struct error *error);
/* Once the sentry has gone: seals the last step, and says what is held and what to type next. */
void review_end_run(struct review_run *run);
uint32_t review_run_number(const struct review_run *run);
/* NULL is allowed. */
void review_free_run(struct review_run *run);

/* The `changes` of --result, or NULL. `also` is 0, or the number of a run that keeps nothing. */
json_t *review_list_changes(const struct sandbox_state *state, uint32_t also);

/*
 * Writes the patch for an agent to read: binary files and files that the host has changed since are only named, and
 * so is what a patch cannot say. The sandbox may be running.
 */
int review_write_patch(const struct sandbox_state *state, FILE *out, struct error *error);

/* Finding a sandbox. */

enum sandbox_need {
    NEED_CHANGES, /* the latest that holds some */
    NEED_CHANGES_OR_HOME,
    NEED_TO_APPLY,   /* the same, but never another than the user was shown */
    NEED_TO_DISCARD, /* the same, but not a named one for a repeated command */
    NEED_HISTORY,    /* the latest that has any */
    NEED_APPLIED,    /* the one that was last applied */
};

/* Opens the named sandbox or, for NULL, one of the current workspace. Returns 1; 0 if there is none; or -1 with
 * `error`, or -2 with it if the user must name one. */
int review_find_sandbox(struct sandbox_state *state, const char *name, enum sandbox_need need, struct error *error);
void review_say_nothing_is_held(void);

/* Negative if its changes cannot be read. */
long review_count_changes(const struct sandbox_state *state);
/* False for one that lasts only for the sake of undoing. */
bool review_is_in_use(const struct sandbox_state *state);

/* Commands. Each speaks to the user, and returns an exit status. A state that is STATE_CLOSED holds nothing. */

/*
 * Has a running sandbox seal its open layer and take a new view. Adds to `busy` the keys of the files that its guests
 * can still write. It fails while a command is in flight there.
 */
typedef int sandbox_settler(const char *name, struct strings *busy, struct error *error);

enum diff_form {
    DIFF_PATCH,
    DIFF_STAT,
    DIFF_JSON,
};

struct review_request {
    char **paths;    /* it ends with NULL, or is NULL for every change */
    bool is_for_all; /* ignored files too */
    bool is_forced, chooses_hunks;
    const char *branch;
    enum diff_form form;
    bool has_step;
    size_t step;
    sandbox_settler *settle;
};

int review_diff(const struct sandbox_state *state, const struct review_request *request);
int review_log(const struct sandbox_state *state, const struct review_request *request);
int review_apply(const struct sandbox_state *state, const struct review_request *request);
int review_undo_apply(const struct sandbox_state *state, const struct review_request *request);
/* Takes back the last step, or all after `step`. */
int review_undo(const struct sandbox_state *state, const struct review_request *request);
int review_undo_undo(const struct sandbox_state *state, const struct review_request *request);
/* Without paths, the whole sandbox. */
int review_discard(struct sandbox_state *state, const struct review_request *request);
/* Of the named sandbox or, for NULL, in the current workspace. */
int review_undo_discard(const char *name, const struct review_request *request);
int review_prune(bool is_for_all);
