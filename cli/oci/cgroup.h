/*
 * A container's cgroup, which holds all our processes. It is described by a JSON object, for the record: each v1
 * hierarchy's folder under the names of its controllers, and the v2 folder under "unified". NULL is no cgroup.
 * Unless they say otherwise, these return 0, or -1 with `error` filled in.
 */
#pragma once

#include <sys/types.h>

#include "cli/oci/config.h"

/* linux.resources. 0 leaves a limit as it is, and -1 lifts it. */
struct resources {
    json_int_t memory, memory_and_swap, memory_reservation;
    json_int_t cpu_shares, cpu_quota, cpu_period, cpu_burst, cpu_idle;
    json_int_t tasks, disk_weight;
    const char *cpus, *memory_nodes;
    const json_t *given;
};

int resources_read(struct resources *resources, const json_t *given, struct error *error);
uint64_t resources_millicpus(const struct resources *resources);
/* cpu_shares on the scale of cgroup v2, or 0. */
json_int_t resources_cpu_weight(const struct resources *resources);
/* A weight of blockIO's, from 10 to 1,000, on the scale of io.weight. */
json_int_t resources_io_weight(json_int_t weight);
/* Whether it has a limit that the sentry cannot enforce by itself. */
bool resources_need_cgroup(const struct resources *resources);

/* Makes nothing yet. `*cgroup` is NULL if `path` is empty, or if this user can make no cgroup. It must be vacant. */
int cgroup_plan(const char *path, bool by_systemd, json_t **cgroup, struct error *error);
/* Makes the folders, and moves the process in. */
int cgroup_enter(const json_t *cgroup, pid_t pid, struct error *error);
int cgroup_limit(const json_t *cgroup, const struct resources *resources, struct error *error);
/* Whether it is of v2 and has no weight for the BFQ scheduler, so that io.weight must do. */
bool cgroup_lacks_bfq(const json_t *cgroup);
/* Waits for its processes to go. */
int cgroup_remove(const json_t *cgroup, struct error *error);

/* Where a controller's files are, or NULL; `*is_v2` says in which form. */
const char *cgroup_folder(const json_t *cgroup, const char *controller, bool *is_v2);

/* SLICE:PREFIX:NAME as a path in the hierarchy, for mem_free(); or NULL with `error` filled in. */
char *systemd_scope_path(const char *name, struct error *error);
/* Has systemd make that scope round the process, and waits until it has. */
int systemd_start_scope(const char *name, const json_t *cgroup, pid_t pid, const struct resources *resources,
                        struct error *error);
int systemd_update_scope(const char *name, const json_t *cgroup, const struct resources *resources,
                         struct error *error);

/* Our own processes and threads are in the cgroup too, so its limit on tasks is this much above the guests'. */
#define TASK_HEADROOM 32
