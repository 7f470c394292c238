/* A bundle, read and checked: all that config.json asks for is here, or has been refused by name. */
#pragma once

#include "cli/oci/commands.h"
#include "cli/oci/process.h"
#include "settings/settings.h"

/* Starts zeroed. */
struct bundle {
    char path[PATH_MAX], rootfs[PATH_MAX];
    json_t *config;
    struct settings settings; /* with a complete policy */
    struct oci_process process;
};

/* Each returns 0, or -1 with `error` filled in. Call bundle_free() either way. */
int bundle_load(struct bundle *bundle, const struct invocation *call, struct error *error);
void bundle_free(struct bundle *bundle);

/* Once the engine has set up the network: granted names are resolved where its resolv.conf says, unless `dns` does. */
void bundle_read_name_servers(struct bundle *bundle);

/* The parts of bundle_load(): the mount list; and what the runtime's own flags and the annotations grant. */
int bundle_read_mounts(struct bundle *bundle, struct error *error);
int bundle_read_grants(struct bundle *bundle, const struct invocation *call, struct error *error);
