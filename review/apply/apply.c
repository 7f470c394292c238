/*
 * Applying. What the host has is kept first, and the store keeps every change until all that could land is safely on
 * the host's disk. A change that the host already has counts as landed. So it can be killed at any moment, and run
 * again.
 */
#include <signal.h>
#include <string.h>

#include "base/host.h"
#include "review/apply/hunks.h"
#include "review/apply/kept.h"
#include "review/apply/landing.h"
#include "review/apply/replaced.h"
#include "review/git/git.h"
#include "review/history/amend.h"
#include "review/history/prune.h"
#include "review/history/running.h"
#include "review/masking.h"
#include "review/merge.h"
#include "review/progress.h"
#include "review/seen.h"
#include "review/selection.h"
#include "review/ties.h"
#include "support/say.h"

#define GIT_IS_UNFINISHED (EXIT_INCOMPLETE + 1)

enum phase {
    PHASE_KEEP_SECRETS,
    PHASE_NOTE_EXISTING,
    PHASE_MAKE_WAY,
    PHASE_CREATE,
    PHASE_DELETE,
    PHASE_CLOSE_FOLDERS,
    PHASE_COUNT,
};

struct application {
    struct change_set *set;
    struct landing landing;
    struct progress progress;
    bool has_failed, is_disk_full;
};

static void leave_held(struct change *change)
{
    change->is_selected = false;
    for (; change && !change->is_left; change = change->parent)
        change->is_left = true;
}

static void fail(struct application *application, struct change *change, int result)
{
    AUTO_BUFFER struct buffer path = { 0 };
    char text[64];

    progress_clear(&application->progress);
    application->has_failed = true;
    application->is_disk_full |= result == -ENOSPC || result == -EDQUOT;
    say("cannot apply %s: %s%s", change_path(change, &path),
        result == -ESTALE ? "the host has just changed it" : errno_text(result, text),
        application->is_disk_full ? "; make room and apply again" : "");
    leave_held(change);
    for_each_tied(other, change) leave_held(other);
}

static bool changes_type(const struct change *change)
{
    return change->host.st_mode && change_mode(change) && S_ISDIR(change->host.st_mode) != S_ISDIR(change_mode(change));
}

static bool is_in_the_way(const struct change *change)
{
    while (change && change->kind == CHANGE_DELETED)
        change = change->parent;
    return change && change_is_real(change) && changes_type(change);
}

static int remove_from_host(struct application *application, struct change *change)
{
    AUTO_BUFFER struct buffer path = { 0 };

    if (!change->host.st_mode)
        return 0;
    if (change->is_left && S_ISDIR(change->host.st_mode)) {
        leave_held(change);
        return 0;
    }
    int result = landing_remove(&application->landing, change);
    if (result != -ENOTEMPTY || change->kind != CHANGE_DELETED)
        return result;
    progress_clear(&application->progress);
    say("kept the folder %s: it holds files that the sandbox did not see", change_path(change, &path));
    return 0;
}

static int create_on_host(struct application *application, struct change *change)
{
    const struct change *parent = change->parent;

    if (parent && !parent->is_selected && !S_ISDIR(parent->host.st_mode)) {
        leave_held(change);
        return 0;
    }
    progress_step(&application->progress);
    return landing_create(&application->landing, change);
}

static int take_turn(struct application *application, struct change *change, enum phase phase)
{
    mode_t mode = change_mode(change);

    if (!change_is_real(change) && !(phase == PHASE_CLOSE_FOLDERS && change->alters_attributes))
        return phase == PHASE_NOTE_EXISTING && S_ISREG(mode) ? landing_touch(&application->landing, change) : 0;
    switch (phase) {
    case PHASE_KEEP_SECRETS:
        return kept_save_original(change);
    case PHASE_MAKE_WAY:
        return is_in_the_way(change) ? remove_from_host(application, change) : 0;
    case PHASE_CREATE:
        return mode ? create_on_host(application, change) : 0;
    case PHASE_DELETE:
        if (mode)
            return 0;
        progress_step(&application->progress);
        return remove_from_host(application, change);
    case PHASE_CLOSE_FOLDERS:
        return S_ISDIR(mode) ? landing_set_mode(&application->landing, change) : 0;
    default:
        return 0;
    }
}

static void run_phase(struct application *application, enum phase phase)
{
    struct change_set *set = application->set;
    bool goes_backwards = phase == PHASE_MAKE_WAY || phase >= PHASE_DELETE;

    for (size_t index = 0; index < set->count && !application->is_disk_full; index++) {
        struct change *change = &set->changes[goes_backwards ? set->count - 1 - index : index];
        int result = change->is_selected && !change->is_gits ? take_turn(application, change, phase) : 0;
        if (result < 0)
            fail(application, change, result);
    }
}

/* Returns 0, EXIT_INCOMPLETE if some file failed, GIT_IS_UNFINISHED, or -1 with `error` if nothing may be taken as
 * landed. */
static int land_selection(struct change_set *set, int undo, struct error *error)
{
    struct application application = { .set = set };
    AUTO_BUFFER struct buffer path = { 0 };
    const struct change *unkept = NULL;
    size_t count = 0;

    for_each_change(change, set) {
        count += change_lands_as_file(change) && change_is_real(change);
        if (!change->is_selected && change_is_real(change))
            leave_held(change);
    }
    int result = replaced_save(set, undo, &unkept);
    if (result < 0)
        return error_set(error, "nothing was applied, since %s cannot be kept for undoing: %s%s",
                         unkept ? change_path(unkept, &path) : "what it replaces", held_strerror(result),
                         result == -ENOSPC ? "; make room and apply again" : "");
    landing_begin(&application.landing, set->state, count);
    application.progress = progress_start("applying", count);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        run_phase(&application, phase);
    progress_clear(&application.progress);
    result = landing_flush(&application.landing, set);
    landing_end(&application.landing);
    /* A commit must not land without its files. */
    if (application.has_failed && git_lands_anything(set))
        say("not applied: git's commits and index, which land only after the files");
    if (application.has_failed)
        git_hold_back(set);
    else if (!git_land(set, undo))
        return GIT_IS_UNFINISHED;
    if (application.has_failed && !application.is_disk_full)
        replaced_trim(set, undo);

    if (application.is_disk_full)
        return error_set(error, "every change is still held");
    if (result < 0)
        return error_set_errno(error, result, "every change is still held, since the workspace could not be synced");
    return application.has_failed ? EXIT_INCOMPLETE : 0;
}

static dev_t device_above(const struct change *change)
{
    struct stat root = { 0 };

    for (const struct change *above = change->parent; above; above = above->parent)
        if (S_ISDIR(above->host.st_mode))
            return above->host.st_dev;
    fstat(change->area->host.root, &root);
    return root.st_dev;
}

static bool shares_source(const struct change *change)
{
    for_each_tied(other, change) if (held_borrows(other->held) &&
                                     strcmp(other->held->source, change->held->source) == 0) return true;
    return false;
}

/* A rename or a chmod can be repeated after a kill only if nothing else happens to either name. */
static bool needs_own_content(const struct change *change)
{
    if (!change->is_selected || !change_is_real(change) || !held_borrows(change->held) || change->is_unreachable)
        return false;
    if (change_keeps_content(change))
        return change->host.st_nlink > 1 && !change->is_gits && !change_has_host_secrets(change);
    const struct change *source = area_find_change(change->area, held_nothing(change->held->source).path);
    if (change->is_gits)
        return source && change_is_real(source) && !source->is_gits;
    return !source || source->kind != CHANGE_DELETED || !source->is_selected || is_in_the_way(source) ||
           change->host.st_mode || (source->host.st_nlink > 1 && source->host.st_mode != change_mode(change)) ||
           device_above(change) != source->host.st_dev || shares_source(change);
}

static int copy_borrowed(struct change *change, struct held_draft *draft)
{
    struct change *source = area_find_change(change->area, held_nothing(change->held->source).path);
    struct held_entry entry = draft_look(draft, change->held->key);

    change->is_merged = false; /* its base stays, so it will be merged again */
    AUTO_CLOSE int fd = change_open_new(change);
    int result = fd < 0 ? fd : held_run_add_file(change->area->set->run, fd, &entry.content);

    entry.node.size = entry.content.size;
    entry.node.mode = change->merged_mode ?: entry.node.mode;
    entry.source = source == change ? NULL : entry.source;
    if (result == 0 && source == change)
        result = amend_take_base(change, &entry);
    draft_put(draft, &entry);
    /* Its base had no hash while it lent its content. Keeping it for undoing changes its ctime. */
    if (result == 0 && source && source != change && held_has_base(source->held) && !source->conflict &&
        (source->kind == CHANGE_DELETED || held_version_matches(&source->held->base, &source->host))) {
        entry = draft_look(draft, source->held->key);
        result = amend_take_base(source, &entry);
        draft_put(draft, &entry);
    }
    return result;
}

/* Returns whether it has sealed a layer, which leaves the set of no use; or a negative errno. */
static int give_own_content(struct change_set *set)
{
    AUTO_DRAFT struct held_draft draft = { set->draft.view };
    int result = 0;

    for_each_change(change, set)
        if (result == 0 && needs_own_content(change))
            result = copy_borrowed(change, &draft);
    if (result < 0 || !draft.count)
        return result ?: draft.failed ? -ENOMEM : 0;
    return seen_follow(set->holdings, &draft) ?: holdings_seal(set->run, &draft, (struct held_event){ .kind = HELD_EVENT_UPKEEP }, NULL, true) ?: 1;
}

static int load_selection(struct change_set *set, struct holdings *holdings, const struct review_request *request,
                          struct error *error)
{
    for (int result = 1, round = 0; result > 0; round++) {
        change_set_close(set);
        if (change_set_load_from(set, holdings, true, error) < 0 || select_paths(set, request, error) < 0)
            return -1;
        set->run = &holdings->own;
        if ((result = round ? 0 : give_own_content(set)) < 0)
            return holdings_fail(holdings, "apply", result, error);
    }
    return 0;
}

/* The hunks that were left stay held, over those that have landed. */
static int keep_the_rest(struct change *change, struct held_entry *entry)
{
    struct held_run *run = change->area->set->run;
    struct held_entry host = { .kind = HELD_DELETED, .base.mode = change_mode(change) };
    int result = held_run_add_bytes(run, change->chosen.data, change->chosen.size, &host.original);

    if (result == 0 && change->is_merged)
        result = held_run_add_bytes(run, change->merged.data, change->merged.size, &entry->content);
    entry->node.size = entry->content.size;
    held_take_base(entry, &host);
    return result;
}

static int drop_landed(struct change_set *set, struct held_draft *draft)
{
    int result = 0;

    for_each_change(change, set) {
        struct held_entry entry = *change->held;

        if (!change->is_selected || entry.kind == HELD_UNCHANGED)
            continue;
        if (change->chosen.data)
            result = result ?: keep_the_rest(change, &entry);
        else if (held_is_folder(&entry))
            entry.kind = HELD_UNCHANGED;
        else
            entry = held_nothing(entry.key);
        draft_put(draft, &entry);
    }
    git_drop_notes(set, draft);
    return result;
}

static void say_outcome(const struct change_set *set, size_t landed, size_t left, size_t folded)
{
    AUTO_BUFFER struct buffer warning = { 0 };
    const char *name = set->state->name;
    size_t deleted = 0;

    if (left)
        say("applied %zu change%s; %zu still held in sandbox %s", landed, plural(landed), left, name);
    else
        say("applied %zu change%s", landed, plural(landed));
    for_each_change(change, set)
        deleted += change->is_folded && !change->is_selected && change->kind == CHANGE_DELETED &&
                   !S_ISDIR(change->host.st_mode);
    if (deleted)
        buffer_format(&warning, ", which deletes %zu of your files", deleted);
    if (folded)
        say("%zu change%s that git ignores stay%s held in sandbox %s; `agentsentry apply --all %s` lands %s%s", folded,
            plural(folded), folded == 1 ? "s" : "", name, name, folded == 1 ? "it" : "them", buffer_text(&warning));
}

static int record_apply(struct change_set *set, const struct review_request *request, bool is_clean,
                        struct error *error)
{
    AUTO_DRAFT struct held_draft draft = { set->draft.view };
    size_t landed = 0, left = 0, folded = 0;

    for_each_change(change, set) {
        landed += change_is_listed(change) && change->is_selected;
        folded += change_is_listed(change) && !change->is_selected && change->is_folded;
        left += change_is_listed(change) && (change->is_selected ? change->chosen.data != NULL : !change->is_folded);
    }
    int result = drop_landed(set, &draft) ?: draft_complete(&draft);
    if (result == 0)
        seen_forget(set->holdings, &draft, !left || (is_clean && !request->paths && !request->chooses_hunks));
    /* One that lands nothing must not take the place of the last one that `apply --undo` could take back. */
    const struct held_event event = { .kind = set->has_undo ? HELD_EVENT_APPLY : HELD_EVENT_UPKEEP,
                                      .changes = (uint32_t)left };
    if (result == 0 && (draft.count || set->has_undo))
        result = holdings_seal(set->run, &draft, event, NULL, true);
    if (result < 0)
        return holdings_fail(set->holdings, "update", result, error);
    say_outcome(set, landed, left, folded);
    return 0;
}

static int apply_to_branch(struct change_set *set, const struct review_request *request, bool is_clean,
                           struct error *error)
{
    const struct held_store *store = &set->holdings->store;
    const uint32_t number = replaced_number(store, NULL);
    AUTO_CLOSE int undo = replaced_open(store, number, true);
    bool is_first_try = undo >= 0 && replaced_is_empty(undo);
    const struct change *unkept = NULL;

    for_each_change(change, set)
        change->is_selected = false;
    int result = undo < 0 ? undo : replaced_save(set, undo, &unkept);
    if (result < 0)
        holdings_fail(set->holdings, "apply", result, error);
    if (result < 0 || git_land_on_branch(set, request->branch, undo, error) < 0) {
        if (is_first_try)
            replaced_remove(store, number);
        return -1;
    }
    set->has_undo = true;
    return record_apply(set, request, is_clean, error);
}

static int apply_selection(struct change_set *set, const struct review_request *request, struct error *error)
{
    const struct held_store *store = &set->holdings->store;
    bool is_clean = !holdings_say_damage(set->holdings);
    int status = 0;

    if (!request->paths && !request->is_forced && !request->chooses_hunks && seen_has_moved_on(set))
        return EXIT_INCOMPLETE;
    if (request->branch)
        return apply_to_branch(set, request, is_clean, error);
    if (request->chooses_hunks) {
        holdings_pause(set->holdings);
        if (hunks_choose(set, error) < 0 || holdings_resume(set->holdings, error) < 0)
            return -1;
    }
    is_clean &= select_safely(set, request->is_forced);

    AUTO_CLOSE int undo = replaced_open(store, replaced_number(store, NULL), false);
    set->has_undo = undo >= 0 || git_lands_anything(set);
    for_each_change(change, set)
        set->has_undo |= change_lands_as_file(change);
    if (set->has_undo && undo < 0 && (undo = replaced_open(store, replaced_number(store, NULL), true)) < 0)
        return holdings_fail(set->holdings, "apply", undo, error);
    if (set->has_undo && (status = land_selection(set, undo, error)) < 0)
        return -1;
    masking_after_apply(set);
    /* It is left as a killed one is, so that a commit and its files are one apply to undo. */
    if (status == GIT_IS_UNFINISHED) {
        say("the files have landed, and not all that git did; apply again to finish, or `agentsentry apply --undo`");
        return EXIT_INCOMPLETE;
    }
    return record_apply(set, request, is_clean && !status, error) ?: is_clean ? status : EXIT_INCOMPLETE;
}

static int apply(struct holdings *holdings, const struct alteration *alteration, struct error *error)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };

    signal(SIGXFSZ, SIG_IGN);
    if (holdings->has_unsealed)
        return holdings_fail(holdings, "apply", -ENOSPC, error);
    AUTO_CLOSE int killed = replaced_open(&holdings->store, replaced_number(&holdings->store, NULL), false);
    change_set_begin(&set, holdings, SET_FOR_REVIEW);
    if (killed >= 0)
        replaced_mend(&set, killed);
    return load_selection(&set, holdings, alteration->request, error)
               ?: apply_selection(&set, alteration->request, error);
}

int review_apply(const struct sandbox_state *state, const struct review_request *request)
{
    int status = running_alter(state, request, apply);

    prune_expired_daily();
    return status;
}
