/* What a reader is told beside the patch, so that nothing lands unseen. */
#pragma once

#include <stdio.h>

#include "review/changes.h"

/* One line. It is said on standard error if `out` is NULL, and is otherwise a comment in a patch. */
void note(FILE *out, const char *format, ...) PRINTF_LIKE(2);

/* Whether the change is to a mode that git cannot record, or makes something with an unusual one. */
bool change_has_notable_mode(const struct change *change);

/* Of one change: its mode, its extended attributes, and what it does to secrets. */
void note_details(FILE *out, const struct change_set *set, const struct change *change);
/* Its conflict, and whether it would run on the host. */
void note_warnings(FILE *out, const struct change *change);
