/* Reaching a granted host through the company's proxy. */
#pragma once

#include "gofer/net/job.h"
#include "gofer/net/proxy_settings.h"

/* Serves a NET_CONNECT that the policy allows, and replies to it if that goes well. */
MUST_USE int proxy_connect(struct job *job, const struct proxy *proxy);
