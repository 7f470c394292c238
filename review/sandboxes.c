/* Which sandbox a review is about, and how much each holds. */
#include <string.h>
#include <unistd.h>

#include "review/changes.h"
#include "review/review.h"
#include "state/workspace.h"
#include "support/say.h"

long review_count_changes(const struct sandbox_state *state)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    struct error error;

    return change_set_load(&set, state, NULL, &error) < 0 ? -1 : (long)change_set_count(&set).total;
}

/* A store that cannot be read counts, so that the command says what is wrong with it. */
static bool holds_changes(const struct sandbox_state *state)
{
    bool holds = false;

    for (int area = 0; area < REVIEWED_AREAS && !holds; area++) {
        CLEANUP(held_close) struct held_store store;
        char folder[PATH_MAX];

        state_store_path(state, area, folder);
        int result = held_load(&store, folder);
        holds = result < 0 && result != -ENOENT;
        for (size_t index = 0; index < store.count; index++)
            holds |= store.changes[index].kind != HELD_UNCHANGED;
    }
    return holds;
}

static int find_latest(struct sandbox_state *state, const char *workspace, struct error *error)
{
    CLEANUP(state_list_free) struct state_list list = { 0 };

    if (state_list(&list, workspace, error) < 0)
        return -1;
    for (struct sandbox_state *item = list.items; item < list.items + list.count; item++) {
        if ((list.count > 1 || item->named) && !holds_changes(item))
            continue;
        if (state->name) {
            say("this is about sandbox %s; sandbox %s holds changes here too", state->name, item->name);
            break;
        }
        *state = *item;
        *item = STATE_CLOSED;
    }
    return state->name != NULL;
}

void review_say_running_beside(const struct sandbox_state *state)
{
    CLEANUP(state_list_free) struct state_list list = { 0 };
    struct error ignored;

    state_list(&list, state->workspace, &ignored);
    for (const struct sandbox_state *item = list.items; item < list.items + list.count; item++) {
        if (item->running && !item->named && strcmp(item->name, state->name) != 0 && holds_changes(item)) {
            say("this run does not see the changes that sandbox %s holds, since that is running; to see them, use "
                "`agentsentry exec %s -- COMMAND`",
                item->name, item->name);
            return;
        }
    }
}

int review_find_sandbox(struct sandbox_state *state, const char *name, struct error *error)
{
    struct workspace workspace;
    char current[PATH_MAX];

    if (name)
        return state_open(state, name, error) < 0 ? -1 : 1;
    if (workspace_find(&workspace, NULL, error) < 0)
        return -1;
    int found = find_latest(state, workspace.path, error);
    /* A run with --workspace may have had just this part of the repository. */
    if (found == 0 && getcwd(current, sizeof(current)) && strcmp(current, workspace.path) != 0)
        found = find_latest(state, current, error);
    return found;
}

void review_say_nothing_is_held(void)
{
    say("no changes are held here; `agentsentry ls` lists every sandbox");
}
