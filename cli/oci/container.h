/*
 * A container's folder under --root. It holds the record, with a copy of config.json, and the launcher's
 * socket. The folder is locked for as long as the container's processes live, and the launcher is the one authority
 * on the status.
 *
 * The record is written before anything that it names is made, so `delete --force` clears up after a kill at any step.
 */
#pragma once

#include <limits.h>

#include "cli/oci/commands.h"
#include "support/json.h"

#define OCI_VERSION "1.0.2"

enum container_status {
    STATUS_CREATING,
    STATUS_CREATED,
    STATUS_RUNNING,
    STATUS_PAUSED,
    STATUS_STOPPED,
};

struct container {
    const char *id;
    char path[PATH_MAX];
    int folder;
    /* version, bundle, rootfs, created, config, cgroup, scope, pid; empty if a create died before writing it */
    json_t *record;
};

#define CONTAINER_CLOSED ((struct container){ .folder = -1 })
#define AUTO_CONTAINER CLEANUP(container_close)

/* Each of these returns 0, or -1 with `error` filled in. */

int containers_root(const struct invocation *call, char root[static PATH_MAX], struct error *error);
/* Makes the folder, and locks it. */
int container_claim(struct container *container, const struct invocation *call, struct error *error);
/* Leaves `errno` as ENOENT if there is no such container. */
int container_open(struct container *container, const struct invocation *call, const char *id, struct error *error);
int container_save(const struct container *container, struct error *error);
/* Kills whatever is left, removes the cgroup and the folder, and runs the poststop hooks. */
int container_destroy(struct container *container, struct error *error);
void container_close(struct container *container);

/* Borrowed, and NULL where the record lacks them. */
const json_t *container_config(const struct container *container);
const json_t *container_cgroup(const struct container *container);
/* The stand-in's, or 0. */
pid_t container_pid(const struct container *container);

enum container_status container_status(const struct container *container);
const char *container_status_name(enum container_status status);
/* The state, as the OCI specification has it. A new reference, or NULL. */
json_t *container_state(const struct container *container, enum container_status status);

/* Calls the launcher (docs/internals/control.md), and takes over `params`. Returns whether it obeyed. */
bool container_ask(const struct container *container, const char *method, json_t *params);
/* Kills its processes, even if the launcher does not answer. */
int container_kill(const struct container *container, struct error *error);

/* A rootless engine's runtime is root only in a user namespace. */
bool is_host_root(void);
