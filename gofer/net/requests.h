/* The sentry's requests: where the gofer parses them and applies the policy. */
#pragma once

#include "gofer/net/job.h"
#include "policy/policy.h"

/* False unless the whole message is one well-formed request. */
MUST_USE bool request_parse(const struct policy *policy, const void *message, size_t size, struct job_request *request);

/* Starts a job for it, or cancels one. */
void request_take(struct net_gofer *gofer, const struct job_request *request);
