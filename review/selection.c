#include "review/selection.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "policy/path_text.h"
#include "review/git/git.h"
#include "review/masking.h"
#include "review/risk/risk.h"
#include "support/say.h"

/* As by an `apply` that was killed, which must choose the same when it is run again. */
static bool has_landed(const struct change *change)
{
    return change->kind == CHANGE_NONE && !held_is_folder(change->held) && !change->git_path;
}

static bool holds_only_folded(const struct change_set *set, const struct area *area, const struct change *change,
                              const char *path)
{
    for (; *path && change < set->changes + set->count && change->area == area &&
           path_text_beneath(change->held->path, path);
         change++)
        if ((change_is_listed(change) || has_landed(change)) && !change->is_ignored)
            return false;
    return *path;
}

static bool select_beneath(struct change_set *set, const struct area *area, const char *path)
{
    struct change *first = change_set_seek(set, area, path), *change = first;
    bool is_ignored = holds_only_folded(set, area, first, path);

    for (; change < set->changes + set->count && change->area == area; change++) {
        const char *rest = *path ? path_text_beneath(change->held->path, path) : change->held->path;
        if (!rest)
            break;
        change->is_selected = true;
        change->is_named_itself |= !*rest;
        /* Naming a folder asks for the ignored files in it only if it holds no other change. */
        change->is_folded &= *rest && !is_ignored;
        change->is_named |= !*rest || (strcmp(first->held->path, path) == 0 && path_is_risky(first));
    }
    return change > first;
}

static bool select_from(struct change_set *set, const char *folder, const char *named)
{
    char path[PATH_MAX];
    bool found = false;

    if (!folder || !path_text_join(path, folder, named))
        return false;
    for (const struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++) {
        const char *inside = area->root ? path_text_beneath(path, area->root) : NULL;
        found |= inside && select_beneath(set, area, inside);
    }
    return found;
}

static bool is_held_from(const struct change_set *set, const char *folder, const char *named, struct buffer *key)
{
    char path[PATH_MAX];

    for (const struct area *area = set->areas; folder && area < set->areas + REVIEWED_AREAS; area++) {
        const char *inside =
            area->root && path_text_join(path, folder, named) ? path_text_beneath(path, area->root) : NULL;
        if (inside && draft_look(&set->draft, area_key(area, inside, key)).kind != HELD_NOTHING)
            return true;
    }
    return false;
}

bool select_find_key(const struct change_set *set, const char *named, struct buffer *key)
{
    const struct sandbox_state *state = set->state;
    const char *home = getenv("HOME"), *in_home = after_prefix(named, "~/");
    char current[PATH_MAX], path[PATH_MAX];

    if (!*named || is_held_from(set, getcwd(current, sizeof(current)), named, key) ||
        is_held_from(set, state->repository ?: state->workspace, named, key))
        return *named;
    if (!in_home && home && *named == '/')
        in_home = path_text_beneath(named, home);
    return in_home && path_text_join(path, "/", in_home) &&
           draft_look(&set->draft, area_key(&set->home, path + 1, key)).kind != HELD_NOTHING;
}

static bool is_wanted(const struct change *change)
{
    return change->is_selected && !change->is_folded;
}

/* Returns whether it was not wanted yet. */
static bool want(struct change *change)
{
    bool is_new = !is_wanted(change);

    change->is_selected = true;
    change->is_folded = false;
    return is_new;
}

/* What cannot land without another change brings that with it, so that `diff` shows it too. Says if any came. */
static bool select_companions(struct change *change)
{
    bool has_grown = false;

    for (struct change *other = change->tied; is_wanted(change) && other && want(other); other = other->tied)
        has_grown = true;
    if (!change_is_real(change) || change->git_path)
        return has_grown;
    for (struct change *above = change->parent; above; above = above->parent) {
        if (!change_is_real(above) || !above->host.st_mode || !change_mode(above) ||
            S_ISDIR(above->host.st_mode) == S_ISDIR(change_mode(above)))
            continue;
        /* A folder takes the place of a file, or a file that of a folder. */
        if (change_mode(change) ? is_wanted(change) : is_wanted(above))
            has_grown |= want(change_mode(change) ? above : change);
    }
    return has_grown;
}

int select_paths(struct change_set *set, const struct review_request *request, struct error *error)
{
    const struct sandbox_state *state = set->state;
    char *const *paths = request->paths;
    char current[PATH_MAX];

    for_each_change(change, set) {
        change->is_selected = !paths;
        change->is_folded &= !request->is_for_all;
    }
    /* A path is taken from the current directory or, failing that, as `diff` shows it. */
    for (; paths && *paths; paths++)
        if (!**paths || (!select_from(set, getcwd(current, sizeof(current)), *paths) &&
                         !select_from(set, state->repository ? state->repository : state->workspace, *paths)))
            return error_set(error, "no change is held at %s; `agentsentry diff --stat` lists them", *paths);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for_each_change(change, set)
            has_grown |= select_companions(change);
    }
    git_complete_selection(set);
    return 0;
}

/* What lands with a git directory is judged with that. */
static bool refuse_conflict(struct change *change, bool force)
{
    AUTO_BUFFER struct buffer path = { 0 };

    if (!change->is_selected || !change->conflict || (force && !change->is_unreachable) ||
        (change->risk && !change->is_named && !force) || git_lands_with_directory(change))
        return false;
    say("not applied: %s: %s%s", change_path(change, &path), change->conflict,
        change->is_unreachable ? "" : "; --force overrides");
    change->is_selected = false;
    return true;
}

static void hold_back_risk(struct change *change, const char *sandbox, bool force)
{
    AUTO_BUFFER struct buffer path = { 0 }, word = { 0 };

    append_shell_word(&word, change_path(change, &path));
    change->is_selected = force || change->is_named;
    if (change->is_selected)
        say("will %s: %s (%s)", risk_effect(change), buffer_text(&path), change->risk);
    else
        say("held back, since it would %s (%s): `agentsentry apply %s -- %s` lands it", risk_effect(change),
            change->risk, sandbox, buffer_text(&word));
}

/* Not even --force lands these, since the user's secret may exist nowhere else. */
static void hold_back_secrets(struct change_set *set, const char *sandbox)
{
    for_each_change(change, set) {
        AUTO_BUFFER struct buffer path = { 0 }, word = { 0 }, harm = { 0 };

        change->is_withheld = change->parent && change->parent->is_withheld;
        change->is_selected &= !change->is_withheld;
        if (!change_alters_secrets(change) || change->is_named_itself)
            continue;
        change->is_withheld = true;
        if (!change->is_selected)
            continue;
        append_shell_word(&word, change_path(change, &path));
        masking_describe(change, &harm);
        say("held back%s, since it would %s: `agentsentry apply %s%s -- %s` lands it%s",
            change->masking->exposes ? " with the rest of its git directory" : "", buffer_text(&harm),
            change->conflict ? "--force " : "", sandbox, buffer_text(&word),
            change_drops_secrets(change) ? " without the secret, and keeps a copy of the old file" : "");
        change->is_selected = false;
    }
}

/* Half a move would lose the file, and half a database its last transactions. */
static void hold_back_tied(struct change_set *set)
{
    AUTO_BUFFER struct buffer path = { 0 }, other_path = { 0 };

    for_each_change(change, set) {
        for (struct change *other = change->tied; !change->is_selected && other && other->is_selected;
             other = other->tied) {
            other->is_selected = false;
            say("not applied: %s, which lands only with %s", change_path(other, &path),
                change_path(change, &other_path));
        }
    }
}

static void add_folders_above(struct change_set *set)
{
    for_each_change(change, set) {
        if (!change->is_selected || !change_is_real(change) || !change_mode(change))
            continue;
        for (struct change *above = change->parent; above; above = above->parent) {
            /* One that a killed apply has made may still lack its mode. */
            if (S_ISDIR(above->host.st_mode) && (above->kind != CHANGE_ADDED || above->is_gits))
                continue;
            above->is_selected = true;
            above->is_gits &= change->is_gits;
            above->kind = change_is_real(above) ? above->kind : CHANGE_ADDED;
        }
    }
}

/* A new folder lands only for the sake of something in it that does. */
static void leave_folded(struct change_set *set)
{
    for_each_change(change, set)
        change->is_selected &=
            !change->is_folded && !(change->kind == CHANGE_ADDED && !change_is_listed(change) && !change->is_gits);
}

bool select_safely(struct change_set *set, bool force)
{
    bool is_clean = true;

    leave_folded(set);
    for_each_change(change, set)
        if (change->is_selected && change_is_real(change))
            change_verify(change);
    git_judge(set);
    for_each_change(change, set)
        is_clean &= !refuse_conflict(change, force);
    hold_back_secrets(set, set->state->name);
    for_each_change(change, set) {
        if (change->parent && change->parent->conflict && !force && change_mode(change) && !change->is_gits) {
            is_clean &= !change->is_selected;
            change->conflict = change->parent->conflict;
            change->is_selected = false;
        }
        if (change->is_selected && change->risk)
            hold_back_risk(change, set->state->name, force);
    }
    hold_back_tied(set);
    is_clean &= git_select_safely(set, force);
    hold_back_tied(set);
    add_folders_above(set);
    return is_clean;
}
