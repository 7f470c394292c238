/* Layers of held changes for the planted workspace, as a subverted sentry or a bad disk might leave them. */
#pragma once

#include "base/wire.h"
#include "review/review.h"
#include "store/run.h"

#define ANY_LAYERS_SANDBOX "fuzzed"

struct any_layers {
    struct sandbox_state state;
    struct policy policy; /* it hides what planted.h says is hidden */
};

/* Once. */
void any_layers_set_up(struct any_layers *layers);
/* After planted_make(): empties the sandbox, and adds granted/.env, which has the planted secret to be masked. */
void any_layers_reset(const struct any_layers *layers);

/* One of the keys that the layers speak of. */
const char *any_layers_key(struct wire_reader *input);
/* Writes a journal and its content into a run's folder. */
void any_layers_write_journal(const struct any_layers *layers, struct wire_reader *input, uint64_t layer);
/* Seals a table whose rows are each whole, but need not make sense together. */
void any_layers_seal_table(const struct any_layers *layers, struct wire_reader *input);

/* Requires that the planted secret is in nothing that a sentry can open, and under no new name in the workspace. */
void any_layers_check(const struct any_layers *layers);
