/* The findings of a run, worded from the sentry's evidence. docs/testbed.md gives the fields of each. */
#pragma once

#include "base/channel.h"
#include "gofer/protocol/testbed.h"
#include "support/json.h"
#include "support/strings.h"

/* A zeroed one is empty. */
struct findings {
    json_t *list; /* NULL until the first */
    size_t said_count;
    int64_t unwinding_ns; /* spent on backtraces so far */
};

/* Returns the new entry, borrowed; NULL if there is no room. `files` are the record's modules. */
json_t *findings_add(struct findings *findings, const struct finding_record *record, const struct channel_fds *files,
                     const struct strings *secrets);
/* Takes over an entry of another list. */
bool findings_keep(struct findings *findings, json_t *finding);
/* Lines for those that are new since the last call. */
void findings_explain(struct findings *findings, struct strings *lines);

/* Prints an entry, as a result or an audit log has it, with its evidence: an indented paragraph. */
void finding_print(const json_t *finding);
