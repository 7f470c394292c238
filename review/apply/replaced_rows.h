/* What replaced.c and restore.c share. */
#pragma once

#include "review/changes.h"

#define REPLACED_TABLE "table"

/*
 * Each item's entry is the old file, and its `seen` the one that landed, or HELD_UNCHANGED for a read-only folder in
 * which something did. A file that has a `source` has no content here: it is the one at that key, which is its own if
 * only its mode or times were changed. One that has an `aside` is kept masked, by that enum secret_syntax. Returns 0 or
 * a negative errno.
 */
int replaced_read_rows(int folder, struct held_draft *rows);
struct held_name replaced_file_name(const struct held_entry *old);

/* Whether the host's file at the path, whose status is `host`, has the entry's type and content. */
bool replaced_host_has(struct area *area, const char *path, const struct stat *host, const struct held_entry *entry);
