/* What the net gofer may ask of the host. */
#pragma once

#include "base/confine.h"

extern const struct host_call net_gofer_host_calls[];
/* What a container's may ask besides. */
extern const struct host_call container_net_gofer_host_calls[];
