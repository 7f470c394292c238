#include "launcher/notices.h"

#include <limits.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "launcher/control/server.h"
#include "launcher/record/audit.h"
#include "store/entry.h"
#include "support/say.h"

/* A log with a hole in it matters more than how the command ended. */
static void fail_to_record(struct sandbox *sandbox, const struct error *error)
{
    sandbox_overrule(sandbox, END_ERROR, EXIT_OUR_FAILURE, error);
}

static void explain_soon(struct sandbox *sandbox)
{
    if (!sandbox->explain_timer.armed)
        loop_timer_set(sandbox->loop, &sandbox->explain_timer, deadline_after(EXPLANATION_DELAY));
}

/* Takes over `entry`. The account has just that in it. A watcher sees even what may be harmless. */
static void tell_watchers(struct sandbox *sandbox, json_t *entry, struct account *account)
{
    AUTO_STRINGS struct strings lines = { 0 };

    account_explain(account, &sandbox->settings->policy, ACCOUNT_FAILED, &lines);
    control_tell_watchers(sandbox, entry, strings_list(&lines)[0]);
}

static void stop_at_limit(struct sandbox *sandbox, const struct reported_event *reported)
{
    int64_t limit = reported->event.number;

    if (limit == LIMIT_TIME)
        sandbox_stop(sandbox, END_TIMEOUT, EXIT_TIMED_OUT, NULL);
    else if (limit == LIMIT_MEMORY && sandbox->main_id && reported->command == sandbox->main_id)
        sandbox_stop(sandbox, END_MEMORY, EXIT_SIGNAL_BASE + SIGKILL, NULL);
    else if (limit == LIMIT_OUTPUT)
        sandbox_stop(sandbox, END_OUTPUT, EXIT_SIGNAL_BASE + SIGKILL, NULL);
}

void notices_record(struct sandbox *sandbox, const struct reported_event *reported)
{
    const struct strings *secrets = &sandbox->recorder.secrets;
    enum event_kind kind = reported->event.kind;
    bool is_notable =
        kind == EVENT_DENIED || kind == EVENT_UNIMPLEMENTED || kind == EVENT_MASKED || kind == EVENT_LIMIT;
    CLEANUP(refusal_free) struct refusal refusal = { 0 };
    struct error error;

    if (!recorder_judge(&sandbox->recorder, reported, &refusal))
        return;
    if (recorder_take(&sandbox->recorder, reported, &refusal, &error) < 0)
        fail_to_record(sandbox, &error);
    if (is_notable || kind == EVENT_WRITE || kind == EVENT_RENAME || kind == EVENT_VANISHING)
        commands_take_event(sandbox, reported, &refusal);
    if (is_notable && control_is_watched(sandbox)) {
        struct account alone = { 0 };

        account_take(&alone, reported, &refusal, secrets);
        tell_watchers(sandbox, audit_entry_of(reported, &refusal, secrets), &alone);
        account_free(&alone);
    }
    if (is_notable)
        explain_soon(sandbox);
    if (kind == EVENT_LIMIT)
        stop_at_limit(sandbox, reported);
}

static bool take_events(struct sandbox *sandbox, struct wire_reader *notice)
{
    const char *arguments[EVENT_MOST_ARGUMENTS + 1];
    struct reported_event reported;

    while (read_has_more(notice)) {
        if (!event_read(notice, &reported, arguments))
            return false;
        notices_record(sandbox, &reported);
    }
    return true;
}

static bool take_trace(struct sandbox *sandbox, struct wire_reader *notice)
{
    struct trace_record record;
    struct error error;

    if (!trace_record_read(notice, &record))
        return false;
    if (recorder_take_trace(&sandbox->recorder, &record, &error) < 0)
        fail_to_record(sandbox, &error);
    return true;
}

static bool take_finding(struct sandbox *sandbox, struct wire_reader *notice, const struct channel_fds *files)
{
    struct recorder *recorder = &sandbox->recorder;
    struct finding_record record;
    struct error error;

    if (!finding_record_read(notice, &record))
        return false;
    if (recorder->settings->policy.testbed.kills_on_finding) {
        /* The command may have ended while another process's evidence was gathered. */
        bool overrules = sandbox->outcome.reason == END_EXITED || sandbox->outcome.reason == END_SIGNALED;
        (overrules ? sandbox_overrule : sandbox_stop)(sandbox, END_FINDING, EXIT_SIGNAL_BASE + SIGKILL, NULL);
    }

    json_t *finding = findings_add(&recorder->account.findings, &record, files, &recorder->secrets);
    struct account alone = { 0 };
    if (recorder_take_finding(recorder, finding, &error) < 0)
        fail_to_record(sandbox, &error);
    commands_take_finding(sandbox, record.command, finding);
    if (control_is_watched(sandbox) && findings_keep(&alone.findings, json_incref(finding)))
        tell_watchers(sandbox, audit_entry_of_finding(finding), &alone);
    account_free(&alone);
    explain_soon(sandbox);
    return true;
}

static bool take_end(struct sandbox *sandbox, struct wire_reader *notice, bool has_started)
{
    uint32_t id = read_u32(notice);
    struct command_end end = { 0 };

    if (has_started) {
        end.status = read_u32(notice);
        end.cpu_ns = read_u64(notice);
        end.peak_memory_bytes = read_u64(notice);
    } else {
        end.step = read_u32(notice);
        end.error = read_u32(notice);
    }
    if (!read_finished(notice))
        return false;
    command_has_ended(sandbox, id, &end);
    return true;
}

static bool take_loaded(struct sandbox *sandbox, struct wire_reader *notice)
{
    uint32_t id = read_u32(notice);

    if (!read_finished(notice))
        return false;
    command_has_started(sandbox, id);
    return true;
}

static bool take_cut_off(struct sandbox *sandbox, struct wire_reader *notice)
{
    uint32_t id = read_u32(notice);
    const char *process = read_string(notice, NAME_MAX);

    if (!read_finished(notice))
        return false;

    AUTO_FREE char *note = mem_format("the command ended before %s had read all its input, so output may be missing; "
                                      "have the command wait for it",
                                      process);
    if (note && !command_tell(sandbox, id, note) && !sandbox->settings->quiet)
        say("%s", note);
    return true;
}

static bool take_damage(struct sandbox *sandbox, struct wire_reader *notice)
{
    const char *key = read_string(notice, PATH_MAX);

    if (!read_finished(notice) || ++sandbox->damage_reports > MOST_DAMAGE_REPORTS)
        return false;
    if (held_key_is_valid(key))
        say("the held %s%s is damaged, so reading it fails; `agentsentry undo` or `discard` drops it",
            key[0] == HELD_AREA_HOME ? "~/" : "", held_nothing(key).path);
    else
        say("this sandbox is damaged, so a held change may be missing; `agentsentry diff` checks them all");
    return true;
}

static json_int_t figure(uint64_t value)
{
    return (json_int_t)MIN(value, INT64_MAX);
}

static bool take_stats(struct sandbox *sandbox, struct wire_reader *notice)
{
    uint32_t id = read_u32(notice);
    struct sandbox_stats stats;

    read_fixed(notice, &stats, sizeof(stats));
    if (!read_finished(notice))
        return false;
    control_answer_stats(sandbox, id,
                         json_pack("{si so sf sI sI sI sI sI sI}", "version", CONTROL_VERSION, "name",
                                   json_from_text(sandbox->outcome.name), "cpu_seconds",
                                   (double)stats.cpu_ns / NS_PER_SECOND, "memory_bytes", figure(stats.memory_bytes),
                                   "peak_memory_bytes", figure(stats.peak_memory_bytes), "tasks", figure(stats.tasks),
                                   "disk_bytes", figure(stats.disk_bytes), "net_bytes_in", figure(stats.net_bytes_in),
                                   "net_bytes_out", figure(stats.net_bytes_out)));
    return true;
}

static bool take_notice(struct sandbox *sandbox, struct wire_reader *notice, const struct channel_fds *files)
{
    uint32_t type = read_u32(notice);

    if (files->count && type != SENTRY_FINDING)
        return false;
    switch (type) {
    case SENTRY_SPAWN_FAILED:
    case SENTRY_EXITED:
        return take_end(sandbox, notice, type == SENTRY_EXITED);
    case SENTRY_LOADED:
        return take_loaded(sandbox, notice);
    case SENTRY_EVENTS:
        return take_events(sandbox, notice);
    case SENTRY_TRACE:
        return take_trace(sandbox, notice);
    case SENTRY_FINDING:
        return take_finding(sandbox, notice, files);
    case SENTRY_CUT_OFF:
        return take_cut_off(sandbox, notice);
    case SENTRY_DAMAGE:
        return take_damage(sandbox, notice);
    case SENTRY_STATS:
        return take_stats(sandbox, notice);
    case SENTRY_USAGE:
        sandbox->outcome.cpu_ns = read_u64(notice);
        sandbox->outcome.peak_memory_bytes = read_u64(notice);
        return read_finished(notice);
    default:
        return false;
    }
}

int notices_take_one(struct sandbox *sandbox)
{
    CLEANUP(channel_fds_close) struct channel_fds files = { 0 };
    long size =
        channel_receive(sandbox->processes.command_socket, sandbox->notice, CHANNEL_MAX_MESSAGE, &files, MSG_DONTWAIT);
    struct wire_reader notice = wire_reader_on(sandbox->notice, MAX(size, 0));
    struct error error;

    /* A sentry that ends with a command unread resets the socket, once, and what it sent can still be read. */
    if (size == -EAGAIN || size == -ECONNRESET)
        return size == -ECONNRESET;
    if (size == 0)
        return -1;
    if (take_notice(sandbox, &notice, &files))
        return 1;
    error_set(&error, "the sentry broke the protocol, so the sandbox was ended; please report this");
    sandbox_fail(sandbox, &error);
    return -1;
}
