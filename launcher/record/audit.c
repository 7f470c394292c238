#include "launcher/record/audit.h"

#include <stdio.h>
#include <sys/wait.h>

#include "launcher/record/limits.h"
#include "launcher/record/secrets.h"
#include "support/say.h"

/* The keys of an event's target, detail and number. NULL leaves one out. */
static const struct {
    const char *event, *target, *detail, *number;
} shapes[EVENT_KIND_COUNT] = {
    [EVENT_EXEC] = { "exec", "path", NULL, "parent" },
    [EVENT_EXIT] = { "exit" },
    [EVENT_FORK] = { "fork", NULL, NULL, "child" },
    [EVENT_OPEN] = { "open", "path" },
    [EVENT_WRITE] = { "write", "path" },
    [EVENT_UNLINK] = { "unlink", "path" },
    [EVENT_RENAME] = { "rename", "path", "to" },
    [EVENT_RESOLVE] = { "resolve", "name" },
    [EVENT_CONNECT] = { "connect", "target", "protocol" },
    [EVENT_LISTEN] = { "listen", "address", "protocol" },
    [EVENT_DENIED] = { "denied" },
    [EVENT_LIMIT] = { "limit" },
    [EVENT_UNIMPLEMENTED] = { "unimplemented", "syscall", "detail", "number" },
    [EVENT_MASKED] = { "masked", "path" },
    [EVENT_UNREACHED] = { "connect_failed", "target", "error" },
};

json_t *audit_entry(const char *event, uint32_t pid, json_t *process)
{
    return json_pack("{so ss sI so}", "time", json_time_now(6), "event", event, "pid", (json_int_t)pid, "process",
                     process);
}

/* Each of these returns 0, or -1 when out of memory. */

static int add_arguments(json_t *entry, const char *const *arguments, const struct strings *secrets)
{
    json_t *list = json_array();
    int result = 0;

    for (; *arguments; arguments++)
        result |= json_array_append_new(list, secrets_redact_json(secrets, *arguments));
    return result | json_object_set_new(entry, "arguments", list);
}

static int add_status(json_t *entry, int status)
{
    return json_object_set_new(entry, "exit_code", json_integer(exit_code_of(status))) |
           (WIFSIGNALED(status) ? json_object_set_new(entry, "signal", json_integer(WTERMSIG(status))) : 0);
}

static int add_refusal(json_t *entry, const struct refusal *refusal, const struct strings *secrets)
{
    return json_object_update_new(
        entry,
        json_pack("{so so ss so so* sb}", "target", secrets_redact_json(secrets, buffer_text(&refusal->target)),
                  "operation", json_from_text(refusal->operation), "rule", refusal->rule, "hint",
                  secrets_redact_json(secrets, buffer_text(&refusal->hint)), "hint_shows_secrets",
                  refusal->hint_shows_secrets ? json_true() : NULL, "routine", refusal->weight != REFUSAL_ALWAYS));
}

json_t *audit_entry_of(const struct reported_event *reported, const struct refusal *refusal,
                       const struct strings *secrets)
{
    const struct event *event = &reported->event;
    AUTO_JSON json_t *entry =
        audit_entry(shapes[event->kind].event, reported->pid, secrets_redact_json(secrets, reported->process));
    int result = 0;

    if (shapes[event->kind].target)
        result |= json_object_set_new(entry, shapes[event->kind].target, secrets_redact_json(secrets, event->target));
    if (shapes[event->kind].detail)
        result |= json_object_set_new(entry, shapes[event->kind].detail, secrets_redact_json(secrets, event->detail));
    if (shapes[event->kind].number)
        result |= json_object_set_new(entry, shapes[event->kind].number, json_integer(event->number));

    if (event->kind == EVENT_EXEC)
        result |= add_arguments(entry, event->arguments, secrets);
    else if (event->kind == EVENT_EXIT)
        result |= add_status(entry, (int)event->number);
    else if (event->kind == EVENT_DENIED)
        result |= add_refusal(entry, refusal, secrets);
    else if (event->kind == EVENT_LIMIT)
        result |= json_object_set_new(entry, "limit", json_string(limit_name(event->number)));
    return result < 0 ? NULL : TAKE(entry);
}

json_t *audit_entry_of_finding(json_t *finding)
{
    AUTO_JSON json_t *entry = audit_entry("finding", 0, json_null());

    return json_object_update(entry, finding) < 0 ? NULL : TAKE(entry);
}
