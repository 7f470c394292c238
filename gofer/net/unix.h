/*
 * The host's Unix sockets: those that the policy grants one by one and, for a container, any in its volumes. The sentry
 * gets only a relay, so no descriptor passes between a guest and a host process.
 */
#pragma once

#include "gofer/net/job.h"
#include "policy/policy.h"

/* Whether a mount is a socket, or a folder whose sockets are the host's. */
bool unix_reaches_into(const struct policy *policy, size_t mount_index);

int unix_serve_connect(struct job *job);
int unix_serve_bind(struct job *job);
int unix_serve_accept(struct job *job);
