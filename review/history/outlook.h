/* What a run is shown: the held changes, merged with what the host has done since. It rewrites no layer. */
#pragma once

#include "review/history/seal.h"
#include "review/review.h"

struct outlook_request {
    enum on_conflict on_conflict;
    const struct policy *policy;
    const struct busy_file *busy; /* these stay as they are */
    size_t busy_count;
    bool may_yield;        /* it may seal a step that drops ignored files */
    struct strings *notes; /* gets what the user must be told */
};

/*
 * Needs the lock, and `holdings->own`. Sets `*table` to a memfd with a table to lay over the store's view, or to -1 if
 * none is needed. Returns 0; 1 with `error`, and a table all the same, for a conflict that stops a run; or -1.
 */
int outlook_make(struct holdings *holdings, const struct outlook_request *request, int *table, struct error *error);
