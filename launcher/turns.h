/* SERVICE_VIEW: between commands the sentry pauses, and the launcher seals the open layer and makes a new view. */
#pragma once

#include "launcher/sandbox.h"

/* Answers a request that has been read as far as its type. False if the sentry has broken the protocol. */
bool turns_answer(struct sandbox *sandbox, struct wire_reader *request, int open_files);
