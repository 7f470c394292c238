#include "launcher/notices.h"

#include <limits.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "support/say.h"

/* The guest is about to print its own error, perhaps in pieces. Ours belongs after that, on a line of its own. */
#define EXPLANATION_DELAY (500 * NS_PER_MS)

/* A log with a hole in it matters more than how the command ended. */
static void fail_to_record(struct sandbox *sandbox, const struct error *error)
{
    sandbox->is_stopping = false;
    sandbox_fail(sandbox, EXIT_OUR_FAILURE, error);
}

static void explain_soon(struct sandbox *sandbox)
{
    if (!sandbox->explain_timer.armed)
        loop_timer_set(sandbox->loop, &sandbox->explain_timer, deadline_after(EXPLANATION_DELAY));
}

void notices_record(struct sandbox *sandbox, const struct reported_event *reported)
{
    const struct event *event = &reported->event;
    struct error error;

    if (recorder_take(&sandbox->recorder, reported, &error) < 0)
        fail_to_record(sandbox, &error);
    if (event->kind == EVENT_WRITE || event->kind == EVENT_RENAME)
        denials_withdraw(&sandbox->recorder.denials, event->kind == EVENT_WRITE ? event->target : event->detail);
    if (event->kind == EVENT_DENIED || event->kind == EVENT_MASKED)
        explain_soon(sandbox);
    if (event->kind != EVENT_LIMIT || sandbox->settings->is_lasting)
        return;
    if (event->number == LIMIT_TIME)
        sandbox_stop(sandbox, END_TIMEOUT, EXIT_TIMED_OUT);
    else if (event->number == LIMIT_MEMORY)
        sandbox_stop(sandbox, END_MEMORY, EXIT_SIGNAL_BASE + SIGKILL);
    else if (event->number == LIMIT_OUTPUT)
        sandbox_stop(sandbox, END_OUTPUT, EXIT_SIGNAL_BASE + SIGKILL);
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
    struct finding_record record;
    struct error error;

    if (!finding_record_read(notice, &record))
        return false;
    if (sandbox->settings->policy.testbed.kills_on_finding) {
        /* The command may have ended while another process's evidence was gathered. */
        if (sandbox->outcome.reason == END_EXITED || sandbox->outcome.reason == END_SIGNALED)
            sandbox->is_stopping = false;
        sandbox_stop(sandbox, END_FINDING, EXIT_SIGNAL_BASE + SIGKILL);
    }
    if (recorder_take_finding(&sandbox->recorder, &record, files, &error) < 0)
        fail_to_record(sandbox, &error);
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
    list_for_each(guest, &sandbox->commands, struct guest_command, link) {
        if (guest->id == id) {
            list_remove(&guest->link);
            guest->ended(guest, &end);
            break;
        }
    }
    return true;
}

static bool take_loaded(struct sandbox *sandbox, struct wire_reader *notice)
{
    uint32_t id = read_u32(notice);

    if (!read_finished(notice))
        return false;
    list_for_each(guest, &sandbox->commands, struct guest_command, link) {
        if (guest->id == id && guest->loaded)
            guest->loaded(guest);
    }
    return true;
}

static bool take_cut_off(const struct sandbox *sandbox, struct wire_reader *notice)
{
    read_u32(notice);
    const char *process = read_string(notice, NAME_MAX);

    if (!read_finished(notice))
        return false;
    if (!sandbox->settings->quiet)
        say("the command ended before %s had read all its input, so output may be missing; have the command wait for "
            "it",
            process);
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
    sandbox_fail(sandbox, EXIT_OUR_FAILURE, &error);
    return -1;
}
