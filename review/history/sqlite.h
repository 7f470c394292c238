/*
 * Even a reader of a SQLite database in WAL mode writes: it updates the index in -shm and, as the last to close, copies
 * the log into the database and deletes both. If that landed, a program on the host that has the database open would
 * go on committing to a deleted log.
 */
#pragma once

#include "review/changes.h"

/* At a seal: drops what is held of each database whose pages are all as the host has them. 0 or a negative errno. */
MUST_USE int sqlite_settle(struct change_set *set);
