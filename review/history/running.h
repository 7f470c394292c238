/* Altering a store that sandboxes may be running on. */
#pragma once

#include "review/holdings.h"
#include "review/review.h"

#define EXIT_INCOMPLETE 1

struct alteration {
    const struct review_request *request;
    const struct sandbox_state *named; /* which may only share the store */
    struct strings busy;               /* the keys of files that a guest can still write */
    size_t known_events;               /* how many there were before the running sandboxes sealed what they had */
    uint32_t apply;                    /* the event of the apply that steps are undone for the sake of, or 0 */
};

/* It has the lock, and `holdings->own`. Returns an exit status, or -1 with `error`. */
typedef int store_alterer(struct holdings *holdings, const struct alteration *alteration, struct error *error);

/* Has each running sandbox seal its open layer, calls `alter`, and has them take the new view. Returns an exit status.
 */
int running_alter(const struct sandbox_state *state, const struct review_request *request, store_alterer *alter);

/* Returns 0, or -1 with `error` if the draft would take a file from under a guest that can still write it. */
int running_check_draft(const struct alteration *alteration, const struct held_draft *draft, struct error *error);
