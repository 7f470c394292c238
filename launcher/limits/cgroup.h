/*
 * The cgroup that holds all of a sandbox's processes. It is described by a JSON object, for a container's record: each
 * v1 hierarchy's folder under the names of its controllers, and the v2 folder under "unified". NULL is no cgroup.
 * Unless they say otherwise, these return 0, or -1 with `error` filled in.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "policy/policy.h"
#include "support/json.h"

#define CGROUP_TOP "/sys/fs/cgroup"
#define CGROUP_UNIFIED "unified"
#define DEFAULT_CPU_PERIOD 100000
/* Our own processes and threads are in the cgroup too, so its limit on tasks is this much above the guests'. */
#define TASK_HEADROOM 32

/* Limits, as the OCI specification's linux.resources has them. 0 or NULL leaves one as it is, and -1 lifts it. */
struct resources {
    json_int_t memory, memory_and_swap, memory_reservation;
    json_int_t cpu_shares, cpu_weight; /* one limit, on the scales of v1 and v2 */
    json_int_t cpu_quota, cpu_period, cpu_burst, cpu_idle;
    json_int_t tasks, disk_weight;
    const char *cpus, *memory_nodes;
    json_t *swappiness, *disks, *unified; /* borrowed */
};

/* resources.c */
int resources_read(struct resources *resources, const json_t *given, struct error *error);
uint64_t resources_millicpus(const struct resources *resources);
/* cpu_shares as a cpu_weight. It is worked out apart from cgroup_limit(), so that `agentsentry` need not load libm. */
json_int_t resources_cpu_weight(const struct resources *resources);
/* Whether it has a limit that the sentry cannot enforce by itself. */
bool resources_need_cgroup(const struct resources *resources);

/* cgroup.c. Makes nothing yet. `*cgroup` is NULL if `path` is empty, or if this user can make none. It must be vacant.
 */
int cgroup_plan(const char *path, bool by_systemd, json_t **cgroup, struct error *error);
/* Makes the folders, and moves the process in. */
int cgroup_enter(const json_t *cgroup, pid_t pid, struct error *error);
/* Waits for its processes to go. */
int cgroup_remove(const json_t *cgroup, struct error *error);

/* control_files.c */
int cgroup_limit(const json_t *cgroup, const struct resources *resources, struct error *error);
/* Where a controller's files are, or NULL; `*is_v2` says in which form. */
const char *cgroup_folder(const json_t *cgroup, const char *controller, bool *is_v2);
/* The number in a controller's file, or after `label` in it. 0 for "max", and if there is none. */
json_int_t cgroup_figure(const json_t *cgroup, const char *controller, const char *v1_file, const char *v2_file,
                         const char *label);
/* How many processes the host has killed there for want of memory. */
json_int_t cgroup_memory_kills(const json_t *cgroup);
/* Whether it is of v2 and has no weight for the BFQ scheduler, so that io.weight must do. */
bool cgroup_lacks_bfq(const json_t *cgroup);
/* A weight of blockIO's, from 10 to 1,000, on the scale of io.weight. */
json_int_t cgroup_io_weight(json_int_t weight);

/* systemd.c. SLICE:PREFIX:NAME as a path in the hierarchy, for mem_free(); or NULL with `error` filled in. */
char *systemd_scope_path(const char *name, struct error *error);
/* Has systemd make that scope round the process, and waits until it has. */
int systemd_start_scope(const char *name, const json_t *cgroup, pid_t pid, const struct resources *resources,
                        struct error *error);
int systemd_update_scope(const char *name, const json_t *cgroup, const struct resources *resources,
                         struct error *error);

/*
 * delegated.c: a second guard on --memory and --cpus, where the launcher is alone in a v2 cgroup that it may divide, as
 * under `systemd-run --user --scope -p Delegate=yes`. The sentry enforces both in any case, so nothing here fails.
 * Zeroed, it is none, and every function but the first does nothing.
 */
struct limit_cgroup {
    char *delegated;                /* the caller's folder */
    json_t *own;                    /* beneath it */
    bool limits_memory, limits_cpu; /* whether the host took each limit */
};

/* Moves this process, and so those that it starts, into a new cgroup with these limits, if it can. */
void limit_cgroup_enter(struct limit_cgroup *cgroup, const struct policy_limits *limits);
/* Call once the guests have ended, so that a small share does not slow the summary of a run. */
void limit_cgroup_lift_cpu(const struct limit_cgroup *cgroup);
/* Call once the other processes have ended. */
void limit_cgroup_leave(struct limit_cgroup *cgroup);
