/*
 * What a guest made is no secret from guests, even once it has been applied: a test key, or a `.env` of dummy values.
 * The file `guest-made` in the state folder has a digest of each such content, one a line, in hexadecimal. Once the
 * user edits the file, it is the user's.
 */
#pragma once

#include "policy/policy.h"

/* Fills in policy->guest_contents. A list that cannot be read is empty, which only masks more. */
void guest_made_recall(struct policy *policy);

/* Returns 0 or a negative errno. The list keeps the latest few thousand. */
int guest_made_remember(const uint64_t *digests, size_t count);
