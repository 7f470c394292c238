/* A run's hold on the state folder: its sandbox, and that sandbox's stores of held changes. */
#pragma once

#include "settings/settings.h"
#include "state/state.h"
#include "state/workspace.h"
#include "store/store.h"
#include "support/json.h"

struct stores {
    struct sandbox_state state; /* its name is NULL if the run keeps nothing and could have no folder */
    struct held_run *runs;      /* by index in the policy's mounts */
    enum held_run_mode mode;
    size_t begun;     /* the mounts before this index have their run begun, if they are held */
    bool is_reviewed; /* this run's changes are kept for review */
    int git_index;    /* then, from review_begin_run() */
    bool is_spare;    /* the sandbox holds nothing, and goes when the run ends */
};

/* Finds or makes the sandbox, and locks it. Call stores_close() either way. */
int stores_claim(struct stores *stores, const struct settings *settings, const struct workspace *workspace,
                 struct error *error);

/* Opens a store for each held mount of the finished policy, and says so if the run goes on from earlier changes. */
int stores_begin(struct stores *stores, const struct settings *settings, struct error *error);

/* Once the gofer has ended: says what is held and what to type next. */
void stores_summarise(struct stores *stores, const struct settings *settings);

/* The `changes` of --result, or NULL for none. */
json_t *stores_list_changes(const struct stores *stores, const struct policy *policy);

/* Removes a sandbox that there is no reason to keep, and drops the lock. */
void stores_close(struct stores *stores, const struct settings *settings);
