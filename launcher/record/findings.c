#include "launcher/record/findings.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "launcher/backtrace/backtrace.h"
#include "launcher/record/call_words.h"
#include "launcher/record/secrets.h"
#include "support/say.h"

#define MOST_FINDINGS ((size_t)FINDING_RULE_COUNT * FINDING_MOST_PER_RULE)
#define MOST_SAID 20
#define FRAMES_SAID 4
/* The launcher does nothing else meanwhile, and a guest can make unwinding slow. */
#define UNWINDING_BUDGET (5 * NS_PER_SECOND)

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

static json_t *describe_call(const struct decoded_call *call, const struct strings *secrets)
{
    AUTO_BUFFER struct buffer text = { 0 };

    call_append(&text, call);
    if (call->has_result)
        call_append_result(&text, call);
    return secrets_redact_json(secrets, buffer_text(&text));
}

static json_t *describe_stack(struct findings *findings, const struct stack_snapshot *snapshot,
                              const struct channel_fds *files)
{
    int64_t start = monotonic_now();
    json_t *frames = findings->unwinding_ns < UNWINDING_BUDGET ? guest_backtrace(snapshot, files) : json_array();

    findings->unwinding_ns += monotonic_now() - start;
    return frames;
}

bool findings_keep(struct findings *findings, json_t *finding)
{
    if (!findings->list)
        findings->list = json_array();
    return json_array_append_new(findings->list, finding) == 0;
}

json_t *findings_add(struct findings *findings, const struct finding_record *record, const struct channel_fds *files,
                     const struct strings *secrets)
{
    const struct finding_rule_text *rule = &finding_rules[record->rule];

    if (json_array_size(findings->list) == MOST_FINDINGS)
        return NULL;

    // clang-format off
    json_t *finding = json_pack("{ss ss ss ss sI so so so ss so so so}",
        "rule", rule->name,
        "severity", rule->severity,
        "attack", rule->attack,
        "summary", rule->summary,
        "pid", (json_int_t)record->ancestry[0].pid,
        "process", json_from_text(record->ancestry[0].process),
        "target", *record->target ? secrets_redact_json(secrets, record->target) : json_null(),
        "call", describe_call(&record->call, secrets),
        "stopped_by", rule->layer,
        "ancestry", describe_ancestry(record),
        "backtrace", describe_stack(findings, &record->snapshot, files),
        "file", describe_digest(&record->digest));
    // clang-format on
    return findings_keep(findings, finding) ? finding : NULL;
}

static void append_headline(const json_t *finding, struct buffer *text)
{
    buffer_format(text, "(%s, %s): %s %s: %.200s", json_text_at(finding, "severity", ""),
                  json_text_at(finding, "rule", ""), json_text_at(finding, "process", ""),
                  json_text_at(finding, "summary", ""),
                  json_text_at(finding, "target", json_text_at(finding, "call", "")));
}

static void append_place(const json_t *finding, struct buffer *text)
{
    const json_t *frames = json_object_get(finding, "backtrace");

    for (size_t depth = 0; depth < MIN(json_array_size(frames), FRAMES_SAID); depth++) {
        const json_t *frame = json_array_get(frames, depth);
        const char *function = json_text_at(frame, "function", NULL), *module = json_text_at(frame, "module", NULL);

        buffer_append_text(text, depth ? " < " : "");
        if (function)
            buffer_format(text, "%.60s", function);
        else if (module)
            buffer_format(text, "%.60s+%s", basename(module), json_text_at(frame, "offset", ""));
        else
            buffer_append_text(text, json_text_at(frame, "address", "?"));
    }
}

static void explain(const json_t *finding, struct strings *lines)
{
    AUTO_BUFFER struct buffer what = { 0 }, where = { 0 };

    append_headline(finding, &what);
    append_place(finding, &where);
    strings_adopt(lines, mem_format("finding %s", buffer_text(&what)));
    if (where.size)
        strings_adopt(lines, mem_format("  in %s", buffer_text(&where)));
}

static void append_ancestry(const json_t *finding, struct buffer *text)
{
    const json_t *ancestry = json_object_get(finding, "ancestry");

    for (size_t i = 0; i < json_array_size(ancestry); i++) {
        const json_t *ancestor = json_array_get(ancestry, i);

        buffer_format(text, "%s%s (%d)", i ? " < " : "", json_text_at(ancestor, "process", ""),
                      (int)json_integer_at(ancestor, "pid"));
    }
}

static void print_evidence(const char *label, const char *text)
{
    if (text && *text)
        print_line("      %-12s%.300s", label, text);
}

void finding_print(const json_t *finding)
{
    AUTO_BUFFER struct buffer what = { 0 }, where = { 0 }, who = { 0 };

    append_headline(finding, &what);
    append_place(finding, &where);
    append_ancestry(finding, &who);
    print_line("  %s %s", json_text_at(finding, "attack", ""), buffer_text(&what));
    if (json_text_at(finding, "target", NULL))
        print_evidence("call", json_text_at(finding, "call", NULL));
    print_evidence("in", buffer_text(&where));
    print_evidence("by", buffer_text(&who));
    print_evidence("sha256", json_text_at(json_object_get(finding, "file"), "sha256", NULL));
    print_evidence("stopped by", json_text_at(finding, "stopped_by", NULL));
}

void findings_explain(struct findings *findings, struct strings *lines)
{
    for (; findings->said_count < json_array_size(findings->list); findings->said_count++) {
        if (findings->said_count < MOST_SAID)
            explain(json_array_get(findings->list, findings->said_count), lines);
        else if (findings->said_count == MOST_SAID)
            strings_add(lines, "there are more findings; --result FILE lists them all");
    }
}
