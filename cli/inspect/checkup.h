/* A test of the whole product: `run`, with a small script for a guest. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Waits for the run, which has no workspace and leaves nothing behind. If it fails, `error` has its first words. */
int checkup_run(bool may_lack_layers, struct error *error);
