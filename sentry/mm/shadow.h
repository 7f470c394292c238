/*
 * One mapped page keeps all of a memfd alive, and no process's resident size shows the rest. So that the memory limit
 * still sees it, the sentry keeps a shadow of each memfd that it hands to a guest, for as long as a mapping remains.
 */
#pragma once

#include "base/macros.h"

struct account;
struct kernel;
struct shadow;

/*
 * Call before `memfd` is first mapped, and take a shared flock on each further description of it. `*result` is NULL
 * where the sentry enforces no limit. 0 or -ENOMEM.
 */
MUST_USE int shadow_new(struct kernel *kernel, int memfd, struct shadow **result);
/* The owner has closed its descriptions: the shadow now counts the memory, and frees itself. NULL is allowed. */
void shadow_abandon(struct kernel *kernel, struct shadow *shadow, struct account *writer);

/* Frees the abandoned shadows whose last mapping has gone, and returns what the others' files occupy. It adds that to
 * their writers' `files` too. */
uint64_t shadows_measure(struct kernel *kernel);
void shadows_clear(struct kernel *kernel);
