/* Sealing: turning a run's journal into a step. It costs what the step changed. */
#pragma once

#include "review/holdings.h"
#include "review/review.h"

struct seal_request {
    const struct buffer *words; /* the command's, or NULL for the run's own */
    const struct busy_file *busy;
    size_t busy_count;
    struct strings *notes;   /* gets what the user must be told */
    struct strings *summary; /* NULL, or gets what is held and what to type next */
    struct held_draft *keys; /* NULL, or gets every key that the journal speaks of */
};

/*
 * Needs the lock. Returns 1 if the run has gone on to its next layer, with or without a step; 0 if it has no journal;
 * or a negative errno, and then the open layer is as it was.
 */
int seal_layer(struct holdings *holdings, struct held_run *run, const struct seal_request *request);

/* Adds what the open layer has so far to a draft, and writes nothing. Returns 0 or a negative errno. */
int seal_preview(struct held_run *run, struct held_draft *draft);
