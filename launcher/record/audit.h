/* The audit log: JSON Lines, written as each event arrives. docs/records.md gives the format. */
#pragma once

#include "launcher/record/refusal.h"
#include "support/json.h"

#define AUDIT_VERSION 1

/* A line's common fields. NULL when out of memory, as are those below. */
json_t *audit_entry(const char *event, uint32_t pid, json_t *process);

/* `refusal` is NULL but for EVENT_DENIED and EVENT_UNIMPLEMENTED. */
json_t *audit_entry_of(const struct reported_event *reported, const struct refusal *refusal,
                       const struct strings *secrets);
json_t *audit_entry_of_finding(json_t *finding);
