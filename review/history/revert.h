/* Taking layers back, and repeating them. Each only ever adds a layer. Those with an `error` return 0, or -1 with it.
 */
#pragma once

#include "review/history/running.h"
#include "review/history/steps.h"

/*
 * Puts into a draft what a layer replaced, at each path that still has what the layer left. `*passed` grows by the
 * number of files that have not.
 */
int revert_layer(struct holdings *holdings, const struct held_event *event, struct held_draft *draft, size_t *passed,
                 struct error *error);

/* Seals one layer that undoes the timeline's steps from the index `first` up to `end`. */
int revert_steps(struct holdings *holdings, const struct alteration *alteration, const struct timeline *timeline,
                 size_t first, size_t end, struct error *error);

/* Seals again, one by one, the steps that the event of that number undid. Returns how many, or -1. */
int repeat_steps(struct holdings *holdings, const struct alteration *alteration, uint32_t undo, struct error *error);

/* Seals a layer with what a discard dropped, merged with what has been done to those paths since. */
int restore_discarded(struct holdings *holdings, const struct alteration *alteration, const struct held_event *discard,
                      struct error *error);
