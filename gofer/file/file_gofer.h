/* The file gofer: the one process that touches the granted host trees. It distrusts the sentry. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

#include "policy/policy.h"
#include "store/store.h"

struct file_gofer_config {
    const struct policy *policy;
    int socket; /* our end of a SOCK_SEQPACKET pair with the sentry */
    /* By index in policy->mounts, from held_run_begin(). Only those of POLICY_WRITES_HELD mounts are read. */
    const struct held_run *held;
    const struct sock_fprog *filter; /* built from file_gofer_host_calls */
    bool sets_owners;                /* as under OCI: give files the guest's owner, and keep their setuid bits */
};

/*
 * Call in a freshly forked child, outside any user namespace, after confine_child(). Closes every descriptor but
 * standard error and those in `config`, confines the process, and serves until the sentry closes its end. Returns the
 * exit status: 0, or 125 after one line on standard error.
 */
int file_gofer_main(const struct file_gofer_config *config);
