/* Where a guest's path lies on the host, by the mounts that a policy has so far. Errors are negative errnos. */
#pragma once

#include <limits.h>

#include "policy/policy.h"

/* Follows the links on the way, as the guest would: in Debian, /var/run/secrets is /run/secrets. It need not exist. */
int place_resolve(const struct policy *policy, const char *guest_path, char resolved[static PATH_MAX]);

/* For a resolved path. An O_PATH descriptor, or -ENOENT for what only the sentry has. */
int place_open(const struct policy *policy, const char *guest_path);

/* Makes a resolved path unless it exists, if it lies in the root or in a writable volume. The sentry invents the rest.
 */
int place_make(const struct policy *policy, const char *guest_path, bool is_file);
