/* A guest's backtrace. Its stack, its unwind tables and its symbols are all hostile, so a confined child reads them. */
#pragma once

#include "base/channel.h"
#include "base/spawn.h"
#include "gofer/protocol/testbed.h"
#include "support/json.h"

/*
 * Returns a list of frames, innermost first, with `address`, `module`, `offset` and `function`; it is short or empty
 * if they cannot be found. Blocks for a second at most.
 */
json_t *guest_backtrace(const struct stack_snapshot *snapshot, const struct channel_fds *files);

extern const struct spawned_kind unwinder_kind;
