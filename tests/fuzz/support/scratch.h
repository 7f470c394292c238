/* The files that a test sets up, inside tests/fuzz/confine. Whatever goes wrong here aborts. */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

#define SCRATCH "/scratch"

#define REQUIRE(condition) ((condition) ? (void)0 : requirement_failed(__FILE__, __LINE__, #condition))
_Noreturn void requirement_failed(const char *file, int line, const char *condition);

/* Enters SCRATCH. Refuses to go on outside tests/fuzz/confine. */
void scratch_enter(void);
/* The same, and empties it. */
void scratch_reset(void);
/* `is_kept` may be NULL. It is asked only about the folder's own entries. */
void scratch_empty(const char *path, bool (*is_kept)(const char *folder, const char *name));
/* Whatever is there, if anything. */
void scratch_remove(const char *path);
/* Makes any folders above it too. */
void scratch_write(const char *path, const void *bytes, size_t size);
void scratch_write_text(const char *path, const char *text);
/* Maps a file in /tmp, so that the processes of a sandbox can share it with the test. `address` may be NULL. */
void *scratch_share(const char *path, void *address, size_t size);

/* Runs `agentsentry` with these arguments in a child. Gives its exit status. */
int scratch_run(const char *const *arguments);
/* The same, with its output in SCRATCH/output. Requires that no process crashes, hangs or fails without a word. */
int scratch_run_soundly(const char *const *arguments);
