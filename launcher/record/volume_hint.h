/* The -v that a refusal suggests. People and agents follow hints unread, and a guest chooses what is refused. */
#pragma once

#include "base/buffer.h"
#include "policy/policy.h"

/*
 * Appends "-v HOST:GUEST", with ":ro" unless it is `writable`. Appends nothing and returns false if -v would refuse the
 * path, or if it would grant a home or the like, a folder with credentials among other things, our own state, or a
 * write to anything that the host runs or trusts.
 */
bool volume_hint_append(struct buffer *hint, const struct policy *policy, const char *host_path, const char *guest_path,
                        bool writable);

/* Whether a volume of this path would show secrets that a run masks or hides, as one of a single file does. */
bool volume_hint_shows_secrets(const struct policy *policy, const char *host_path);
