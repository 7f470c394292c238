/* All that is said and kept about one run: explanations on standard error, --audit, --result, --learn and --trace. */
#pragma once

#include "launcher/record/denials.h"
#include "launcher/record/findings.h"
#include "launcher/record/learn.h"
#include "launcher/record/masked_files.h"
#include "launcher/record/trace_log.h"

#define RESULT_VERSION 1

enum end_reason {
    END_EXITED,
    END_SIGNALED,
    END_TIMEOUT,
    END_MEMORY,
    END_OUTPUT,
    END_FINDING,
    END_ERROR,
};

struct outcome {
    const char *name; /* the sandbox's, or NULL */
    int exit_code;
    enum end_reason reason;
    const char *error; /* what went wrong on our side, or NULL */
    int64_t wall_ns;
    uint64_t cpu_ns, peak_memory_bytes;
    json_t *changes; /* borrowed; NULL for none */
};

struct recorder {
    const struct settings *settings;
    const char *home; /* the guest's; set it before the first event */
    bool says_at_end; /* explanations wait, since a guest has the terminal */
    int audit_fd, result_fd, learn_fd;
    struct strings secrets;
    struct denials denials;
    struct masked_files masked;
    struct host_ports host_ports;
    struct learner learner;
    struct findings findings;
    struct trace_log trace;
    unsigned limits_hit;    /* bits by enum limit_kind */
    unsigned recent_limits; /* the same, for a caller to clear as it tells of them */
};

/* Opens the files now, so that nothing runs if one cannot be written. Call recorder_close() either way. */
int recorder_open(struct recorder *recorder, const struct settings *settings, struct error *error);

/* Each of these fails only if a log cannot be written, and then the run must stop. */
int recorder_begin(struct recorder *recorder, const char *name, const char *workspace, struct error *error);
int recorder_take(struct recorder *recorder, const struct reported_event *reported, struct error *error);
int recorder_take_trace(struct recorder *recorder, const struct trace_record *record, struct error *error);
int recorder_take_finding(struct recorder *recorder, const struct finding_record *record,
                          const struct channel_fds *files, struct error *error);

/* Says the findings, and the refusals that matter however the run ends, unless they must wait. */
void recorder_explain_so_far(struct recorder *recorder);

/* Says what is left to say of findings, refusals and limits, unless --quiet. */
void recorder_explain(struct recorder *recorder, bool run_failed);

/* Writes the files. */
int recorder_finish(struct recorder *recorder, const struct outcome *outcome, struct error *error);

void recorder_close(struct recorder *recorder);
