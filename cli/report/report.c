/* agentsentry report: what a run did, in a screen or two, from its audit log. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/report/page.h"
#include "launcher/record/audit.h"
#include "launcher/record/findings.h"
#include "policy/path_text.h"
#include "support/say.h"

#define MOST_ROWS_SHOWN 25
#define MOST_ROWS_KEPT 100000
#define LONGEST_ROW 200

enum section {
    SECTION_REFUSED,
    SECTION_LIMITS,
    SECTION_COMMANDS,
    SECTION_WRITTEN,
    SECTION_REMOVED,
    SECTION_READ,
    SECTION_NETWORK,
    SECTION_PROBES,
    SECTION_COUNT,
};

static const char *const section_titles[SECTION_COUNT] = {
    "Refused", "Limits hit", "Commands", "Written", "Removed", "Read", "Network", "Probed in vain",
};

static const char *const system_folders[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/proc", "/sys", "/dev"
};

struct report {
    json_t *rows[SECTION_COUNT]; /* each row's text, and how often it came; in the order of first occurrence */
    json_t *findings, *start, *end;
    size_t event_count, system_reads;
    bool is_cut_short;
};

static void add_row(struct report *report, enum section section, const struct buffer *text)
{
    AUTO_BUFFER struct buffer row = { 0 };

    buffer_append_printable(&row, buffer_text(text), MIN(text->size, LONGEST_ROW));
    buffer_append_text(&row, text->size > LONGEST_ROW ? "..." : "");

    json_t *count = json_object_get(report->rows[section], buffer_text(&row));
    if (count)
        json_integer_set(count, json_integer_value(count) + 1);
    else if (json_object_size(report->rows[section]) < MOST_ROWS_KEPT)
        json_object_set_new(report->rows[section], buffer_text(&row), json_integer(1));
}

static bool is_system_path(const char *path)
{
    for (size_t index = 0; index < ARRAY_SIZE(system_folders); index++)
        if (path_text_beneath(path, system_folders[index]))
            return true;
    return false;
}

static const char *field(const json_t *entry, const char *key)
{
    return json_text_at(entry, key, "");
}

static void describe_command(const json_t *entry, struct buffer *text)
{
    const json_t *arguments = json_object_get(entry, "arguments");

    buffer_append_text(text, field(entry, "path"));
    for (size_t index = 1; index < json_array_size(arguments); index++) {
        const char *word = json_string_value(json_array_get(arguments, index));

        buffer_append_char(text, ' ');
        append_shell_word(text, word ? word : "");
    }
}

static enum section describe_refusal(const json_t *entry, struct buffer *text)
{
    buffer_format(text, "%s: %s %s (%s)", field(entry, "process"), field(entry, "operation"), field(entry, "target"),
                  field(entry, "rule"));
    if (json_is_true(json_object_get(entry, "routine")))
        return SECTION_PROBES;
    if (*field(entry, "hint"))
        buffer_format(text, "; %s with %s",
                      json_is_true(json_object_get(entry, "hint_shows_secrets"))
                          ? "allow it, and show the guest its secrets,"
                          : "allow it",
                      field(entry, "hint"));
    return SECTION_REFUSED;
}

/* SECTION_COUNT for an event that has no row, such as one that a later release has added. */
static enum section describe(const json_t *entry, const char *event, struct buffer *text)
{
    if (strcmp(event, "exec") == 0) {
        describe_command(entry, text);
        return SECTION_COMMANDS;
    }
    if (strcmp(event, "denied") == 0)
        return describe_refusal(entry, text);
    if (strcmp(event, "unimplemented") == 0) {
        buffer_format(text, "syscall %s (unimplemented)", field(entry, "syscall"));
        return SECTION_PROBES;
    }
    if (strcmp(event, "limit") == 0) {
        buffer_append_text(text, field(entry, "limit"));
        return SECTION_LIMITS;
    }
    if (strcmp(event, "connect_failed") == 0) {
        buffer_format(text, "connect %s (%s)", field(entry, "target"), field(entry, "error"));
        return SECTION_NETWORK;
    }
    if (is_one_of(event, (const char *[]){ "resolve", "connect", "listen", NULL })) {
        buffer_format(text, "%s %s%s%s", event, field(entry, "name"), field(entry, "target"), field(entry, "address"));
        return SECTION_NETWORK;
    }
    buffer_append_text(text, field(entry, "path"));
    if (strcmp(event, "rename") == 0)
        buffer_format(text, " -> %s", field(entry, "to"));
    if (strcmp(event, "write") == 0 || strcmp(event, "rename") == 0)
        return SECTION_WRITTEN;
    if (strcmp(event, "unlink") == 0)
        return SECTION_REMOVED;
    return strcmp(event, "open") == 0 ? SECTION_READ : SECTION_COUNT;
}

static int take_entry(struct report *report, json_t *entry, struct error *error)
{
    const char *event = json_text_at(entry, "event", NULL);
    AUTO_BUFFER struct buffer text = { 0 };

    if (!event)
        return error_set(error, "not an event; is this the file that --audit wrote?");
    if (json_integer_at(entry, "version") > AUDIT_VERSION)
        return error_set(error, "a newer agentsentry wrote this log; upgrade to read it");
    report->event_count++;
    if (strcmp(event, "start") == 0 || strcmp(event, "end") == 0) {
        json_t **kept = event[0] == 's' ? &report->start : &report->end;

        json_decref(*kept);
        *kept = json_incref(entry);
    }
    if (strcmp(event, "finding") == 0 && json_array_size(report->findings) < MOST_ROWS_KEPT)
        json_array_append(report->findings, entry);

    enum section section = describe(entry, event, &text);
    bool is_system = is_system_path(buffer_text(&text));
    if (section == SECTION_READ && is_system)
        report->system_reads++;
    else if (section != SECTION_COUNT && !(section == SECTION_WRITTEN && path_text_beneath(buffer_text(&text), "/dev")))
        add_row(report, section, &text);
    return 0;
}

static int take_line(struct report *report, const char *line, size_t size, struct error *error)
{
    const char *text = after_prefix(line, "\xef\xbb\xbf") ? line + 3 : line;
    json_error_t problem;

    if (strspn(text, " \t\r\n") == size - (text - line))
        return 0;

    AUTO_JSON json_t *entry = json_parse(text, size - (text - line), JSON_ALLOW_NUL, &problem);
    /* A run that was killed, or is still going, may have left half a line. */
    report->is_cut_short = !entry && report->event_count && line[size - 1] != '\n';
    if (report->is_cut_short)
        return 0;
    return entry ? take_entry(report, entry, error)
                 : error_set(error, "%s; is this the file that --audit wrote?", problem.text);
}

static int read_log(struct report *report, const char *path, struct error *error)
{
    FILE *log = fopen(path, "re");
    if (!log)
        return error_set_errno(error, errno, "cannot read %s", path);

    char *line = NULL;
    size_t capacity = 0, number = 0;
    int result = 0;
    for (ssize_t size; result == 0 && (size = getline(&line, &capacity, log)) > 0; number++)
        result = take_line(report, line, size, error);
    if (result < 0)
        error_prefix(error, "%s, line %zu", path, number);
    else if (ferror(log))
        result = error_set_errno(error, errno, "cannot read %s", path);
    else if (!report->event_count)
        result = error_set(error, "%s is empty; record a run with `agentsentry run --audit %s`", path, path);
    free(line);
    fclose(log);
    return result;
}

static void print_heading(const struct report *report)
{
    AUTO_BUFFER struct buffer text = { 0 };
    const json_t *end = report->end;

    buffer_format(&text, "Sandbox %s, started %.19s UTC", json_text_at(report->start, "name", "without a name"),
                  json_text_at(report->start, "time", "at some time"));
    if (end)
        buffer_format(&text, ": %s with status %d after %.2f s", field(end, "reason"),
                      (int)json_integer_at(end, "exit_code"), json_number_value(json_object_get(end, "wall_seconds")));
    print_line("%s", buffer_text(&text));
    printf("%zu event%s, of which %zu read system files\n", report->event_count, plural(report->event_count),
           report->system_reads);
    if (!end || report->is_cut_short)
        printf("The log has no end: the run was killed, or is still going.\n");
}

static void print_title(const char *title, size_t total)
{
    if (total)
        printf("\n%s (%zu%s)\n", title, total, total == MOST_ROWS_KEPT ? " or more" : "");
}

static void print_remainder(size_t total, size_t most)
{
    if (most < total)
        printf("  and %zu more; --all shows them\n", total - most);
}

static void print_section(const char *title, json_t *rows, size_t most)
{
    size_t shown = 0;

    print_title(title, json_object_size(rows));
    for (void *row = json_object_iter(rows); row && shown < most; row = json_object_iter_next(rows, row), shown++) {
        json_int_t count = json_integer_value(json_object_iter_value(row));

        printf(count > 1 ? "  %s  (%" JSON_INTEGER_FORMAT " times)\n" : "  %s\n", json_object_iter_key(row), count);
    }
    print_remainder(json_object_size(rows), most);
}

static void print_report(const struct report *report, size_t most)
{
    size_t finding_count = json_array_size(report->findings);

    print_heading(report);
    print_title("Findings", finding_count);
    for (size_t index = 0; index < MIN(finding_count, most); index++)
        finding_print(json_array_get(report->findings, index));
    print_remainder(finding_count, most);
    for (int section = 0; section < SECTION_COUNT; section++)
        print_section(section_titles[section], report->rows[section], most);
}

static void report_free(struct report *report)
{
    for (int section = 0; section < SECTION_COUNT; section++)
        json_decref(report->rows[section]);
    json_decref(report->findings);
    json_decref(report->start);
    json_decref(report->end);
}

int command_report(const struct invocation *call, struct error *error)
{
    CLEANUP(report_free) struct report report = { .findings = json_array() };

    if (call->html && !*call->html)
        return error_set(error, "--html needs the name of the page to write");
    for (int section = 0; section < SECTION_COUNT; section++)
        report.rows[section] = json_object();
    if (read_log(&report, call->id, error) < 0)
        return -1;
    if (call->html)
        return report_write_page(call->id, call->html, error);
    print_report(&report, call->all ? SIZE_MAX : MOST_ROWS_SHOWN);
    return finish_output(0);
}
