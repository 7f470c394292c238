/* All that is said and kept about one run: explanations on standard error, --audit, --result, --learn and --trace. */
#pragma once

#include "launcher/record/account.h"
#include "launcher/record/learn.h"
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

/* The exit code, the reason and the three figures. */
json_t *outcome_to_json(const struct outcome *outcome);
/* All of a result. */
json_t *result_to_json(const struct outcome *outcome, const struct account *account);

struct recorder {
    const struct settings *settings;
    const char *home; /* the guest's; set it before the first event */
    bool says_at_end; /* explanations wait, since a guest has the terminal */
    unsigned limits_said;
    int audit_fd, result_fd, learn_fd;
    struct strings secrets;
    struct account account;
    struct host_ports host_ports;
    struct learner learner;
    struct trace_log trace;
};

/* Opens the files now, so that nothing runs if one cannot be written. Call recorder_close() either way. */
int recorder_open(struct recorder *recorder, const struct settings *settings, struct error *error);

/* Fills in `refusal`, which starts zeroed, if the event is one. False if it turns out to be none, and is to be dropped.
 */
bool recorder_judge(struct recorder *recorder, const struct reported_event *reported, struct refusal *refusal);

/* Each of these fails only if a log cannot be written, and then the run must stop. */
int recorder_begin(struct recorder *recorder, const char *name, const char *workspace, struct error *error);
int recorder_take(struct recorder *recorder, const struct reported_event *reported, const struct refusal *refusal,
                  struct error *error);
int recorder_take_trace(struct recorder *recorder, const struct trace_record *record, struct error *error);
/* `finding` is what findings_add() gave for the account. */
int recorder_take_finding(struct recorder *recorder, json_t *finding, struct error *error);

/* Says what is new in the account, unless --quiet, or it must wait for the end. */
void recorder_explain(struct recorder *recorder, enum account_stage stage);
/* For a command that has no caller to tell. */
void recorder_say_killed(const struct recorder *recorder, const char *program, enum end_reason reason);

/* Writes the files. */
int recorder_finish(struct recorder *recorder, const struct outcome *outcome, struct error *error);

void recorder_close(struct recorder *recorder);
