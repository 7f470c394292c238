/* What the net gofer may ask of the host. */
#pragma once

#include "base/confine.h"

extern const struct host_call net_gofer_host_calls[];
/* What it may ask besides if a Unix socket is granted. Landlock does not stop a connection to a path. */
extern const struct host_call unix_net_gofer_host_calls[];
/* What a container's may ask besides both. */
extern const struct host_call container_net_gofer_host_calls[];
