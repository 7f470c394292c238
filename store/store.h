/*
 * A store of held changes: a stack of sealed layers, to which every step, undo, discard and apply adds one.
 *
 *     layers/ID/event    what made the layer, and that command's words
 *     layers/ID/table    its entries, each with the one that it replaced (store/table.h)
 *     layers/ID/index    its entries merged with those of some layers beneath, so that a view needs few tables
 *     layers/ID/NUMBER   content
 *     history            a copy of every event, so that they take one read
 *     open-RUN/          a run's layers until they are sealed (store/run.h)
 *     spare              some disk space, which is given up when there is no other
 *
 * A layer is sealed by renaming its folder. `index` and `history` are made again if they are damaged.
 * Errors are negative errnos.
 */
#pragma once

#include "store/blob.h"
#include "store/draft.h"

#define HELD_LAYERS "layers"

enum held_event_kind {
    HELD_EVENT_STEP,    /* `target` is the step that it repeats, after an undo, or the discard that it takes back */
    HELD_EVENT_YIELD,   /* a step that dropped ignored files for the host's */
    HELD_EVENT_UNDO,    /* of the steps from `target` to `last_target`; `changes` is an apply that lay beneath, or 0 */
    HELD_EVENT_DISCARD, /* of some paths */
    HELD_EVENT_APPLY,   /* `changes` is how many it left to review */
    HELD_EVENT_TAKE_BACK, /* of the discard or apply `target` */
    HELD_EVENT_UPKEEP,    /* `target` is the first event whose content is still kept for undoing, or 0 */
};

/* Events are numbered from 1. */
struct held_event {
    uint64_t layer;
    int64_t time; /* nanoseconds since 1970 */
    uint32_t number, kind;
    uint32_t target;
    union {
        uint32_t last_target;
        uint32_t lost_records; /* of a step: how many of its journal were damaged */
    };
    uint32_t changes;
    uint32_t first_indexed, indexed_rows; /* the events from that one to this are one table, of so many rows */
    uint32_t checksum;
};

struct held_store {
    int folder, layers;
    struct held_event *events;
    size_t count;
    struct held_view view;
    size_t first_damaged; /* the number of an event whose layer has lost something, or 0 */

    bool is_reindexed; /* private: `view` is one table in memory */
};

#define HELD_STORE_CLOSED ((struct held_store){ .folder = -1, .layers = -1 })

/* Opens the store in a folder, and reads nothing yet. Without `creates`, one that is not there is empty. */
MUST_USE int held_store_open(struct held_store *store, const char *folder, bool creates);
void held_store_close(struct held_store *store);
#define AUTO_STORE CLEANUP(held_store_close)

/*
 * Waits for the lock, LOCK_SH or LOCK_EX, and reads the events and the view as they are then. It costs the same however
 * much is held. Gives -ENOENT if the store has been removed, or -EPROTONOSUPPORT for a newer format.
 */
MUST_USE int held_store_lock(struct held_store *store, int how);
/* What has been read stays valid. */
void held_store_unlock(const struct held_store *store);

/* Reads the whole view, so that `first_damaged` is known. */
MUST_USE int held_store_verify(struct held_store *store);

/* A layer's own table. */
MUST_USE int held_open_table(const struct held_store *store, const struct held_event *event, struct table *table);
/* Appends the words of an event's command, each with a NUL. */
MUST_USE int held_read_command(const struct held_store *store, const struct held_event *event, struct buffer *words);
/* Opens content for reading, in a sealed layer or an open one. */
MUST_USE int held_open_blob(const struct held_store *store, const struct held_blob *blob);

/* Words for an error of this folder's functions. */
const char *held_strerror(int error);

/* For the store's own files. */

/* Reads `history`, or the layers' own events if that is damaged. */
MUST_USE int history_load(struct held_store *store);
/* A crash between these two leaves `history` to be made again. */
void history_expect_event(const struct held_store *store, bool is_durable);
void history_append(const struct held_store *store, const struct held_event *event);
/* Completes the event's checksum, and writes it with the words. */
MUST_USE int history_write_event(int fd, struct held_event *event, const struct buffer *words);

/* Opens store->view. */
MUST_USE int index_load(struct held_store *store);
/* Decides how far down the index of a new layer reaches, and writes it into that layer's folder if it needs one. */
MUST_USE int index_write(struct held_store *store, int folder, struct held_event *event, bool is_durable);
/* Removes the indexes that a sealed layer's has replaced. */
void index_clear_beneath(const struct held_store *store, const struct held_event *event);
int held_open_in_layer(const struct held_store *store, uint64_t layer, const char *name);
