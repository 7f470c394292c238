/* `agentsentry ls` and `discard`, and the summary that ends a run. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/host.h"
#include "cli/commands.h"
#include "cli/review/arguments.h"
#include "cli/review/git_index.h"
#include "cli/review/review.h"
#include "cli/support/json.h"
#include "cli/support/say.h"

#define MOST_RISKS_NAMED 5

static const struct review_syntax ls_syntax = { .switches = { "--json" } };
static const struct review_syntax discard_syntax = { .takes_name = true };

/* Negative if its changes cannot be read. */
static long count_changes(const struct sandbox_state *state)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    struct error error;

    return change_set_load(&set, state, NULL, &error) < 0 ? -1 : (long)change_set_count(&set).total;
}

static void append_age(struct buffer *text, int64_t time)
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = { { 86400, "day" }, { 3600, "hour" }, { 60, "minute" } };
    int64_t seconds = (clock_now(CLOCK_REALTIME) - time) / NS_PER_SECOND;

    for (size_t index = 0; index < ARRAY_SIZE(units); index++) {
        int64_t count = seconds / units[index].seconds;
        if (count > 0) {
            buffer_format(text, "%" PRId64 " %s%s ago", count, units[index].name, plural(count));
            return;
        }
    }
    buffer_append_text(text, "just now");
}

static void print_row(const struct sandbox_state *state, int name_width)
{
    AUTO_BUFFER struct buffer name = { 0 }, changes = { 0 }, age = { 0 }, workspace = { 0 };
    const char *path = state->workspace ? state->workspace : "-";
    long count = count_changes(state);

    buffer_append_printable(&name, state->name, strlen(state->name));
    buffer_format(&changes, "%ld", count);
    append_age(&age, state->last_run);
    buffer_append_printable(&workspace, path, strlen(path));
    printf("%-*s  %-7s  %7s  %-14s  %s\n", name_width, buffer_text(&name), state->running ? "running" : "idle",
           count < 0 ? "?" : buffer_text(&changes), buffer_text(&age), buffer_text(&workspace));
}

static int print_table(const struct state_list *list)
{
    size_t width = strlen("NAME");

    for (size_t index = 0; index < list->count; index++)
        width = MAX(width, strlen(list->items[index].name));
    if (list->count)
        printf("%-*s  %-7s  %7s  %-14s  %s\n", (int)width, "NAME", "STATE", "CHANGES", "LAST RUN", "WORKSPACE");
    for (size_t index = 0; index < list->count; index++)
        print_row(&list->items[index], (int)width);
    return finish_output(0);
}

static json_t *list_as_json(const struct state_list *list)
{
    AUTO_JSON json_t *array = json_array();

    for (const struct sandbox_state *state = list->items; state < list->items + list->count; state++) {
        long count = count_changes(state);
        json_t *entry = json_pack("{s:o, s:o, s:b, s:o, s:I}", "name", json_from_text(state->name), "workspace",
                                  json_from_text(state->workspace), "running", state->running, "changes",
                                  count < 0 ? json_null() : json_integer(count), "last_run",
                                  (json_int_t)(state->last_run / NS_PER_SECOND));
        if (json_array_append_new(array, entry) < 0)
            return NULL;
    }
    return TAKE(array);
}

int command_ls(int argc, char **argv)
{
    CLEANUP(state_list_free) struct state_list list = { 0 };
    struct review_arguments arguments;
    struct error error;
    int status;

    if (!review_parse(&ls_syntax, argc, argv, &arguments, &status))
        return status;
    if (state_list(&list, NULL, &error) < 0)
        return say_failure(&error);
    return arguments.switches[0] ? json_print(list_as_json(&list)) : print_table(&list);
}

int command_discard(int argc, char **argv)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct review_arguments arguments;
    struct error error;
    int status;

    if (!review_parse(&discard_syntax, argc, argv, &arguments, &status))
        return status;
    int found = review_find_sandbox(&state, arguments.name, &error);
    if (found < 0 || (found && (state_lock(&state, &error) < 0 || state_remove(&state, &error) < 0)))
        return say_failure(&error);
    if (found)
        say("discarded sandbox %s", state.name);
    else
        review_say_nothing_is_held();
    return 0;
}

int review_begin_run(const struct sandbox_state *state)
{
    return git_index_open(state);
}

static void append_count(struct buffer *text, size_t count, const char *what)
{
    if (count)
        buffer_format(text, "%s%zu %s", text->size ? ", " : "", count, what);
}

static void say_summary(const struct change_set *set)
{
    AUTO_BUFFER struct buffer parts = { 0 }, path = { 0 };
    struct change_counts counts = change_set_count(set);
    const char *name = set->state->name;
    size_t risks = 0;

    if (counts.total == 0)
        return;
    append_count(&parts, counts.added, "added");
    append_count(&parts, counts.modified, "modified");
    append_count(&parts, counts.deleted, "deleted");
    append_count(&parts, counts.in_git, "in .git");
    say("%zu change%s held (%s); the host is unchanged", counts.total, plural(counts.total), buffer_text(&parts));
    for_each_change(change, set)
        if (change->risk && ++risks <= MOST_RISKS_NAMED)
            say("would run on the host: %s (%s)", change_path(change, &path), change->risk);
    if (risks > MOST_RISKS_NAMED)
        say("would run on the host: %zu more", risks - MOST_RISKS_NAMED);
    if (counts.conflicts)
        say("%zu of them conflict%s with what the host has now", counts.conflicts, counts.conflicts == 1 ? "s" : "");
    say("review with `agentsentry diff %s`, then `agentsentry apply %s` or `agentsentry discard %s`", name, name, name);
}

/* What the host has too would only hide the host's later edits from the next run. */
static bool is_worth_holding(const struct change *change)
{
    return change->held->kind == HELD_UNCHANGED || change->kind > (change->git_path ? CHANGE_TOUCHED : CHANGE_NONE);
}

bool review_end_run(const struct sandbox_state *state, int git_index, bool quiet)
{
    AUTO_CLOSE int original_index = git_index;
    AUTO_CHANGE_SET struct change_set set = { 0 };
    struct error error;

    if (change_set_load(&set, state, NULL, &error) < 0) {
        say_failure(&error);
        return true;
    }
    for_each_change(change, &set) {
        if (change_is_real(change) && original_index >= 0 && git_index_remember(state, change, original_index))
            git_index_reconsider(state, change);
        change->held->forget = !is_worth_holding(change);
    }
    bool holds_anything = change_set_holds_anything(&set);
    if ((holds_anything || state->named) && change_set_save(&set, &error) < 0)
        say_failure(&error);
    if (!quiet)
        say_summary(&set);
    return holds_anything;
}
