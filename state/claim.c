/* Choosing the sandbox that a run goes on from, or making one. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "state/folders.h"
#include "state/record.h"
#include "support/files.h"

#define LONGEST_STEM 24
#define MOST_SANDBOXES_OF_A_WORKSPACE 10000

/* Makes and locks a sandbox's folder. One that exists is taken too, if it is idle. */
static int claim_folder(struct sandbox_state *state, const char *sandboxes, const char *name, int attempts)
{
    if (state_locate(state, sandboxes, name) < 0)
        return -ENOMEM;
    for (;;) {
        int result = make_folders(state->folder, 0700);
        if (result < 0 || (result = state_try_lock(state, attempts)) != -ENOENT)
            return result;
    }
}

static int claim_named(struct sandbox_state *state, const char *sandboxes, const struct state_request *request,
                       struct error *error)
{
    const char *name = request->name;
    int result = claim_folder(state, sandboxes, name, LOCK_ATTEMPTS);

    if (result == -EWOULDBLOCK)
        return error_set(error, "sandbox %s is running; use `agentsentry exec %s -- COMMAND`, or another --name", name,
                         name);
    if (result < 0)
        return error_set_errno(error, result, "cannot keep state in %s (set XDG_STATE_HOME)", sandboxes);

    result = state_record_read(state);
    if (result == -ENOENT) {
        state->named = state->is_new = true;
        return 0;
    }
    if (result < 0)
        return state_explain_unreadable(name, result, error);
    if (state->workspace && request->workspace && strcmp(state->workspace, request->workspace) != 0)
        return error_set(error,
                         "sandbox %s belongs to %s; run it there, pick another --name, or `agentsentry discard %s`",
                         name, state->workspace, name);
    return 0;
}

struct state_stem state_stem(const char *workspace)
{
    struct state_stem name = { "" };
    char *stem = name.text;
    const char *last = workspace ? path_text_last_name(workspace) : "";
    size_t length = 0;

    for (; *last && length < LONGEST_STEM; last++)
        if (length ? is_name_character(*last) : isalnum((unsigned char)*last))
            stem[length++] = *last;
    snprintf(stem + length, LONGEST_NAME - length, "%s-%04x", length ? "" : "sandbox",
             workspace ? (unsigned)(hash_bytes(workspace, strlen(workspace), 0) & 0xffff) : 0);
    return name;
}

/* One that has ended with a log and nothing else is there only for that log. */
static bool can_go_on_from(const struct sandbox_state *state)
{
    if (state->named || state->is_fleeting || state->holder || (state->running && state->is_of_format_1))
        return false;
    return state->running || !folder_has(state->folder, STATE_LOG) || state_has_layers(state);
}

/* Takes the workspace's sandbox if it is idle. If it is running, sets `holder` to its name, for mem_free. */
static int claim_latest(struct sandbox_state *state, const char *sandboxes, const char *workspace, char **holder)
{
    CLEANUP(state_list_free) struct state_list earlier;
    int result = state_list_in(&earlier, sandboxes, state_stem(workspace).text, workspace);

    for (struct sandbox_state *item = earlier.items; result == 0 && item < earlier.items + earlier.count; item++) {
        if (!can_go_on_from(item))
            continue;
        if (!item->running && state_try_lock(item, LOCK_ATTEMPTS) == 0) {
            *state = *item;
            *item = STATE_CLOSED;
        } else {
            *holder = TAKE(item->name);
        }
        break;
    }
    return result;
}

/* What a killed run left holds nothing, unless it had a store of its own to keep. */
static bool is_left_over(const struct sandbox_state *state)
{
    return !state->named && !folder_has(state->folder, STATE_LOG) &&
           (!state->workspace || state->holder || state->is_fleeting);
}

static int claim_unnamed(struct sandbox_state *state, const char *sandboxes, const struct state_request *request,
                         struct error *error)
{
    const struct state_stem stem = state_stem(request->workspace);
    AUTO_FREE char *holder = NULL;
    int result = request->workspace ? claim_latest(state, sandboxes, request->workspace, &holder) : 0;

    for (int number = 1;
         !state->name && (result == 0 || result == -EWOULDBLOCK) && number <= MOST_SANDBOXES_OF_A_WORKSPACE; number++) {
        char name[2 * LONGEST_NAME];

        snprintf(name, sizeof(name), number == 1 ? "%s" : "%s-%d", stem.text, number);
        result = claim_folder(state, sandboxes, name, 1);
        int recorded = result == 0 ? state_record_read(state) : -EBUSY;
        if (recorded == -ENOENT && !state_has_layers(state)) {
            state->is_new = true;
            state->holder = TAKE(holder);
            state->is_fleeting = request->is_fleeting && !state->holder;
            break;
        }
        if (recorded == 0 && is_left_over(state) && state_remove(state, error) == 0)
            number--;
        state_close(state);
    }
    return state->name ? 0 : error_set_errno(error, result, "cannot keep state in %s (set XDG_STATE_HOME)", sandboxes);
}

int state_claim(struct sandbox_state *state, const struct state_request *request, struct error *error)
{
    char sandboxes[PATH_MAX];

    *state = STATE_CLOSED;
    if (state_subfolder(sandboxes, "sandboxes", error) < 0)
        return -1;
    AUTO_CLOSE int all = state_lock_all(sandboxes);
    if (all < 0)
        return error_set_errno(error, all, "cannot keep state in %s (set XDG_STATE_HOME)", sandboxes);

    int result = (request->name ? claim_named : claim_unnamed)(state, sandboxes, request, error);
    if (result == 0 && state->is_new && (result = state_record_write(state, request)) < 0)
        error_set_errno(error, result, "cannot write the state of sandbox %s in %s", state->name, sandboxes);
    if (result == 0)
        return 0;
    state_close(state);
    return -1;
}
