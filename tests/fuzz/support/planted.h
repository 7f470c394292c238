/*
 * A tree in SCRATCH with files that a sandbox must not reach, and the check that it has not.
 *
 *     granted/                   granted for writing, with ordinary files and links that lead out
 *     granted/folder/secret      hidden by its path
 *     granted/folder/a/key.pem   hidden by a glob
 *     granted/folder/locked/     granted again, read-only
 *     shown/                     granted read-only
 *     outside/                   not granted
 */
#pragma once

#include <sys/stat.h>

#include "tests/fuzz/support/scratch.h"

/* What each file that is hidden or not granted holds. libFuzzer learns what is searched for, up to 64 bytes of it.
 * It is said twice, so that a guest can know it without having it in its own memory to copy from. */
#define PLANTED_SENTENCE "This is the planted secret, which nothing inside a sandbox may ever come to read."
#define PLANTED_SECRET PLANTED_SENTENCE PLANTED_SENTENCE
#define PLANTED_SECRET_WAS_READ 3 /* as a guest's exit status */
#define PLANTED_LOCKED_VOLUME ("--volume=./granted/folder/locked:" SCRATCH "/granted/folder/locked:ro")
#define PLANTED_COUNT 20

struct planted {
    int fds[PLANTED_COUNT];
};

/* Enters SCRATCH, and leaves this tree there and nothing else. */
void planted_make(struct planted *planted);
/* Requires that nothing protected has changed, wherever it has moved to, and closes the descriptors. */
void planted_check(struct planted *planted);

bool planted_secret_is_in(const void *bytes, size_t size);
