/*
 * Seccomp profiles in Docker's JSON, which is also the OCI specification's. They are compiled here, and evaluated by
 * the sentry. Rules may depend on capabilities, so those of the policy must be final.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "policy/policy.h"

/* Both set the policy's `seccomp_program`, and return 0, or -1 with `error` filled in. */
int seccomp_profile_compile(struct policy *policy, const char *path, struct error *error);
int seccomp_profile_compile_json(struct policy *policy, const json_t *profile, struct error *error);
