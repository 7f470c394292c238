/* A container's limits as the properties of a unit. systemd writes its own idea of them whenever it reloads. */
#pragma once

#include "cli/oci/cgroup.h"

/* In busctl's syntax, whose words have no spaces in them. Running out of memory sticks in `text`. */
struct properties {
    struct buffer text;
    int count;
};

void properties_add(struct properties *properties, const char *name_and_type, const char *value);
/* `cgroup` is NULL until the unit has made it, and then the I/O weight is left out. Returns 0, or -1 with `error`. */
MUST_USE int properties_add_limits(struct properties *properties, const json_t *cgroup,
                                   const struct resources *resources, struct error *error);
void properties_free(struct properties *properties);
