/* Frees the content that only old layers need. */
#pragma once

#include "store/store.h"

/*
 * Keeps what `view` shows, and what the layers from the event `first_kept` on need to be taken back or repeated. Needs
 * the exclusive lock, and no run whose view is older. Returns the bytes freed, or a negative errno.
 */
int64_t held_sweep(struct held_store *store, uint32_t first_kept);

/* Visits each entry whose content that keeps, some of them more than once. Returns 0 or a negative errno. */
typedef void held_visitor(void *context, const struct held_entry *entry);
MUST_USE int held_for_each_kept(struct held_store *store, uint32_t first_kept, held_visitor *visit, void *context);
