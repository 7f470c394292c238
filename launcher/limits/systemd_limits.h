/* A container's limits as the properties of a unit. systemd writes its own idea of them whenever it reloads. */
#pragma once

#include "launcher/limits/cgroup.h"

/* The most that Linux can be built for. No mask has more bits. */
#define MOST_CPUS 8192

/*
 * Adds them to an object, under systemd's names. A number is unsigned, so -1 is no limit, and a list holds the bytes of
 * a mask. `cgroup` is NULL until the unit has made it, and then the I/O weight is left out. Returns 0, or -1 with
 * `error`.
 */
MUST_USE int properties_add_limits(json_t *properties, const json_t *cgroup, const struct resources *resources,
                                   struct error *error);
