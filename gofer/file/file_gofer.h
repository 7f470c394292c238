/* The file gofer: the one process that touches the granted host trees. It distrusts the sentry. */
#pragma once

#include <linux/filter.h>

#include "base/parcel.h"
#include "policy/policy.h"

/* Folders of the store (store/run.h), or -1. They must not be the descriptors that hold its locks. */
struct file_gofer_store {
    int layers, run;
};

#define FILE_GOFER_NO_STORE ((struct file_gofer_store){ -1, -1 })

struct file_gofer_config {
    const struct policy *policy;
    int socket; /* our end of a SOCK_SEQPACKET pair with the sentry */
    struct file_gofer_store store;
    bool sets_owners; /* as under OCI: give files the guest's owner, and keep their setuid bits */
};

parcel_packer file_gofer_pack;

/* For base/spawn.h. Confines the process, and serves until the sentry closes its end or breaks the protocol. */
int file_gofer_main(const struct file_gofer_config *config, const struct sock_fprog *filter);
