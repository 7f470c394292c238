/* What the sentry tells the launcher (enum sentry_notice). A message that breaks the protocol ends the sandbox. */
#pragma once

#include "launcher/sandbox.h"

/* Acts on one notice. Returns 1, 0 if none is waiting, or -1 if no more can come. */
int notices_take_one(struct sandbox *sandbox);

/* Records an event, and stops the sandbox if it is a limit that ends the run, or if it cannot be recorded. */
void notices_record(struct sandbox *sandbox, const struct reported_event *reported);
