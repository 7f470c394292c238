/*
 * A secret may exist nowhere else. So before `apply` replaces or deletes a file and drops one, the file is copied to
 * kept/DATE-XXXXXX/NAME in the state folder, which no guest sees. Only the user removes it.
 */
#pragma once

#include "review/changes.h"
#include "secrets/text/slice.h"

/* Keeps the host's file if landing the change would lose a secret, and says where. Returns 0 or a negative errno. */
MUST_USE int kept_save_original(const struct change *change);

/* Keeps any file of the host's there, and says that it has kept it with `what`. */
MUST_USE int kept_save_file(struct area *area, const char *file, const char *what);

/* Writes a file, and the folders above it, for the owner alone and durably. Returns 0 or a negative errno. */
MUST_USE int kept_write(const char *path, struct slice content);
