/*
 * Applying. The store keeps every change until all that could land is safely on the host's disk, and a
 * change that the host already has counts as landed. So it can be killed at any moment, and run again.
 */
#include <signal.h>
#include <string.h>

#include "review/copied.h"
#include "review/kept.h"
#include "review/landing.h"
#include "review/masking.h"
#include "review/progress.h"
#include "review/review.h"
#include "review/selection.h"
#include "support/say.h"

#define EXIT_INCOMPLETE 1

/* In this order, git finds a sound repository at every moment: objects come before what names them, and go after. */
enum phase {
    PHASE_KEEP_SECRETS,
    PHASE_NOTE_EXISTING,
    PHASE_MAKE_WAY,
    PHASE_CREATE,
    PHASE_CREATE_GIT_STATE,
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
    if (!change->git_path)
        return;
    for_each_change(other, application->set)
        if (in_same_git_directory(change, other))
            leave_held(other);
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
    if (change->is_left) {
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

static bool is_git_state(const struct change *change)
{
    return change->git_path && !S_ISDIR(change_mode(change)) && !strstr(change->git_path, "objects/");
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

    if (!change_is_real(change))
        return phase == PHASE_NOTE_EXISTING && S_ISREG(mode) ? landing_touch(&application->landing, change) : 0;
    switch (phase) {
    case PHASE_KEEP_SECRETS:
        return kept_save_original(change);
    case PHASE_MAKE_WAY:
        return is_in_the_way(change) ? remove_from_host(application, change) : 0;
    case PHASE_CREATE:
    case PHASE_CREATE_GIT_STATE:
        return mode && is_git_state(change) == (phase == PHASE_CREATE_GIT_STATE) ? create_on_host(application, change)
                                                                                 : 0;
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
        int result = change->is_selected ? take_turn(application, change, phase) : 0;
        if (result < 0)
            fail(application, change, result);
    }
}

/* Returns 0, EXIT_INCOMPLETE if some change failed, or -1 with `error` if nothing may be taken as landed. */
static int land_selection(struct change_set *set, struct error *error)
{
    struct application application = { .set = set };
    size_t count = 0;

    for_each_change(change, set) {
        count += change->is_selected && change_is_real(change);
        if (!change->is_selected && change_is_real(change))
            leave_held(change);
    }
    landing_begin(&application.landing, set->state, count);
    application.progress = progress_start("applying", count);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        run_phase(&application, phase);
    progress_clear(&application.progress);
    int result = landing_flush(&application.landing, set);
    landing_end(&application.landing);

    if (application.is_disk_full)
        return error_set(error, "every change is still held");
    if (result < 0)
        return error_set_errno(error, result, "every change is still held, since the workspace could not be synced");
    return application.has_failed ? EXIT_INCOMPLETE : 0;
}

static int forget_landed(struct sandbox_state *state, struct change_set *set, struct error *error)
{
    size_t before = change_set_count(set).total;

    for_each_change(change, set)
        change->held->forget = change->is_selected || change->kind == CHANGE_NONE;
    size_t left = change_set_count(set).total;
    bool lasts = state->named || change_set_holds_anything(set);
    if ((lasts ? change_set_save(set, error) : state_retire(state, error)) < 0)
        return -1;
    if (lasts)
        copied_prune(set);
    if (left)
        say("applied %zu change%s; %zu still held in sandbox %s", before - left, plural(before - left), left,
            state->name);
    else
        say("applied %zu change%s", before, plural(before));
    return 0;
}

int review_apply(struct sandbox_state *state, char **paths, bool is_forced)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    struct error error;

    if ((state->name && state_lock(state, &error) < 0) || change_set_load(&set, state, NULL, &error) < 0 ||
        select_paths(&set, paths, &error) < 0)
        return say_failure(&error);

    signal(SIGXFSZ, SIG_IGN);
    bool is_clean = select_safely(&set, is_forced);
    int status = land_selection(&set, &error);
    if (status >= 0)
        masking_after_apply(&set);
    if (status < 0 || forget_landed(state, &set, &error) < 0)
        return say_failure(&error);
    return is_clean ? status : EXIT_INCOMPLETE;
}
