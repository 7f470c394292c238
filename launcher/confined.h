/* The kinds of process that a launcher starts: what each is given, and where it begins. */
#pragma once

#include "base/error.h"
#include "base/spawn.h"
#include "sentry/core/config.h"

extern const struct spawned_kind file_gofer_kind, net_gofer_kind;

/* Call it first in main(). If this process was started as one of ours, it runs as that and does not return. */
void confined_enter(char **argv);

/* A sentry that has no policy yet. The caller sets the descriptors, closes them all, and reaps the process. */
struct new_sentry {
    struct sentry_config config;
    int errors; /* if it cannot start, it says why here, in one line, and exits with 125 */
    int socket; /* -1 at first */
    pid_t pid;  /* or a negative errno */
};

/* Starts it without waiting. Loading it and making its namespaces take as long as planning the policy does. */
void sentry_begin(struct new_sentry *sentry);
void sentry_send_policy(struct new_sentry *sentry, const struct policy *policy);
/*
 * Call it after sending the policy. If the host does not let us use namespaces, another process without them takes the
 * sentry's place. It fails on a host with neither those nor Landlock, unless the policy allows that. Returns 0 or -1.
 */
int sentry_confirm(struct new_sentry *sentry, const struct policy *policy, struct error *error);

/* Whether a sentry will get its namespaces on this host. */
bool sentry_probe_namespaces(void);
