/* A run's hold on the state folder: its sandbox, and that sandbox's store of held changes. */
#pragma once

#include "gofer/file/file_gofer.h"
#include "review/review.h"
#include "settings/settings.h"
#include "state/workspace.h"

struct stores {
    struct sandbox_state state; /* its name is NULL if the run keeps nothing and could have no folder */
    struct run_options options;
    struct review_run *run; /* NULL if no mount is held, or there is nothing to keep and nothing to see */
    struct file_gofer_store folders;
    char directory[PATH_MAX]; /* what stands for the workspace where only volumes are held */
};

#define STORES_CLOSED ((struct stores){ STATE_CLOSED, .folders = FILE_GOFER_NO_STORE })

/* Finds or makes the sandbox, and locks it. Call stores_close() either way. */
int stores_claim(struct stores *stores, const struct settings *settings, const struct workspace *workspace,
                 struct error *error);

/* Whether $HOME is held too, and so lasts with the sandbox. */
bool stores_hold_home(const struct stores *stores);

/* Joins the store for the held mounts of the finished policy, and completes that. */
int stores_begin(struct stores *stores, struct settings *settings, struct error *error);

/* Once the gofer has ended: seals the last step, and says what is held and what to type next. */
void stores_summarise(struct stores *stores);

/* The `changes` of --result, or NULL for none. */
json_t *stores_list_changes(const struct stores *stores);

/*
 * Removes a sandbox that there is no reason to keep, or else records `ending`, and drops the lock. That is the exit
 * status, or ENDING_UNKNOWN if the run never started.
 */
void stores_close(struct stores *stores, const struct settings *settings, int ending);
