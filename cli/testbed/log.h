/* The launcher's half of the testbed: it words what the sentry traces and finds. */
#pragma once

#include "cli/options/settings.h"
#include "cli/support/json.h"
#include "gofer/protocol/testbed.h"

struct channel_fds;

/* A zeroed one may be closed. */
struct testbed_log {
    const struct strings *secrets; /* borrowed; left out of all that is written */
    int trace_fd;                  /* 0 for none */
    bool traces_json;
    bool unwinder_is_stuck; /* it has timed out once, and gets no second chance to hold up the launcher */
    json_t *findings;
    size_t findings_said;
};

/* Opens --trace-file. Returns 0, or -1 with `error` filled in. */
int testbed_log_open(struct testbed_log *log, const struct settings *settings, const struct strings *secrets,
                     struct error *error);
void testbed_log_close(struct testbed_log *log);

/* Writes one line. `on_raw_terminal` ends it for a terminal that a guest has taken over. 0 or a negative errno. */
MUST_USE int testbed_log_trace(struct testbed_log *log, const struct trace_record *record, bool on_raw_terminal);

/* Adds to `findings`, and returns the entry, borrowed; NULL when out of memory. `files` are the record's modules. */
json_t *testbed_log_finding(struct testbed_log *log, const struct finding_record *record,
                            const struct channel_fds *files);
/* Tells the user of the findings that are new since the last call. */
void testbed_log_say(struct testbed_log *log);
