/* A store's events as the user knows them: numbered steps, some of them undone. */
#pragma once

#include "review/changes.h"
#include "support/strings.h"

/* How long a discard or an apply can be taken back. */
#define UNDO_LIFETIME (INT64_C(7) * 24 * 3600 * 1000000000)

struct timeline {
    struct fate {
        uint32_t undone_by;          /* of a step: the number of that event, or 0 */
        bool is_restored;            /* an undone step has been repeated, or a discard or an apply taken back */
    } * fates;                       /* by an event's number */
    const struct held_event **steps; /* those that `log` lists: since all was last applied, and not undone */
    size_t count;
};

/* It leads into the store's events. Returns 0 or -ENOMEM. */
MUST_USE int timeline_read(struct timeline *timeline, const struct held_store *store);
void timeline_free(struct timeline *timeline);
#define AUTO_TIMELINE CLEANUP(timeline_free)

/* The latest event of this kind that can still be taken back, or NULL. A yield counts as a discard. */
const struct held_event *timeline_last(const struct timeline *timeline, const struct held_store *store,
                                       enum held_event_kind kind);

/* What a sorted draft does to the paths that a person would count. */
uint32_t steps_count_changes(const struct held_draft *draft);
/* Those of a set's that are only git's objects, logs and the like. */
uint32_t steps_count_unlisted(const struct change_set *set);
/* Adds the lines that sum up a set that is about to be sealed. */
void steps_summarise(const struct change_set *set, struct strings *lines);
/* Adds the last of them alone, which says what to type next. */
void steps_advise(const char *name, struct strings *lines);

/* Appends an event's command as a shell would take it. */
void steps_describe(const struct held_store *store, const struct held_event *event, struct buffer *text);
