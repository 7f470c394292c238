/* Freeing what is kept only for undoing. Nothing that is held is ever freed. */
#pragma once

#include "review/holdings.h"

/* Frees what has expired, unless that was done within the last day. */
void prune_expired_daily(void);

/*
 * If the state folder's disk is short of space, frees what it must, the oldest first, and says so. `locked` is NULL,
 * or a store whose lock the caller has; that is read again. Returns whether it freed anything.
 */
bool prune_if_short(struct holdings *locked);

/* The bytes that can be written to that disk before only its reserve is left. */
uint64_t room_above_reserve(void);
