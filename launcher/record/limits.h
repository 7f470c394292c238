/* The limits that a run has hit, by name and in words. A set of them has a bit for each enum limit_kind. */
#pragma once

#include "policy/event.h"
#include "policy/policy.h"
#include "support/json.h"
#include "support/strings.h"

/* As --result and the audit log name a limit: "memory", "pids", ... */
const char *limit_name(enum limit_kind limit);

/* Appends a line for each: which limit was hit, and how to raise it. */
void limits_explain(unsigned set, const struct policy_limits *limits, struct strings *lines);

/* The list of their names. */
json_t *limits_to_json(unsigned set);
