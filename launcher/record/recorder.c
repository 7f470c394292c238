#include "launcher/record/recorder.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "launcher/record/audit.h"
#include "launcher/record/limits.h"
#include "launcher/record/secrets.h"
#include "support/files.h"
#include "support/say.h"

static const char *const reason_names[] = {
    [END_EXITED] = "exited", [END_SIGNALED] = "signaled", [END_TIMEOUT] = "timeout", [END_MEMORY] = "memory",
    [END_OUTPUT] = "output", [END_FINDING] = "finding",   [END_ERROR] = "error",
};

static int open_output(int *fd, const char *flag, const char *path, int flags, struct error *error)
{
    if (!path)
        return 0;
    *fd = open_record(path, flags);
    return *fd < 0 ? error_set_errno(error, *fd, "cannot write %s %s", flag, path) : 0;
}

/* Two writers would garble a file, and a policy would be lost. Streams such as /dev/stderr may be shared. */
static int check_files_differ(const struct settings *settings, struct error *error)
{
    const char *const logs[] = { settings->result_file, settings->audit_file, settings->trace_file };

    for (size_t index = 0; index < ARRAY_SIZE(logs); index++) {
        const char *path = logs[index];
        if (!path || after_prefix(path, "/dev/"))
            continue;

        bool is_taken = strings_contain(&settings->policy_files, path) ||
                        (settings->learn_file && strcmp(settings->learn_file, path) == 0);
        for (size_t earlier = 0; earlier < index; earlier++)
            is_taken |= logs[earlier] && strcmp(logs[earlier], path) == 0;
        if (is_taken)
            return error_set(error, "two flags name %s; give each a file of its own", path);
    }
    return 0;
}

int recorder_open(struct recorder *recorder, const struct settings *settings, struct error *error)
{
    *recorder =
        (struct recorder){ .settings = settings, .audit_fd = -1, .result_fd = -1, .learn_fd = -1, .trace.fd = -1 };
    secrets_add(&recorder->secrets, strings_list(&settings->variables));
    secrets_add(&recorder->secrets, strings_list(&settings->file_variables));
    if (recorder->secrets.failed)
        return error_set(error, "out of memory");
    /* The file of --learn may be the --policy too, so it keeps its content until there is a new one. */
    if (check_files_differ(settings, error) < 0 ||
        open_output(&recorder->result_fd, "--result", settings->result_file, O_TRUNC | O_APPEND, error) < 0 ||
        open_output(&recorder->learn_fd, "--learn", settings->learn_file, O_APPEND, error) < 0 ||
        trace_log_open(&recorder->trace, settings, &recorder->secrets, error) < 0)
        return -1;
    return open_output(&recorder->audit_fd, "--audit", settings->audit_file, O_TRUNC | O_APPEND, error);
}

/* Takes over `entry` and `more`, which is NULL or further fields. After one failure the log is left alone. */
static int write_audit(struct recorder *recorder, json_t *entry, json_t *more, struct error *error)
{
    int result = more && json_object_update_new(entry, more) < 0 ? -ENOMEM : 0;

    if (result == 0)
        result = json_write_line(recorder->audit_fd, entry, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(entry);
    if (result == 0)
        return 0;
    close_variable(&recorder->audit_fd);
    return error_set_errno(error, result, "the run stops, since --audit %s cannot be written",
                           recorder->settings->audit_file);
}

int recorder_begin(struct recorder *recorder, const char *name, const char *workspace, struct error *error)
{
    if (recorder->audit_fd < 0)
        return 0;
    return write_audit(recorder, audit_entry("start", 0, json_string("agentsentry")),
                       json_pack("{si so so}", "version", AUDIT_VERSION, "name", json_from_text(name), "workspace",
                                 json_from_text(workspace)),
                       error);
}

/* If nobody reads standard error, a message would block the launcher, and with it --timeout. */
static bool can_say_now(void)
{
    return poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) > 0;
}

void recorder_explain(struct recorder *recorder, enum account_stage stage)
{
    const struct policy *policy = &recorder->settings->policy;
    AUTO_STRINGS struct strings lines = { 0 };

    if (recorder->settings->quiet || (stage == ACCOUNT_SO_FAR && (recorder->says_at_end || !can_say_now())))
        return;
    account_explain(&recorder->account, policy, stage, &lines);
    if (stage != ACCOUNT_SO_FAR)
        vanishing_explain(&recorder->account.vanishing, recorder->settings, &lines);
    /* Its end may be days away. */
    if (stage == ACCOUNT_SO_FAR && recorder->settings->is_detached) {
        limits_explain(recorder->account.limits_hit & ~recorder->limits_said, &policy->limits, &lines);
        recorder->limits_said = recorder->account.limits_hit;
    }
    if (stage != ACCOUNT_SO_FAR && policy->testbed.kills_on_finding && recorder->account.findings.list)
        strings_add(&lines, "the run was ended at that finding, as --on-finding kill asks");
    for (size_t index = 0; index < lines.count; index++)
        say("%s", lines.items[index]);
}

void recorder_say_killed(const struct recorder *recorder, const char *program, enum end_reason reason)
{
    if (!recorder->settings->quiet && !recorder->says_at_end && can_say_now())
        say("%s, which `exec -d` started, %s and was killed", program,
            reason == END_TIMEOUT ? "timed out" : "ran out of memory");
}

bool recorder_judge(struct recorder *recorder, const struct reported_event *reported, struct refusal *refusal)
{
    if (reported->event.kind != EVENT_DENIED && reported->event.kind != EVENT_UNIMPLEMENTED)
        return true;
    refusal_judge(refusal, reported, recorder->settings, recorder->home, &recorder->host_ports);
    return refusal->weight != REFUSAL_NONE;
}

int recorder_take(struct recorder *recorder, const struct reported_event *reported, const struct refusal *refusal,
                  struct error *error)
{
    account_take(&recorder->account, reported, refusal, &recorder->secrets);
    if (recorder->learn_fd >= 0)
        learner_take(&recorder->learner, recorder->settings, &reported->event);
    /* The log has that change already, as a write. */
    if (recorder->audit_fd < 0 || reported->event.kind == EVENT_VANISHING)
        return 0;
    return write_audit(recorder, audit_entry_of(reported, refusal, &recorder->secrets), NULL, error);
}

int recorder_take_trace(struct recorder *recorder, const struct trace_record *record, struct error *error)
{
    int result = recorder->trace.fd < 0 ? 0 : trace_log_write(&recorder->trace, record, recorder->says_at_end);

    if (result == 0)
        return 0;
    close_variable(&recorder->trace.fd);
    return error_set_errno(error, result, "the run stops, since the trace cannot be written to %s",
                           recorder->settings->trace_file ?: "standard error");
}

int recorder_take_finding(struct recorder *recorder, json_t *finding, struct error *error)
{
    if (!finding)
        return error_set(error, "the run stops, since there is no room for another finding");
    return recorder->audit_fd < 0 ? 0 : write_audit(recorder, audit_entry_of_finding(finding), NULL, error);
}

static double to_seconds(uint64_t nanoseconds)
{
    uint64_t microseconds = nanoseconds / NS_PER_US;

    return (double)microseconds / 1e6;
}

json_t *outcome_to_json(const struct outcome *outcome)
{
    return json_pack("{si ss sf sf sI}", "exit_code", outcome->exit_code, "reason", reason_names[outcome->reason],
                     "wall_seconds", to_seconds(outcome->wall_ns), "cpu_seconds", to_seconds(outcome->cpu_ns),
                     "peak_memory_bytes", (json_int_t)MIN(outcome->peak_memory_bytes, INT64_MAX));
}

json_t *result_to_json(const struct outcome *outcome, const struct account *account)
{
    AUTO_JSON json_t *result = json_pack("{si so}", "version", RESULT_VERSION, "name", json_from_text(outcome->name));
    int status = json_object_update_new(result, outcome_to_json(outcome));

    status |= json_object_set_new(result, "changes", outcome->changes ? json_incref(outcome->changes) : json_array());
    status |= json_object_update_new(result, account_to_json(account, outcome->exit_code != 0));
    status |= json_object_set_new(result, "error", json_from_text(outcome->error));
    return status < 0 ? NULL : TAKE(result);
}

static int write_result(const struct recorder *recorder, const struct outcome *outcome, struct error *error)
{
    AUTO_JSON json_t *result = result_to_json(outcome, &recorder->account);
    int status = json_write_line(recorder->result_fd, result, JSON_INDENT(2) | JSON_ENSURE_ASCII);

    return status < 0 ? error_set_errno(error, status, "cannot write --result %s", recorder->settings->result_file) : 0;
}

static int write_learned(const struct recorder *recorder, bool run_failed, struct error *error)
{
    AUTO_JSON json_t *policy =
        learner_policy(&recorder->learner, recorder->settings, denials_to_json(&recorder->account.denials, run_failed));
    int result = policy ? 0 : -ENOMEM;

    if (result == 0 && ftruncate(recorder->learn_fd, 0) < 0 && errno != EINVAL)
        result = -errno;
    if (result == 0)
        result = json_write_line(recorder->learn_fd, policy, JSON_INDENT(2));
    return result < 0 ? error_set_errno(error, result, "cannot write --learn %s", recorder->settings->learn_file) : 0;
}

int recorder_finish(struct recorder *recorder, const struct outcome *outcome, struct error *error)
{
    bool run_failed = outcome->exit_code != 0;
    int result = 0;

    if (recorder->audit_fd >= 0)
        result |=
            write_audit(recorder, audit_entry("end", 0, json_string("agentsentry")), outcome_to_json(outcome), error);
    if (recorder->learn_fd >= 0 && outcome->reason != END_ERROR)
        result |= write_learned(recorder, run_failed, error);
    if (recorder->result_fd >= 0)
        result |= write_result(recorder, outcome, error);
    return result;
}

void recorder_close(struct recorder *recorder)
{
    close_variable(&recorder->audit_fd);
    close_variable(&recorder->result_fd);
    close_variable(&recorder->learn_fd);
    strings_free(&recorder->secrets);
    close_variable(&recorder->trace.fd);
    account_free(&recorder->account);
    learner_free(&recorder->learner);
}
