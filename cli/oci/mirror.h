/*
 * Engines take the mount namespace of a container's pid for the container's tree: `podman cp` enters it, and writes.
 * Guests have no such namespace, so the stand-in gets one that mirrors their root and their volumes.
 */
#pragma once

#include "base/error.h"
#include "policy/policy.h"

/* Afterwards this process reaches no other host path. Returns 0, or -1 with `error` filled in. */
int mirror_enter(const struct policy *policy, struct error *error);
