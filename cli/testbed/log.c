#include "cli/testbed/log.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "cli/record/audit.h"
#include "cli/record/secrets.h"
#include "cli/support/say.h"
#include "cli/testbed/backtrace.h"
#include "platform/platform.h"

#define TRACE_VERSION 1
#define LAST_ERRNO 4095
/* The sentry keeps well below this. */
#define MOST_FINDINGS 2000
#define MOST_FINDINGS_SAID 20
#define LARGEST_DECIMAL (INT64_C(1) << 40) /* a larger result is an address */

int testbed_log_open(struct testbed_log *log, const struct settings *settings, const struct strings *secrets,
                     struct error *error)
{
    const char *path = settings->trace_file;

    *log = (struct testbed_log){ .secrets = secrets, .findings = json_array() };
    if (!log->findings)
        return error_set(error, "out of memory");
    if (!settings->policy.testbed.traces)
        return 0;
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0600) : STDERR_FILENO;
    if (fd < 0)
        return error_set_errno(error, errno, "cannot write --trace-file %s", path);
    log->trace_fd = fd;
    log->traces_json = path && fnmatch("*.json?(l)", path, FNM_EXTMATCH) == 0;
    return 0;
}

void testbed_log_close(struct testbed_log *log)
{
    if (log->trace_fd > STDERR_FILENO)
        close(log->trace_fd);
    json_decref(log->findings);
    *log = (struct testbed_log){ 0 };
}

/* NULL if the call succeeded or has no result. */
static const char *error_name(const struct decoded_call *call)
{
    if (!call->has_result || call->result >= 0 || call->result < -LAST_ERRNO)
        return NULL;
    if (call->result <= -ERESTARTSYS && call->result >= -ERESTART_RESTARTBLOCK)
        return "ERESTART";
    const char *name = strerrorname_np((int)-call->result);
    return name ? name : "EUNKNOWN";
}

static void append_result(struct buffer *text, const struct decoded_call *call)
{
    const char *name = error_name(call);

    if (!call->has_result)
        buffer_append_text(text, " = ?");
    else if (name && call->result <= -ERESTARTSYS)
        buffer_format(text, " = ? %s (interrupted by a signal)", name);
    else if (name)
        buffer_format(text, " = -1 %s (%s)", name, strerrordesc_np((int)-call->result) ?: "unknown");
    else
        buffer_format(text, call->result > LARGEST_DECIMAL ? " = %#lx" : " = %ld", call->result);
    if (call->is_injected)
        buffer_append_text(text, " (INJECTED)");
}

static void append_call(struct buffer *text, const struct decoded_call *call)
{
    buffer_format(text, "%s(", call->name);
    for (uint32_t i = 0; i < call->argument_count; i++)
        buffer_format(text, "%s%s", i ? ", " : "", call->arguments[i]);
    buffer_append_char(text, ')');
}

static void append_trace_text(const struct testbed_log *log, struct buffer *line, const struct trace_record *record)
{
    AUTO_BUFFER struct buffer text = { 0 };

    buffer_format(&text, "[pid %5u] ", record->tid);
    append_call(&text, &record->call);
    append_result(&text, &record->call);

    AUTO_JSON json_t *redacted = secrets_redact_json(log->secrets, buffer_text(&text));
    buffer_append_printable(line, json_string_value(redacted), json_string_length(redacted));
    line->failed |= text.failed || !redacted;
}

static void append_trace_json(const struct testbed_log *log, struct buffer *line, const struct trace_record *record)
{
    const struct decoded_call *call = &record->call;
    AUTO_JSON json_t *entry = audit_entry("syscall", record->pid, json_from_text(record->process));
    json_t *arguments = json_array();
    const char *error = error_name(call);

    for (uint32_t i = 0; i < call->argument_count; i++)
        json_array_append_new(arguments, secrets_redact_json(log->secrets, call->arguments[i]));
    json_t *fields = json_pack("{si sI so so so ss? sf sb}", "version", TRACE_VERSION, "tid", (json_int_t)record->tid,
                               "syscall", json_from_text(call->name), "arguments", arguments, "result",
                               call->has_result ? json_integer(error ? -1 : call->result) : json_null(), "error", error,
                               "seconds", (double)record->duration_ns / NS_PER_SECOND, "injected", call->is_injected);
    line->failed |= json_object_update_new(entry, fields) < 0;
    json_append_line(line, entry, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
}

int testbed_log_trace(struct testbed_log *log, const struct trace_record *record, bool on_raw_terminal)
{
    AUTO_BUFFER struct buffer line = { 0 };

    if (!log->trace_fd)
        return 0;
    if (log->traces_json) {
        append_trace_json(log, &line, record);
    } else {
        append_trace_text(log, &line, record);
        buffer_append_text(&line, on_raw_terminal && isatty(log->trace_fd) ? "\r\n" : "\n");
    }
    return line.failed ? -ENOMEM : host_write_all(log->trace_fd, line.data, line.size);
}

static json_t *describe_ancestry(const struct finding_record *record)
{
    json_t *list = json_array();

    for (uint32_t i = 0; i < record->ancestor_count; i++)
        json_array_append_new(list, json_pack("{sI so}", "pid", (json_int_t)record->ancestry[i].pid, "process",
                                              json_from_text(record->ancestry[i].process)));
    return list;
}

static json_t *describe_digest(const struct file_digest *digest)
{
    char xxhash[2 * sizeof(digest->xxhash) + 1], sha256[2 * sizeof(digest->sha256) + 1];

    if (!digest->is_known)
        return json_null();
    snprintf(xxhash, sizeof(xxhash), "%016lx", digest->xxhash);
    for (size_t i = 0; i < sizeof(digest->sha256); i++)
        snprintf(sha256 + 2 * i, sizeof(sha256) - 2 * i, "%02x", digest->sha256[i]);
    return json_pack("{sI ss ss}", "size", (json_int_t)MIN(digest->size, INT64_MAX), "xxh64", xxhash, "sha256", sha256);
}

json_t *testbed_log_finding(struct testbed_log *log, const struct finding_record *record,
                            const struct channel_fds *files)
{
    const struct finding_rule_text *rule = &finding_rules[record->rule];
    AUTO_BUFFER struct buffer call = { 0 };

    if (json_array_size(log->findings) == MOST_FINDINGS)
        return NULL;
    append_call(&call, &record->call);
    if (record->call.has_result)
        append_result(&call, &record->call);

    json_t *frames =
        log->unwinder_is_stuck ? json_array() : guest_backtrace(&record->snapshot, files, &log->unwinder_is_stuck);
    json_t *finding =
        json_pack("{ss ss ss ss sI so so so ss so so so}", "rule", rule->name, "severity", rule->severity, "attack",
                  rule->attack, "summary", rule->summary, "pid", (json_int_t)record->ancestry[0].pid, "process",
                  json_from_text(record->ancestry[0].process), "target",
                  *record->target ? secrets_redact_json(log->secrets, record->target) : json_null(), "call",
                  secrets_redact_json(log->secrets, buffer_text(&call)), "stopped_by", rule->layer, "ancestry",
                  describe_ancestry(record), "backtrace", frames, "file", describe_digest(&record->digest));
    return json_array_append_new(log->findings, finding) == 0 ? finding : NULL;
}

void testbed_log_say(struct testbed_log *log)
{
    for (; log->findings_said < json_array_size(log->findings); log->findings_said++) {
        const json_t *finding = json_array_get(log->findings, log->findings_said);
        const char *target = json_text_at(finding, "target", NULL);

        if (log->findings_said == MOST_FINDINGS_SAID)
            say("there are more findings; --result FILE lists them all");
        if (log->findings_said >= MOST_FINDINGS_SAID)
            continue;
        say("finding (%s, %s): %s %s: %.200s", json_text_at(finding, "severity", ""), json_text_at(finding, "rule", ""),
            json_text_at(finding, "process", ""), json_text_at(finding, "summary", ""),
            target ? target : json_text_at(finding, "call", ""));
    }
}
