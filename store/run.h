/*
 * One writer of a store: a run, or a command such as `undo`. It has the folder open-RUN, and holds an flock() on that.
 *
 *     about     a struct held_about, the sandbox's name and the command's words
 *     RUN.0/    content that only this run's view has
 *     RUN.N/    the open layer: a journal (store/journal.h), and the content that it names
 *
 * A folder that is not locked is what a killed run left, and the next writer seals it. Errors are negative errnos.
 */
#pragma once

#include "store/store.h"

enum {
    HELD_RUN_KEEPS = 1, /* its layers are to be sealed; otherwise they vanish */
    HELD_RUN_SHOWS = 2, /* it may have been shown secrets */
};

struct held_about {
    uint32_t flags;
    uint32_t area; /* for a journal of format 1, whose paths have none; or 0 */
};

struct held_run {
    struct held_store *store;
    int folder;
    uint64_t layer; /* the open one */
    uint64_t last_number;
    struct held_about about;
    struct buffer words; /* each with a NUL */
    bool is_alive;       /* another process has it */
};

#define HELD_RUN_CLOSED ((struct held_run){ .folder = -1 })

struct held_name held_run_name(uint32_t run);

/* Needs the store's exclusive lock. `words` is the sandbox's name and then the command, or is NULL for no guest's. */
MUST_USE int held_run_begin(struct held_run *run, struct held_store *store, struct held_about about,
                            const struct buffer *words);
/* Replaces the command's words, for a step that is sealed with none of its own. A failure loses only them. */
void held_run_set_command(struct held_run *run, const struct buffer *words);
/* Leaves the folder as it is. */
void held_run_close(struct held_run *run);
/* Removes the folder, with whatever is not sealed. */
void held_run_end(struct held_run *run);

/* Calls `visit` with each run that has a folder, the oldest first, until one fails. Those that are dead are locked. */
typedef int held_run_visitor(void *context, struct held_run *run);
int held_for_each_run(struct held_store *store, held_run_visitor *visit, void *context);

/* The open layer's journal, for reading. -ENOENT until a guest has changed something. */
MUST_USE int held_run_open_journal(const struct held_run *run);

/* Gives up the disk space that the journal has set aside. */
void held_run_trim_journal(const struct held_run *run);

/* Each adds content to the open layer, and fills in `blob`. */
MUST_USE int held_run_add_bytes(struct held_run *run, const void *bytes, size_t size, struct held_blob *blob);
MUST_USE int held_run_add_file(struct held_run *run, int fd, struct held_blob *blob);
/* The same for the run's view alone. */
MUST_USE int held_run_lend_bytes(struct held_run *run, const void *bytes, size_t size, struct held_blob *blob);
/* Removes content if it is the open layer's. */
void held_run_remove(const struct held_run *run, const struct held_blob *blob);

/* Takes a file that a guest still writes on to the next layer. If `leaves_copy`, the open one keeps it as it is now,
 * or -ENOSPC says that this would take more than `most_bytes`. */
MUST_USE int held_run_carry(struct held_run *run, uint64_t number, bool leaves_copy, uint64_t most_bytes);
/* Takes it back, if the open layer could not be sealed after all. */
void held_run_carry_back(struct held_run *run, uint64_t number);

/*
 * Seals the open layer with a complete draft, and opens the next. Fill in the event's `kind`, `time`, targets and
 * `changes`. Needs the exclusive lock. It reads the store again, so the draft may then only be freed.
 */
MUST_USE int held_run_seal(struct held_run *run, const struct held_draft *draft, struct held_event event,
                           const struct buffer *words, bool is_durable);
/* Drops the open layer, and opens the next. */
void held_run_skip(struct held_run *run);

/* Gives up the store's spare disk space. False if it had none. */
bool held_release_spare(const struct held_store *store);

/* Removes a folder that holds only files and such folders. */
void held_remove_folder(int parent, const char *name);
