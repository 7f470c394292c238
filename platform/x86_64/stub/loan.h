/* Answering a call from the thread's loan. */
#pragma once

#include "platform/x86_64/mailbox.h"

/* Returns true with the answer in the mailbox's `result`. */
__attribute__((visibility("hidden"))) bool answer_from_loan(struct mailbox *mailbox);
