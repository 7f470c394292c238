/* agentsentry ls. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/host.h"
#include "cli/commands.h"
#include "cli/life/reach.h"
#include "review/review.h"
#include "state/ending.h"
#include "support/json.h"
#include "support/say.h"

#define STATUS_PATIENCE NS_PER_SECOND

/* What its launcher says, or how it ended: `state`, `pid`, `ports` and `exit_code`. */
static json_t *describe_life(const struct sandbox_state *state)
{
    AUTO_CALL struct control_call call = { 0 };
    AUTO_CLOSE int folder = state->running ? open(state->folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    int ending = state->running ? ENDING_UNKNOWN : ending_read(state);
    const char *word = state->running ? "running" : ending == ENDING_KILLED ? "killed" : "idle";
    AUTO_CLOSE int socket = folder < 0 ? -1 : control_connect(folder);

    if (socket >= 0 && (reach_is_suspended(socket) ||
                        (control_ask(&call, take_fd(&socket), "status", json_object(), STATUS_PATIENCE) == 0 &&
                         strcmp(json_text_at(call.result, "state", ""), "paused") == 0)))
        word = "paused";
    return json_pack("{ss sO? so so}", "state", word, "pid", json_object_get(call.result, "pid"), "ports",
                     json_incref(json_object_get(call.result, "ports")) ?: json_array(), "exit_code",
                     ending < 0 ? json_null() : json_integer(ending));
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
    AUTO_BUFFER struct buffer word = { 0 }, changes = { 0 }, age = { 0 };
    AUTO_JSON json_t *life = describe_life(state);
    json_int_t exit_code = json_integer_at(life, "exit_code");
    long count = review_count_changes(state);

    buffer_format(&changes, "%ld", count);
    append_age(&age, state->last_run);
    buffer_append_text(&word, json_text_at(life, "state", "?"));
    if (exit_code)
        buffer_format(&word, " (%lld)", exit_code);
    print_line("%-*s  %-10s  %7s  %-14s  %s", name_width, state->name, buffer_text(&word),
               count < 0 ? "?" : buffer_text(&changes), buffer_text(&age), state->workspace ?: "-");
}

static int print_table(const struct state_list *list)
{
    size_t width = strlen("NAME");

    for (size_t index = 0; index < list->count; index++)
        width = MAX(width, strlen(list->items[index].name));
    if (list->count)
        printf("%-*s  %-10s  %7s  %-14s  %s\n", (int)width, "NAME", "STATE", "CHANGES", "LAST RUN", "WORKSPACE");
    for (size_t index = 0; index < list->count; index++)
        print_row(&list->items[index], (int)width);
    return finish_output(0);
}

static json_t *list_as_json(const struct state_list *list)
{
    AUTO_JSON json_t *array = json_array();

    for (const struct sandbox_state *state = list->items; state < list->items + list->count; state++) {
        long count = review_count_changes(state);
        json_t *entry = json_pack("{s:o, s:o, s:b, s:o, s:I}", "name", json_from_text(state->name), "workspace",
                                  json_from_text(state->workspace), "running", state->running, "changes",
                                  count < 0 ? json_null() : json_integer(count), "last_run",
                                  (json_int_t)(state->last_run / NS_PER_SECOND));
        if (json_array_append_new(array, entry) < 0 || json_object_update_new(entry, describe_life(state)) < 0)
            return NULL;
    }
    return TAKE(array);
}

static void keep_those_in_use(struct state_list *list)
{
    size_t kept = 0;

    for (size_t index = 0; index < list->count; index++) {
        if (review_is_in_use(&list->items[index]))
            list->items[kept++] = list->items[index];
        else
            state_close(&list->items[index]);
    }
    list->count = kept;
}

int command_ls(const struct invocation *call, struct error *error)
{
    CLEANUP(state_list_free) struct state_list list = { 0 };

    if (state_list(&list, NULL, error) < 0)
        return -1;
    keep_those_in_use(&list);
    for (size_t index = 0; call->quiet && index < list.count; index++)
        print_line("%s", list.items[index].name);
    if (call->quiet)
        return finish_output(0);
    return call->json ? json_print(list_as_json(&list)) : print_table(&list);
}
