/* What a reader is told beside the patch, so that nothing lands unseen. */
#pragma once

#include <stdio.h>

#include "review/changes.h"

/* One line. It is said on standard error if `out` is NULL, and is otherwise a comment in a patch. */
void note(FILE *out, const char *format, ...) PRINTF_LIKE(2);

/* Of one change: its mode, its extended attributes, and what it does to secrets. */
void note_details(FILE *out, const struct change_set *set, const struct change *change);
/* Its conflict, and whether it would run on the host. */
void note_warnings(FILE *out, const struct change *change);

/* The start-up files that guests have changed in the sandbox's own $HOME. */
void note_home(FILE *out, const struct change_set *set);
