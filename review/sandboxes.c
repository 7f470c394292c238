/* Which sandbox a review is about, and how much each holds. */
#include "review/sandboxes.h"

#include <string.h>
#include <unistd.h>

#include "review/apply/replaced.h"
#include "review/changes.h"
#include "review/review.h"
#include "review/seen.h"
#include "state/discarded.h"
#include "state/workspace.h"
#include "support/files.h"
#include "support/say.h"

long review_count_changes(const struct sandbox_state *state)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    struct error error;

    return change_set_load(&set, state, 0, &error) < 0 ? -1 : (long)change_set_count(&set).total;
}

/* A store that cannot be read counts, so that the command says what is wrong with it. */
static bool meets(const struct sandbox_state *state, enum sandbox_need need, bool counts_home)
{
    AUTO_HOLDINGS struct holdings holdings = HOLDINGS_CLOSED;
    struct error ignored;

    return holdings_open(&holdings, state, false, &ignored) < 0 || holdings_have_anything(&holdings, counts_home) ||
           (need == NEED_HISTORY && holdings.store.count);
}

bool sandbox_has_history(const struct sandbox_state *state)
{
    return meets(state, NEED_HISTORY, true);
}

bool review_is_in_use(const struct sandbox_state *state)
{
    return state->running || state->named || folder_has(state->folder, STATE_LOG) ||
           (!state->holder && meets(state, NEED_CHANGES, true));
}

static void keep_matching(struct state_list *list, const char *name)
{
    size_t kept = 0;

    for (struct sandbox_state *item = list->items; item < list->items + list->count; item++) {
        if (name ? strcmp(item->name, name) == 0 : !item->holder)
            list->items[kept++] = *item;
        else
            state_close(item);
    }
    list->count = kept;
}

static int list_both(struct state_list *live, struct state_list *discarded, const char *workspace, const char *name,
                     struct error *error)
{
    state_list_free(live);
    state_list_free(discarded);
    if (state_list(live, workspace, error) < 0 || state_list_discarded(discarded, workspace, error) < 0)
        return -1;
    keep_matching(live, name);
    keep_matching(discarded, name);
    return 0;
}

int sandboxes_list_here(struct state_list *live, struct state_list *discarded, const char *name, struct error *error)
{
    struct workspace workspace;
    char current[PATH_MAX];

    if (name)
        return list_both(live, discarded, NULL, name, error);
    if (workspace_find(&workspace, NULL, error) < 0 || list_both(live, discarded, workspace.path, NULL, error) < 0)
        return -1;
    if (!getcwd(current, sizeof(current)) || strcmp(current, workspace.path) == 0)
        return 0;

    /* A run with --workspace may have had just this part of the repository. */
    CLEANUP(state_list_free) struct state_list inner = { 0 }, inner_discarded = { 0 };
    if (list_both(&inner, &inner_discarded, current, NULL, error) < 0)
        return -1;
    if (state_list_join(live, &inner) < 0 || state_list_join(discarded, &inner_discarded) < 0)
        return error_set(error, "out of memory");
    return 0;
}

/* The sandbox that a `diff` showed last, or NULL. */
static struct sandbox_state *find_shown(const struct state_list *list, int64_t *time, bool *is_open)
{
    struct sandbox_state *shown = NULL;

    for (struct sandbox_state *item = list->items; item < list->items + list->count; item++) {
        bool is_item_open;
        int64_t own = seen_time(item, &is_item_open);

        if (own > *time) {
            shown = item;
            *time = own;
            *is_open = is_item_open && !item->discarded_at;
        }
    }
    return shown;
}

/* Leaves `*latest` as the one to apply. */
static int keep_to_shown(struct sandbox_state **latest, const struct state_list *live,
                         const struct state_list *discarded, struct error *error)
{
    int64_t time = 0;
    bool is_open = false;
    struct sandbox_state *shown_live = find_shown(live, &time, &is_open);
    struct sandbox_state *shown = find_shown(discarded, &time, &is_open) ?: shown_live;

    if (!shown || shown == *latest || ((*latest)->last_run > time && !is_open))
        return 0;
    if (is_open && (*latest)->last_run <= time) {
        *latest = shown;
        return 0;
    }
    error_set(error,
              "nothing was applied: your last `agentsentry diff` showed sandbox %s, and the latest changes here are "
              "those of %s; name the one that you mean, as in `agentsentry apply %s`",
              shown->name, (*latest)->name, (*latest)->name);
    return -2;
}

/* A named sandbox is taken only if the last thing that happened here was a run of it. */
static bool is_safe_to_discard(const struct sandbox_state *latest, const struct state_list *live,
                               const struct state_list *discarded)
{
    return !latest->named ||
           (latest == live->items && (!discarded->count || discarded->items->discarded_at < latest->last_run));
}

static struct sandbox_state *find_last_applied(const struct state_list *list, int64_t *time)
{
    struct sandbox_state *found = NULL;

    for (struct sandbox_state *item = list->items; item < list->items + list->count; item++) {
        int64_t own = replaced_last_time(item);
        found = own > *time ? item : found;
        *time = MAX(*time, own);
    }
    return found;
}

static int find_applied(struct sandbox_state *state, const struct state_list *live, const struct state_list *discarded,
                        struct error *error)
{
    int64_t time = 0;
    struct sandbox_state *found = find_last_applied(live, &time), *gone = find_last_applied(discarded, &time);

    if (gone)
        return error_set(error,
                         "the last apply here was of sandbox %s, which has been discarded; bring it back first, with "
                         "`agentsentry discard --undo %s`",
                         gone->name, gone->name);
    if (found) {
        *state = *found;
        *found = STATE_CLOSED;
    }
    return found != NULL;
}

int review_find_sandbox(struct sandbox_state *state, const char *name, enum sandbox_need need, struct error *error)
{
    CLEANUP(state_list_free) struct state_list live = { 0 }, discarded = { 0 };
    struct sandbox_state *latest = NULL;
    const struct sandbox_state *other = NULL;

    if (name)
        return (need == NEED_TO_DISCARD ? state_open_even_if_damaged : state_open)(state, name, error) < 0 ? -1 : 1;
    if (sandboxes_list_here(&live, &discarded, NULL, error) < 0)
        return -1;
    if (need == NEED_APPLIED)
        return find_applied(state, &live, &discarded, error);
    for (struct sandbox_state *item = live.items; !other && item < live.items + live.count; item++) {
        bool has_log =
            need == NEED_TO_DISCARD && live.count == 1 && !item->named && folder_has(item->folder, STATE_LOG);

        if (!has_log && !(item->running && live.count == 1) &&
            !meets(item, need, need == NEED_CHANGES_OR_HOME || (need == NEED_TO_DISCARD && !item->named)))
            continue;
        other = latest ? item : NULL;
        latest = latest ?: item;
    }
    if (!latest)
        return 0;
    const struct sandbox_state *newest = latest;
    int result = need == NEED_TO_APPLY ? keep_to_shown(&latest, &live, &discarded, error) : 0;
    if (result < 0)
        return result;
    if (need == NEED_TO_DISCARD && !is_safe_to_discard(latest, &live, &discarded)) {
        say("sandbox %s holds changes here, and has a name of its own: `agentsentry discard %s` drops them",
            latest->name, latest->name);
        return 0;
    }
    if (other && need != NEED_HISTORY)
        say("this is about sandbox %s; sandbox %s holds changes here too", latest->name,
            (latest == newest ? other : newest)->name);
    *state = *latest;
    *latest = STATE_CLOSED;
    return 1;
}

void review_say_nothing_is_held(void)
{
    say("no changes are held here; `agentsentry ls` lists every sandbox");
}
