/*
 * A container's folder under --root. It holds the record, with a copy of config.json, and the launcher's
 * sockets. The folder is locked for as long as the container's processes live, and the launcher is the one authority
 * on the status.
 *
 * The record is written before anything that it names is made, so `delete --force` clears up after a kill at any step.
 */
#pragma once

#include <limits.h>
#include <sys/un.h>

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

/* The launcher's socket takes datagrams, each with a socket for the reply, so that no client can hold it up. */

#define ORDER_PROTOCOL_VERSION 1

enum order_kind {
    ORDER_STATUS,
    ORDER_START,
    ORDER_PAUSE,
    ORDER_RESUME,
    ORDER_SIGNAL,
    ORDER_SIGNAL_ALL,
    ORDER_LIMITS,
};

struct order {
    uint32_t version, kind;
    uint64_t signo;
    int64_t memory_bytes, millicpus, tasks; /* 0 leaves a limit as it is, and -1 lifts it */
};

struct order_reply {
    uint32_t status; /* when the order came */
    uint32_t was_obeyed;
};

struct sockaddr_un container_socket_address(int folder);
/* Returns whether the launcher obeyed, and sets `*status` either way. */
bool container_order(const struct container *container, struct order order, enum container_status *status);

/* A rootless engine's runtime is root only in a user namespace. */
bool is_host_root(void);
