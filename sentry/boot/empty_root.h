/* The root folder of the sentry and its guests, on the host: a read-only filesystem with no file in it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Makes new namespaces for mounts, the network, IPC and the host's name, and enters the root. It takes the ids that the
 * caller had outside its user namespace, and fails unless a guest could start there. It replaces standard output. */
bool empty_root_enter(uid_t uid, gid_t gid);
