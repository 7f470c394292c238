#include "review/history/outlook.h"

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "review/compare.h"
#include "review/git/git.h"
#include "review/history/amend.h"
#include "review/history/drift.h"
#include "review/history/steps.h"
#include "review/masking.h"
#include "review/ties.h"
#include "support/say.h"

#define MOST_NAMED 3

/* The topmost ignored folder above a change, or else the change. */
static struct change *ignored_unit(struct change *change)
{
    while (change->parent && change->parent->is_ignored)
        change = change->parent;
    return change;
}

static bool is_busy(const struct change *change)
{
    return container_of(change->held, struct draft_item, entry)->is_busy;
}

static bool must_yield(const struct change *change)
{
    bool has_gone = change->held->kind == HELD_UNCHANGED && !change->host.st_mode;

    return change->is_folded && !is_busy(change) && (change->host_has_moved || has_gone);
}

static void name_some(struct buffer *names, size_t *count, const struct change *change)
{
    AUTO_BUFFER struct buffer path = { 0 };

    if (++*count <= MOST_NAMED)
        buffer_format(names, "%s%s", *count > 1 ? ", " : "", change_path(change, &path));
    else if (*count == MOST_NAMED + 1)
        buffer_append_text(names, " and more");
}

/* Half of one build and half of another is neither. Returns how many units it dropped, or a negative errno. */
static int yield_ignored(struct change_set *set, struct buffer *names)
{
    size_t count = 0;

    for_each_change(change, set) {
        struct change *unit = ignored_unit(change);

        if (!must_yield(change) || unit->is_spent)
            continue;
        name_some(names, &count, unit);
        unit->is_spent = true;
        draft_reveal(set->amendments, unit->held->key);
        for_each_tied(other, unit) draft_reveal(set->amendments, other->held->key);
    }
    return set->amendments->failed || names->failed ? -ENOMEM : (int)count;
}

static int seal_yield(struct holdings *holdings, struct held_draft *dropped, const struct buffer *names)
{
    CLEANUP(held_run_end) struct held_run run = HELD_RUN_CLOSED;
    AUTO_BUFFER struct buffer words = { 0 };

    buffer_format(&words, "(the host's %s took the place of the held)", buffer_text(names));
    buffer_append_char(&words, '\0');
    int result = draft_sort(dropped) ?: held_run_begin(&run, &holdings->store, (struct held_about){ 0 }, NULL);
    const struct held_event event = { .kind = HELD_EVENT_YIELD, .changes = steps_count_changes(dropped) };
    return result ?: holdings_seal(&run, dropped, event, &words, false);
}

static bool is_shown(const struct change *change, const struct policy *policy)
{
    char path[PATH_MAX];

    return change->masking && change->masking->restored.data && policy->show_count &&
           path_text_join(path, change->area->root, change->held->path) && policy_shows(policy, path);
}

/* As git does, it keeps whichever side has not deleted the file. */
static int show_markers(struct change *change, const struct outlook_request *request)
{
    AUTO_BUFFER struct buffer marked = { 0 }, path = { 0 };
    int result = change->git_path ? -ENODATA : change_merge(change, &marked);

    if (result >= 0 || result == -ENOMEM)
        return result < 0 ? result : amend_change(change, &marked, true);
    if (change->kind == CHANGE_DELETED || change->lacks_source || change_keeps_content(change))
        return amend_drop(change->area, change->held->path);
    strings_adopt(request->notes,
                  mem_format("%s cannot have markers, so the run has the held one", change_path(change, &path)));
    return 0;
}

static int take_hosts_side(struct change *change)
{
    while (change->parent && (change->parent->is_unreachable ||
                              (change->parent->host.st_mode && !S_ISDIR(change->parent->host.st_mode)) ||
                              (held_is_present(change->parent->held) && !held_is_folder(change->parent->held))))
        change = change->parent;
    int result = amend_drop(change->area, change->held->path);
    for_each_tied(other, change) result = result ?: amend_drop(other->area, other->held->path);
    return result;
}

/* The host has made the same change, so the guest's next one must rest on the host's file. */
static bool host_has_caught_up(const struct change *change)
{
    const struct held_entry *held = change->held;

    return change->kind == CHANGE_NONE && !change->is_merged && !change->git_path && !change->masking &&
           change_mode(change) == change->host.st_mode && held->kind != HELD_UNCHANGED && held->links <= 1 &&
           !held->xattrs_size && !held_version_matches(&held->base, &change->host);
}

static int follow_host(const struct change *change)
{
    struct held_entry entry = held_is_folder(change->held) ? *change->held : held_nothing(change->held->key);

    entry.kind = held_is_folder(&entry) ? HELD_UNCHANGED : HELD_NOTHING;
    /* A build must see that the guest has written it since. */
    if (held_is_file(change->held) && change->held->node.ctime > timespec_to_ns(change->host.st_ctim)) {
        entry = *change->held;
        entry.kind = HELD_MODIFIED;
        entry.node.mode = change->host.st_mode;
        entry.base = held_version_of(&change->host);
        entry.content = entry.original = (struct held_blob){ 0 };
        entry.source = entry.key;
    }
    return is_busy(change) || draft_put(change->area->set->amendments, &entry) ? 0 : -ENOMEM;
}

/* The guest sees the host's edits to a file whose mode or time alone it has changed, so it goes on from those. */
static int rest_on_host(const struct change *change)
{
    struct held_entry entry = *change->held;

    entry.node.mode = change->merged_mode ?: entry.node.mode;
    /* The sentry shows the time of whichever side has changed it last. */
    if (held_version_resembles(&entry.base, &change->host))
        entry.node.ctime = MAX(entry.node.ctime, timespec_to_ns(change->host.st_ctim));
    entry.base = held_version_of(&change->host);
    entry.original = (struct held_blob){ 0 };
    return is_busy(change) || draft_put(change->area->set->amendments, &entry) ? 0 : -ENOMEM;
}

static int amend_view(struct change *change, const struct outlook_request *request)
{
    if (draft_find(change->area->set->amendments, change->held->key))
        return 0;
    if (change->is_spent)
        return amend_drop(change->area, change->held->path);
    if (host_has_caught_up(change))
        return follow_host(change);
    /* Its content was the host's, so there is no held version to show. */
    if (change->conflict && request->on_conflict == ON_CONFLICT_HELD &&
        (change->lacks_source || change_keeps_content(change)))
        return amend_drop(change->area, change->held->path);
    if (change->conflict && request->on_conflict == ON_CONFLICT_HOST)
        return take_hosts_side(change);
    if (change->conflict && request->on_conflict == ON_CONFLICT_MARKERS)
        return show_markers(change, request);
    if (change_keeps_content(change) && !change->conflict && S_ISREG(change->host.st_mode) &&
        !held_version_matches(&change->held->base, &change->host))
        return rest_on_host(change);
    if (is_shown(change, request->policy))
        return amend_change(change, &change->masking->restored, change->is_merged);
    if (change->is_merged || (change->merged_mode && !change->conflict))
        return amend_change(change, change->is_merged ? &change->merged : NULL, true);
    return 0;
}

/* A guest that could not see the host's file is not misled by having its own. */
static bool stops_run(const struct change *change)
{
    char path[PATH_MAX];

    if (!change->conflict || is_busy(change) || draft_find(change->area->set->amendments, change->held->key))
        return false;
    return !path_text_join(path, change->area->root, change->held->path) ||
           !policy_hide_above(&change->area->set->rules, path);
}

static int explain_conflicts(const struct change_set *set, struct error *error)
{
    AUTO_BUFFER struct buffer names = { 0 }, path = { 0 }, word = { 0 };
    const struct change *first = NULL;
    const char *name = set->state->name;
    size_t count = 0;

    for_each_change(change, set) {
        if (!stops_run(change))
            continue;
        first = first ?: change;
        name_some(&names, &count, change);
    }
    if (!first)
        return 0;
    if (first->is_gits) {
        error_set(error,
                  "conflict in %s: %s. Run with --on-conflict host or held; or land the sandbox's work beside yours "
                  "with `agentsentry apply --branch NEW-BRANCH %s`",
                  buffer_text(&names), first->conflict, name);
        return 1;
    }
    append_shell_word(&word, change_path(first, &path));
    if (first->lacks_source) {
        error_set(error,
                  "conflict in %s: %s. Put that file back; or drop the move with `agentsentry discard %s -- %s`; or "
                  "run with --on-conflict host",
                  buffer_text(&names), first->conflict, name, buffer_text(&word));
        return 1;
    }
    error_set(error,
              "conflict in %s: %s. Run with --on-conflict host, held or markers; or drop the held change with "
              "`agentsentry discard %s -- %s`; or land it with `agentsentry apply --force %s -- %s`",
              buffer_text(&names), first->conflict, name, buffer_text(&word), name, buffer_text(&word));
    return 1;
}

/* A folder's link count rests on which of its entries were folders on the host, and that may have changed. */
static void recount_subfolders(const struct change_set *set)
{
    for_each_change(change, set) {
        const struct held_entry entry = draft_look(set->amendments, change->held->key);
        int32_t error = held_is_folder(&entry) - S_ISDIR(change->host.st_mode) - held_added_folders(&entry);
        struct draft_item *folder =
            error && entry.kind != HELD_NOTHING
                ? draft_fetch(set->amendments,
                              change->parent ? change->parent->held->key : (char[]){ change->area->which, '\0' })
                : NULL;

        if (folder) {
            folder->entry.subfolders += error;
            folder->is_idle = false;
        }
    }
}

/* A sealed entry that is hidden keeps its stamp, so that sealing knows what the guest's change takes the place of. */
static int write_table(const struct change_set *set, int *table)
{
    struct held_draft *amendments = set->amendments;

    if (draft_complete(amendments) < 0)
        return -ENOMEM;
    recount_subfolders(set);
    if (draft_sort(amendments) < 0 || !amendments->count)
        return amendments->failed || amendments->count ? -ENOMEM : 0;
    for (size_t index = 0; index < amendments->count; index++) {
        struct held_entry *entry = &amendments->items[index]->entry;
        entry->stamp = held_view_find(amendments->view, entry->key).stamp;
    }
    AUTO_CLOSE int fd = host_memfd("view");
    long result = fd < 0 ? fd : draft_write(amendments, fd);
    *table = result < 0 ? -1 : take_fd(&fd);
    return (int)MIN(result, 0);
}

static int find_moves(struct change_set *set, const struct outlook_request *request, struct error *error)
{
    if (drift_find(set) < 0)
        return error_set(error, "out of memory");
    for (const struct area *area = set->areas; request->policy->show_count && area < set->areas + REVIEWED_AREAS;
         area++)
        if (area->root)
            draft_fetch_beneath(&set->draft, (char[]){ area->which, '\0' });
    for (size_t index = 0; index < request->busy_count; index++) {
        struct draft_item *item = draft_find(&set->draft, request->busy[index].key);
        if (item && !request->busy[index].is_only_read)
            item->is_busy = true;
    }
    return set->draft.count ? change_set_examine(set, error) : 0;
}

/* Returns as outlook_make(), or 2 once it has sealed a step, and must begin again. */
static int try_outlook(struct holdings *holdings, const struct outlook_request *request, bool may_yield, int *table,
                       struct error *error)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    AUTO_DRAFT struct held_draft amendments = { &holdings->store.view };
    AUTO_BUFFER struct buffer names = { 0 };

    change_set_begin(&set, holdings, SET_FOR_VIEW);
    set.run = &holdings->own;
    set.amendments = &amendments;
    if (find_moves(&set, request, error) < 0)
        return -1;
    int result = request->on_conflict == ON_CONFLICT_HELD ? 0 : yield_ignored(&set, &names);
    if (result > 0 && may_yield && seal_yield(holdings, &amendments, &names) == 0) {
        strings_adopt(request->notes, mem_format("the host has changed %s, which git ignores, so the host's takes the "
                                                 "place of the held; `agentsentry discard --undo %s` brings that back",
                                                 buffer_text(&names), holdings->state.name));
        return 2;
    }
    result = result < 0 ? result : git_reconcile(&set, request->on_conflict);
    for_each_change(change, &set)
        result = result < 0 ? result : amend_view(change, request);
    int stops = request->on_conflict == ON_CONFLICT_STOP ? explain_conflicts(&set, error) : 0;
    if (result < 0 || (result = write_table(&set, table)) < 0)
        return holdings_fail(holdings, "merge", result, error);
    return stops;
}

int outlook_make(struct holdings *holdings, const struct outlook_request *request, int *table, struct error *error)
{
    *table = -1;
    int result = holdings->store.view.count ? try_outlook(holdings, request, request->may_yield, table, error) : 0;
    return result == 2 ? try_outlook(holdings, request, false, table, error) : result;
}
