/*
 * A run with --show may have copied the user's secrets into any file of secrets that it wrote, so what it left there is
 * not the guest's own. The store keeps such a file masked, and its real text is set aside in the sandbox's folder,
 * which no guest sees, until it lands. Errors are negative errnos.
 */
#pragma once

#include "review/changes.h"
#include "secrets/text/scan.h"

/*
 * Appends a held file, with the secrets that were set aside for it. Returns 1 if some were, and then sets `syntax`,
 * which is SYNTAX_NONE for a file that was set aside whole. Otherwise 0, or an error.
 */
int copied_read(const struct change_set *set, const struct change *change, struct buffer *text,
                enum secret_syntax *syntax);

/* Adds to change->masking if the held file is of this kind. Call after masking_examine(). Returns 0 or -ENOMEM. */
int copied_examine(const struct change_set *set, struct change *change);

/* Durably sets aside what copied_examine() found, if anything, and has the change's entry name that. */
int copied_set_aside(const struct change_set *set, struct change *change);
/* Removes what was set aside for entries that held_sweep() does not keep. */
void copied_prune(struct holdings *holdings, uint32_t first_kept);
