/* A sandbox's store, opened for review. Functions that take an `error` return 0, or -1 with it filled in. */
#pragma once

#include "state/state.h"
#include "store/run.h"

struct holdings {
    struct sandbox_state state; /* of the sandbox that has the store, which others may share */
    struct held_store store;
    struct held_run own;  /* once holdings_begin() has made it */
    uint64_t shown_areas; /* of a run: a bit for each area that it has, from HELD_AREA_FIRST_VOLUME on */
    bool has_unsealed;    /* the disk had no room to seal what a killed run left */
};

#define HOLDINGS_CLOSED ((struct holdings){ STATE_CLOSED, HELD_STORE_CLOSED, HELD_RUN_CLOSED })

/*
 * Opens and locks the store, migrates one of format 1, and seals what killed runs left. A sandbox that has no store
 * holds nothing, unless `creates`. Call holdings_close() either way.
 */
MUST_USE int holdings_open(struct holdings *holdings, const struct sandbox_state *state, bool creates,
                           struct error *error);
/* Locks it again after held_store_unlock(). All that was read from it before is then invalid. */
MUST_USE int holdings_lock(struct holdings *holdings, struct error *error);
/* Gives up the lock while the user is asked something, and takes it again. That fails if a layer was sealed meanwhile.
 */
void holdings_pause(const struct holdings *holdings);
MUST_USE int holdings_resume(const struct holdings *holdings, struct error *error);
/* Drops what `own` has not sealed. */
void holdings_close(struct holdings *holdings);
#define AUTO_HOLDINGS CLEANUP(holdings_close)

/* Readies `own` for writing layers. The arguments are as for held_run_begin(). */
MUST_USE int holdings_begin(struct holdings *holdings, struct held_about about, const struct buffer *words,
                            struct error *error);

/*
 * Completes a draft, and seals the open layer of `run` with it. If the disk is full, it gives up the spare space, and
 * tries again. `words` may be NULL. Returns 0 or a negative errno.
 */
MUST_USE int holdings_seal(struct held_run *run, struct held_draft *draft, struct held_event event,
                           const struct buffer *words, bool is_durable);

/* Words a negative errno from the store, and returns -1. */
int holdings_fail(const struct holdings *holdings, const char *doing, int result, struct error *error);

/* Says so if damage has been found, and returns whether it has. */
bool holdings_say_damage(const struct holdings *holdings);

/* How many runs but `own` have a folder. If `names` is not NULL, it gets the sandbox of each live one that keeps
 * changes. */
size_t holdings_count_runs(struct holdings *holdings, struct strings *names);

/* Whether anything is held, sealed or not: that is for review or, with `counts_home`, at all. */
bool holdings_have_anything(struct holdings *holdings, bool counts_home);

/* The host folder that an area lies over, or NULL. */
const char *holdings_root(const struct holdings *holdings, char area);

/* Whether a run of the sandbox has been shown secrets. */
bool holdings_were_shown(const struct holdings *holdings);
MUST_USE int holdings_note_shown(const struct holdings *holdings);

/* migrate.c: turns each journal of format 1 into the open layer of a run that was killed. Returns 0 or an errno. */
MUST_USE int migrate_store(struct holdings *holdings);
