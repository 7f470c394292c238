/* Where --trace goes: lines like strace's, or JSON Lines. docs/testbed.md gives both formats. */
#pragma once

#include "gofer/protocol/testbed.h"
#include "settings/settings.h"

struct trace_log {
    const struct strings *secrets; /* borrowed; left out of all that is written */
    int fd;                        /* -1 if nothing is traced */
    bool is_json;
};

/* Opens --trace-file, or else shares standard error. Returns 0, or -1 with `error` filled in. */
int trace_log_open(struct trace_log *log, const struct settings *settings, const struct strings *secrets,
                   struct error *error);

/* Writes one line. `on_raw_terminal` ends it for a terminal that a guest has taken over. 0 or a negative errno. */
MUST_USE int trace_log_write(struct trace_log *log, const struct trace_record *record, bool on_raw_terminal);
