/* Running a folder of suspect programs, each in a fresh sandbox. */
#pragma once

#include "cli/testbed/trial.h"

/* Appends an entry for each executable file to `entries`. Returns 0, or -1 with `error` filled in. */
int samples_run(const struct subject *subject, const char *folder, json_t *entries, struct error *error);
