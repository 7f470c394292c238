#include "state/discarded.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "state/folders.h"
#include "state/record.h"
#include "support/files.h"

#define MOST_NAMES_TRIED 1000

int state_discard(struct sandbox_state *state, struct error *error)
{
    char sandboxes[PATH_MAX], discarded[PATH_MAX];

    if (state_subfolder(sandboxes, "sandboxes", error) < 0 || state_subfolder(discarded, "discarded", error) < 0)
        return -1;
    ONLY_HELD AUTO_CLOSE int all = state_lock_all(sandboxes);
    AUTO_FREE char *sharer = state_find_sharer(state);
    if (sharer)
        return error_set(error,
                         "sandbox %s is running on the changes of %s; wait for it to end, or `agentsentry stop %s`",
                         sharer, state->name, sharer);
    /* Without its record it could not be listed, and so would never expire. */
    if (!state_has_layers(state) || state->is_fleeting || state_record_read(state) == -EBADMSG)
        return state_remove(state, error);

    AUTO_FREE char *place = mem_format("%s/%" PRId64 "-%s", discarded, clock_now(CLOCK_REALTIME), state->name);
    int result = place ? make_folders(discarded, 0700) ?: (int)host_result(rename(state->folder, place)) : -ENOMEM;
    if (result == -ENOSPC || result == -EDQUOT)
        return state_remove(state, error);
    return result < 0 ? error_set_errno(error, result, "cannot move %s", state->folder) : 1;
}

int state_list_discarded(struct state_list *list, const char *workspace, struct error *error)
{
    CLEANUP(state_list_free) struct state_list found = { 0 };
    char discarded[PATH_MAX];

    *list = (struct state_list){ 0 };
    if (state_subfolder(discarded, "discarded", error) < 0)
        return -1;
    int result = state_list_in(&found, discarded, "", workspace);
    for (struct sandbox_state *item = found.items; item < found.items + found.count; item++) {
        char *name;

        item->discarded_at = strtoll(item->name, &name, 10);
        memmove(item->name, name + (*name == '-'), strlen(name + (*name == '-')) + 1);
    }
    result = result ?: state_list_join(list, &found);
    return result < 0 ? error_set_errno(error, result, "cannot list %s", discarded) : 0;
}

/* One that has nothing gives way, as a run since the discard may have left. */
static void clear_name(const char *name)
{
    AUTO_STATE struct sandbox_state other = STATE_CLOSED;
    struct error ignored;

    if (state_open(&other, name, &ignored) == 0 && state_try_lock(&other, LOCK_ATTEMPTS) == 0 &&
        !state_has_layers(&other) && !folder_has(other.folder, STATE_LOG)) {
        AUTO_FREE char *sharer = state_find_sharer(&other);
        if (!sharer)
            state_remove(&other, &ignored);
    }
}

int state_restore(struct sandbox_state *state, struct error *error)
{
    char sandboxes[PATH_MAX], name[2 * LONGEST_NAME], place[PATH_MAX];
    int result = -EEXIST, attempt = 0;

    if (state_subfolder(sandboxes, "sandboxes", error) < 0)
        return -1;
    ONLY_HELD AUTO_CLOSE int all = state_lock_all(sandboxes);
    clear_name(state->name);
    for (; (result == -EEXIST || result == -ENOTEMPTY) && attempt < MOST_NAMES_TRIED; attempt++) {
        snprintf(name, sizeof name,
                 attempt == 0   ? "%.64s"
                 : attempt == 1 ? "%.50s-restored"
                                : "%.50s-restored-%d",
                 state->name, attempt);
        result =
            path_text_join(place, sandboxes, name) ? (int)host_result(rename(state->folder, place)) : -ENAMETOOLONG;
    }
    if (result < 0)
        return error_set_errno(error, result, "cannot move %s", state->folder);
    state_close(state);
    if (state_open(state, name, error) < 0)
        return -1;
    /* The workspace has another sandbox now, so only its name finds this one. */
    state->named |= attempt > 1;
    result = attempt > 1 && !state->is_of_format_1 ? state_record_write(state, &(struct state_request){ 0 }) : 0;
    return result < 0 ? error_set_errno(error, result, "cannot write the state of sandbox %s", name) : 0;
}
