/* The root folder of the sentry and its guests, on the host: a read-only filesystem with no file in it. */
#pragma once

#include <sys/types.h>

/* Call it in a new mount namespace, with the ids that the caller had outside its user namespace. Gives the root's
 * descriptor, or -1 unless a guest could start there. It replaces standard output. */
int empty_root_enter(uid_t uid, gid_t gid);
