/* The host processes of one sandbox: starting them, noticing that one has ended, and making sure that all have. */
#pragma once

#include <sys/types.h>

#include "base/confine.h"
#include "base/error.h"
#include "gofer/file/file_gofer.h"
#include "gofer/net/name_files.h"
#include "launcher/confined.h"
#include "policy/policy.h"

enum process_role {
    ROLE_SENTRY,
    ROLE_FILE_GOFER,
    ROLE_NET_GOFER,
    ROLE_COUNT,
};

struct host_process {
    pid_t pid; /* 0 if it was not started, or has been reaped */
    int pidfd; /* readable once it has ended */
    int status;
};

struct processes {
    struct host_process of[ROLE_COUNT];
    struct name_files *name_files;      /* for the net gofer, or NULL */
    int command_socket, service_socket; /* our ends; see gofer/protocol/launcher.h */
    int sentry_errors;                  /* the pipe that is its standard error */

    /* Until processes_start(). */
    struct new_sentry sentry;
    int file_gofer_socket, net_gofer_socket;
};

void processes_init(struct processes *processes);

/* What needs no policy, and then the rest. `held` is for struct file_gofer_config. Call processes_end() either way. */
int processes_begin(struct processes *processes, struct error *error);
int processes_start(struct processes *processes, const struct policy *policy, struct file_gofer_store store,
                    struct error *error);

/* Waits for one, and sets its status. */
void processes_reap(struct processes *processes, enum process_role role);

/* Kills whatever still runs. When it returns, no guest does, and the sentry's last words have been passed on. */
void processes_end(struct processes *processes);

const char *process_role_name(enum process_role role);
