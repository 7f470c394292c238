/* The sentry's SENTRY_TRACE and SENTRY_FINDING. Each returns false if the notice is malformed. */
#pragma once

#include "base/channel.h"
#include "cli/run/sandbox.h"

bool testbed_take_trace(struct sandbox *sandbox, struct wire_reader *notice);
bool testbed_take_finding(struct sandbox *sandbox, struct wire_reader *notice, const struct channel_fds *files);
