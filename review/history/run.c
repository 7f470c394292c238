/* Review's part in a run: its view of the held changes, and sealing its steps. */
#include <fcntl.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "review/hidden.h"
#include "review/history/outlook.h"
#include "review/history/prune.h"
#include "review/history/steps.h"
#include "state/record.h"
#include "support/say.h"

struct review_run {
    struct holdings holdings;
    struct run_options options;
    const struct policy *policy;

    /* What the sentry has, or is to get at its start. */
    size_t events;
    int outlook;
    uint64_t outlook_hash;
    struct run_view first;
};

void run_view_close(struct run_view *view)
{
    while (view->count)
        close_variable(&view->fds[--view->count]);
}

static int add_keys(struct held_draft *keys, struct table *table)
{
    struct table_row row;

    for (uint32_t position = 0; table_read(table, &position, &row); position++)
        draft_fetch(keys, row.key);
    table_close(table);
    return keys->failed ? -ENOMEM : 0;
}

static int add_keys_of_outlook(struct held_draft *keys, int outlook)
{
    AUTO_TABLE struct table table = TABLE_CLOSED;

    return outlook < 0 ? 0 : table_open(&table, fcntl(outlook, F_DUPFD_CLOEXEC, 0)) ?: add_keys(keys, &table);
}

/* Returns a memfd with a table of the keys at which the new view may differ from the last. */
static int list_keys(const struct review_run *run, struct held_draft *keys, int outlook)
{
    const struct held_store *store = &run->holdings.store;
    AUTO_CLOSE int fd = host_memfd("keys");
    int result = fd < 0 ? fd : add_keys_of_outlook(keys, run->outlook) ?: add_keys_of_outlook(keys, outlook);

    for (size_t index = run->events; result == 0 && index < store->count; index++) {
        AUTO_TABLE struct table table = TABLE_CLOSED;
        result = held_open_table(store, &store->events[index], &table) ?: add_keys(keys, &table);
    }
    if (result < 0 || (result = draft_sort(keys)) < 0)
        return result;
    struct table_writer writer = { .fd = fd };
    for (size_t index = 0; index < keys->count; index++)
        table_write(&writer, &keys->items[index]->entry, NULL);
    return (int)MIN(table_finish(&writer), 0) ?: take_fd(&fd);
}

static int add_fd(struct run_view *view, int fd)
{
    if (fd >= 0)
        view->fds[view->count++] = fd;
    return MIN(fd, 0);
}

/* Opened anew, since the sentry must not be able to write one that is in memory. */
static int reopen(int fd)
{
    return (int)host_result(open(path_of_fd(fd).text, O_RDONLY | O_CLOEXEC));
}

static int gather_view(const struct review_run *run, int keys, int outlook, struct run_view *view)
{
    const struct held_view *sealed = &run->holdings.store.view;
    int result = add_fd(view, keys);

    if (result == 0 && outlook >= 0)
        result = add_fd(view, reopen(outlook));
    for (size_t index = 0; result == 0 && index < sealed->count; index++)
        result = add_fd(view, reopen(sealed->tables[index].fd));
    if (result < 0)
        run_view_close(view);
    return result;
}

static uint64_t hash_of_outlook(int outlook)
{
    struct stat status;
    uint64_t hash = 0;

    return outlook >= 0 && host_fstat(outlook, &status) == 0 &&
                   blob_hash_file(outlook, (uint64_t)status.st_size, &hash) == 0
               ? hash
               : 0;
}

/* Leaves `view` empty if the sentry has it already. Returns as outlook_make(). */
static int renew_view(struct review_run *run, const struct outlook_request *request, struct held_draft *keys,
                      struct run_view *view, struct error *error)
{
    AUTO_CLOSE int outlook = -1;
    int stops = outlook_make(&run->holdings, request, &outlook, error);
    uint64_t hash = hash_of_outlook(outlook);
    struct held_view none = { 0 };
    AUTO_DRAFT struct held_draft no_keys = { &none };

    if (keys && !keys->count && run->events == run->holdings.store.count && hash == run->outlook_hash)
        return stops;
    if (!keys)
        run->events = run->holdings.store.count;
    int result = gather_view(run, list_keys(run, keys ?: &no_keys, keys ? outlook : -1), outlook, view);
    if (result < 0)
        return holdings_fail(&run->holdings, "read", result, error);
    run->events = run->holdings.store.count;
    run->outlook_hash = hash;
    close_variable(&run->outlook);
    run->outlook = take_fd(&outlook);
    return stops;
}

static void say_all(const struct strings *lines)
{
    for (size_t index = 0; index < lines->count; index++)
        say("%s", lines->items[index]);
}

static void say_going_on(struct holdings *holdings)
{
    AUTO_TIMELINE struct timeline timeline;

    if (timeline_read(&timeline, &holdings->store) == 0 && timeline.count && holdings_have_anything(holdings, false))
        say("going on from the held changes of sandbox %s (%zu step%s)", holdings->state.name, timeline.count,
            plural(timeline.count));
}

static int give_areas(struct holdings *holdings, const struct state_request *paths, struct policy *policy,
                      struct error *error)
{
    struct state_request request = *paths;
    AUTO_STRINGS struct strings volumes = { 0 };

    for (const struct policy_mount *mount = policy->mounts; mount < policy->mounts + policy->mount_count; mount++)
        if (mount->writes == POLICY_WRITES_HELD && mount->origin == POLICY_ORIGIN_VOLUME)
            strings_add(&volumes, mount->host_path);
    request.volumes = &volumes;
    int result = volumes.failed ? -ENOMEM : state_record_add_paths(&holdings->state, &request);
    if (result == -E2BIG)
        return error_set(error,
                         "a sandbox holds at most %d volumes; hold a folder that has several, or use another --name",
                         STATE_MOST_VOLUMES);
    if (result < 0)
        return holdings_fail(holdings, "add to", result, error);
    for (struct policy_mount *mount = policy->mounts; mount < policy->mounts + policy->mount_count; mount++)
        for (size_t index = 0;
             mount->origin == POLICY_ORIGIN_VOLUME && mount->host_path && index < holdings->state.volumes.count;
             index++)
            if (strcmp(holdings->state.volumes.items[index], mount->host_path) == 0)
                mount->area = (char)(HELD_AREA_FIRST_VOLUME + index);
    return 0;
}

/* A run is not stopped by a conflict in what it is not shown. */
static void note_shown_areas(struct holdings *holdings, const struct policy *policy)
{
    for (const struct policy_mount *mount = policy->mounts; mount < policy->mounts + policy->mount_count; mount++)
        if (mount->writes == POLICY_WRITES_HELD && mount->area)
            holdings->shown_areas |= UINT64_C(1) << (mount->area - HELD_AREA_FIRST_VOLUME);
}

static int begin(struct review_run *run, const struct sandbox_state *state, struct policy *policy, struct error *error)
{
    const struct run_options *options = &run->options;
    struct holdings *holdings = &run->holdings;
    const struct held_about about = { (options->keeps ? HELD_RUN_KEEPS : 0) |
                                      (policy->show_count ? HELD_RUN_SHOWS : 0) };
    AUTO_BUFFER struct buffer words = { 0 };
    AUTO_STRINGS struct strings notes = { 0 };

    prune_if_short(NULL);
    buffer_append(&words, state->name, strlen(state->name) + 1);
    if (holdings_open(holdings, state, true, error) < 0 || give_areas(holdings, &options->paths, policy, error) < 0)
        return -1;
    if (holdings->has_unsealed)
        return holdings_fail(holdings, "go on from", -ENOSPC, error);
    int result = options->keeps ? hidden_remember(&holdings->state, policy) : 0;
    if (result == 0 && options->keeps && policy->show_count)
        result = holdings_note_shown(holdings);
    if (result < 0)
        return holdings_fail(holdings, "add to", result, error);
    if (holdings_begin(holdings, about, &words, error) < 0)
        return -1;
    if (state->holder && (result = state_note_run(state, held_layer_run(holdings->own.layer))) < 0)
        return holdings_fail(holdings, "add to", result, error);
    holdings_say_damage(holdings);
    note_shown_areas(holdings, policy);

    const struct outlook_request request = { options->on_conflict, policy, .may_yield = options->keeps,
                                             .notes = &notes };
    const int64_t now = clock_now(CLOCK_REALTIME);
    result = holdings->store.view.count ? renew_view(run, &request, NULL, &run->first, error) : 0;
    say_all(&notes);
    if (result == 0 && !options->is_quiet)
        say_going_on(holdings);
    policy->holding = (struct policy_holding){ holdings->own.layer, now, run->first.count,
                                               options->keeps || options->lists, options->keeps };
    return result ? -1 : 0;
}

struct review_run *review_begin_run(const struct sandbox_state *state, struct policy *policy,
                                    const struct run_options *options, struct error *error)
{
    struct review_run *run = NEW(struct review_run);

    if (!run) {
        error_set(error, "out of memory");
        return NULL;
    }
    *run = (struct review_run){ HOLDINGS_CLOSED, *options, policy, .outlook = -1 };
    if (begin(run, state, policy, error) < 0) {
        review_free_run(run);
        return NULL;
    }
    held_store_unlock(&run->holdings.store);
    return run;
}

int review_open_folders(const struct review_run *run, int *layers, int *own)
{
    *layers = openat(run->holdings.store.layers, ".", O_PATH | O_CLOEXEC);
    *own = openat(run->holdings.own.folder, ".", O_PATH | O_CLOEXEC);
    return *layers < 0 || *own < 0 ? -errno : 0;
}

void review_note_command(struct review_run *run, const struct buffer *words)
{
    if (run->options.keeps)
        held_run_set_command(&run->holdings.own, words);
}

void review_take_first_view(struct review_run *run, struct run_view *view)
{
    *view = run->first;
    run->first.count = 0;
}

static int seal(struct review_run *run, const struct seal_request *request)
{
    struct error error;
    int result = seal_layer(&run->holdings, &run->holdings.own, request);

    if ((result == -ENOSPC || result == -EDQUOT) && prune_if_short(&run->holdings))
        result = seal_layer(&run->holdings, &run->holdings.own, request);
    if (result < 0 && result != -EAGAIN) {
        holdings_fail(&run->holdings, "seal", result, &error);
        strings_adopt(request->notes, mem_format("%s; they are still held", error.message));
    }
    return result;
}

int review_take_turn(struct review_run *run, struct run_turn *turn, struct error *error)
{
    struct held_view none = { 0 };
    AUTO_DRAFT struct held_draft keys = { &none };
    const struct seal_request sealing = { turn->words, turn->busy, turn->busy_count, &turn->notes, .keys = &keys };
    const struct outlook_request request = { turn->on_conflict, run->policy,          turn->busy,
                                             turn->busy_count,  turn->starts_command, &turn->notes };
    int result = holdings_lock(&run->holdings, error);

    if (result == 0) {
        int sealed = turn->seals ? seal(run, &sealing) : 0;
        turn->has_sealed = sealed > 0;
        turn->has_failed = sealed < 0;
        result = renew_view(run, &request, &keys, &turn->view, error);
    }
    if (turn->has_sealed && turn->view.count)
        prune_if_short(&run->holdings);
    held_store_unlock(&run->holdings.store);
    return result;
}

void review_end_run(struct review_run *run)
{
    AUTO_STRINGS struct strings notes = { 0 }, summary = { 0 };
    AUTO_CLOSE int journal = run->options.keeps ? held_run_open_journal(&run->holdings.own) : -ENOENT;
    const struct seal_request request = { .notes = &notes, .summary = run->options.is_quiet ? NULL : &summary };
    struct error error;

    bool has_earlier_steps = (uint32_t)run->holdings.own.layer > 1 && request.summary;

    if (journal == -ENOENT && !has_earlier_steps)
        return;
    bool is_locked = holdings_lock(&run->holdings, &error) == 0;
    if (!is_locked)
        say_failure(&error);
    /* What cannot be sealed is left as a killed run's is, for the next command to seal. */
    if (!is_locked || seal(run, &request) < 0) {
        held_run_close(&run->holdings.own);
        strings_free(&summary);
    } else if (has_earlier_steps && !summary.count && holdings_have_anything(&run->holdings, false)) {
        strings_add(&summary, "there are changes held; the host is unchanged");
        steps_advise(run->holdings.state.name, &summary);
    }
    held_store_unlock(&run->holdings.store);
    say_all(&notes);
    say_all(&summary);
}

uint32_t review_run_number(const struct review_run *run)
{
    return held_layer_run(run->holdings.own.layer);
}

void review_free_run(struct review_run *run)
{
    if (!run)
        return;
    run_view_close(&run->first);
    close_variable(&run->outlook);
    holdings_close(&run->holdings);
    mem_free(run);
}
