/* Review's part in a run: what it notes before, and how it tidies and sums up afterwards. */
#include "base/host.h"
#include "review/git_index.h"
#include "review/review.h"
#include "support/say.h"

#define MOST_RISKS_NAMED 5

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
