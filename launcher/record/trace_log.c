#include "launcher/record/trace_log.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "launcher/record/audit.h"
#include "launcher/record/call_words.h"
#include "launcher/record/secrets.h"
#include "support/files.h"

#define TRACE_VERSION 1

int trace_log_open(struct trace_log *log, const struct settings *settings, const struct strings *secrets,
                   struct error *error)
{
    const char *path = settings->trace_file;

    *log = (struct trace_log){ .secrets = secrets, .fd = -1 };
    if (!settings->policy.testbed.traces)
        return 0;
    log->is_json = path && fnmatch("*.json?(l)", path, FNM_EXTMATCH) == 0;
    log->fd = path ? open_record(path, O_TRUNC | O_APPEND) : (int)host_result(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
    return log->fd < 0 ? error_set_errno(error, log->fd, "cannot write the trace to %s", path ?: "standard error") : 0;
}

static void append_text(const struct trace_log *log, struct buffer *line, const struct trace_record *record)
{
    AUTO_BUFFER struct buffer text = { 0 };

    buffer_format(&text, "[pid %5u] ", record->tid);
    call_append(&text, &record->call);
    call_append_result(&text, &record->call);

    AUTO_JSON json_t *redacted = secrets_redact_json(log->secrets, buffer_text(&text));
    buffer_append_printable(line, json_string_value(redacted), json_string_length(redacted));
    line->failed |= text.failed || !redacted;
}

static void append_json(const struct trace_log *log, struct buffer *line, const struct trace_record *record)
{
    const struct decoded_call *call = &record->call;
    AUTO_JSON json_t *entry = audit_entry("syscall", record->pid, json_from_text(record->process));
    json_t *arguments = json_array();
    const char *error = call_error_name(call);

    for (uint32_t i = 0; i < call->argument_count; i++)
        json_array_append_new(arguments, secrets_redact_json(log->secrets, call->arguments[i]));
    json_t *fields = json_pack("{si sI so so so ss? sf sb}", "version", TRACE_VERSION, "tid", (json_int_t)record->tid,
                               "syscall", json_from_text(call->name), "arguments", arguments, "result",
                               call->has_result ? json_integer(error ? -1 : call->result) : json_null(), "error", error,
                               "seconds", (double)record->duration_ns / NS_PER_SECOND, "injected", call->is_injected);
    line->failed |= json_object_update_new(entry, fields) < 0;
    json_append_line(line, entry, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
}

static bool needs_return(int fd)
{
    struct termios mode;

    return tcgetattr(fd, &mode) == 0 && !(mode.c_oflag & OPOST);
}

int trace_log_write(struct trace_log *log, const struct trace_record *record, bool on_raw_terminal)
{
    AUTO_BUFFER struct buffer line = { 0 };

    if (log->is_json) {
        append_json(log, &line, record);
    } else {
        append_text(log, &line, record);
        buffer_append_text(&line, on_raw_terminal && needs_return(log->fd) ? "\r\n" : "\n");
    }
    return line.failed ? -ENOMEM : host_write_all(log->fd, line.data, line.size);
}
