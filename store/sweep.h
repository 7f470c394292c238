/* Frees the content that only old layers need. */
#pragma once

#include "store/store.h"

/*
 * Keeps what `view` shows, and what the layers from the event `first_kept` on need to be taken back or repeated. Needs
 * the exclusive lock, and no run whose view is older. Returns the bytes freed, or a negative errno.
 */
int64_t held_sweep(struct held_store *store, uint32_t first_kept);
