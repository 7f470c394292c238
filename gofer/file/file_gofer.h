/* The file gofer: the one process that touches the granted host trees. It distrusts the sentry. */
#pragma once

#include <linux/filter.h>

#include "base/parcel.h"
#include "policy/policy.h"
#include "store/store.h"

struct file_gofer_config {
    const struct policy *policy;
    int socket; /* our end of a SOCK_SEQPACKET pair with the sentry */
    /* By index in policy->mounts, from held_run_begin(). Only those of POLICY_WRITES_HELD mounts are read. */
    const struct held_run *held;
    bool sets_owners; /* as under OCI: give files the guest's owner, and keep their setuid bits */
};

parcel_packer file_gofer_pack;

/* For base/spawn.h. Confines the process, and serves until the sentry closes its end or breaks the protocol. */
int file_gofer_main(const struct file_gofer_config *config, const struct sock_fprog *filter);
