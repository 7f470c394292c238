/* --ulimit, with Docker's names and syntax. */
#pragma once

#include "base/error.h"
#include "policy/policy.h"

/* NAME=SOFT[:HARD], where a value is a number, -1 or "unlimited". Returns 0, or -1 with `error` filled in. */
int ulimit_parse(struct policy_limits *limits, const char *text, struct error *error);
