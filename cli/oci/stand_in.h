/*
 * A container's stand-in: the process in the pid file. Engines find the cgroup and the namespaces through it, and its
 * exit status is the container's. `create` forks it, it forks the launcher, and they take turns:
 *
 *     create:    cgroup ->                 hooks ->                     pid file ->
 *     stand-in:            namespaces ->            mirror ->                        waits for the launcher
 *     launcher:                                     sandbox loaded ->                serves calls
 *
 * Both exit if `create` goes before the end of this.
 */
#pragma once

#include "cli/oci/launcher.h"

/* Returns the exit status. */
int stand_in_main(const struct launch *launch);

/* Passes signals on to a child until it ends, and returns the exit status that stands for its own. */
int await_child(pid_t pid);
