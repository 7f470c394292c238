/* The sentry's synchronous requests (enum launcher_service). The sentry may be subverted, so each is checked. */
#pragma once

#include "launcher/sandbox.h"

/* Answers one request, if one is waiting. Returns false once the sentry has closed its end or broken the protocol. */
bool services_answer(struct sandbox *sandbox);
