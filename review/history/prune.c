#include "review/history/prune.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/listing.h"
#include "policy/path_text.h"
#include "policy/reserve.h"
#include "review/apply/replaced.h"
#include "review/copied.h"
#include "review/history/steps.h"
#include "review/review.h"
#include "state/discarded.h"
#include "store/sweep.h"
#include "support/files.h"
#include "support/say.h"

#define STAMP_NAME "pruned"
#define DAY (INT64_C(24) * 3600 * NS_PER_SECOND)

struct pruning {
    int64_t older_than;
    bool is_for_all, stops_with_room;
    struct holdings *locked;
    size_t freed, skipped;
};

/* What is free on the state folder's disk beyond so many times its reserve. */
static uint64_t free_beyond(unsigned reserves)
{
    char root[PATH_MAX];
    struct statvfs disk;
    struct error ignored;

    if (state_root(root, &ignored) < 0 || statvfs(root, &disk) < 0 || !disk.f_blocks)
        return UINT64_MAX;
    uint64_t available = disk.f_bavail * disk.f_frsize;
    return available - MIN(available, reserves * disk_reserve(disk.f_blocks * disk.f_frsize));
}

uint64_t room_above_reserve(void)
{
    return free_beyond(1);
}

static bool is_short(void)
{
    return free_beyond(2) == 0;
}

static bool is_done(const struct pruning *pruning)
{
    return pruning->stops_with_room && !is_short();
}

static void prune_replaced(struct pruning *pruning, const struct holdings *holdings)
{
    AUTO_LISTING DIR *listing = opendir(holdings->state.folder);
    struct stat status;

    for (const struct dirent *entry; (entry = listing_next(listing));) {
        const char *number = after_prefix(entry->d_name, REPLACED_PREFIX);

        if (number && fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 &&
            timespec_to_ns(status.st_mtim) < pruning->older_than) {
            replaced_remove(&holdings->store, (uint32_t)strtoul(number, NULL, 10));
            pruning->freed++;
        }
    }
}

/* The steps that `log` lists never expire. */
static uint32_t find_first_kept(const struct pruning *pruning, const struct held_store *store)
{
    AUTO_TIMELINE struct timeline timeline;
    uint32_t first = (uint32_t)store->count + 1;

    if (timeline_read(&timeline, store) < 0 || pruning->is_for_all)
        return timeline.steps && timeline.fates ? first : 0;
    for (const struct held_event *event = store->events; event < store->events + store->count; event++)
        if (event->time >= pruning->older_than && event->kind != HELD_EVENT_UPKEEP)
            first = MIN(first, event->kind == HELD_EVENT_UNDO ? event->target : event->number);
    return timeline.count ? MIN(first, timeline.steps[0]->number) : first;
}

static bool has_unswept(const struct held_store *store, uint32_t first_kept)
{
    uint32_t swept = 1;

    for (size_t index = 0; index < store->count; index++)
        if (store->events[index].kind == HELD_EVENT_UPKEEP)
            swept = MAX(swept, store->events[index].target);
    for (uint32_t number = swept; number < first_kept; number++)
        if (store->events[number - 1].kind != HELD_EVENT_UPKEEP || !store->events[number - 1].target)
            return true;
    return false;
}

static void prune_store(struct pruning *pruning, struct holdings *holdings)
{
    CLEANUP(held_run_end) struct held_run run = HELD_RUN_CLOSED;
    AUTO_DRAFT struct held_draft nothing = { &holdings->store.view };
    const struct held_event event = { .kind = HELD_EVENT_UPKEEP, .target = find_first_kept(pruning, &holdings->store) };

    prune_replaced(pruning, holdings);
    if (!has_unswept(&holdings->store, event.target))
        return;
    /* A run's view may be older than the store's. */
    if (holdings_count_runs(holdings, NULL)) {
        pruning->skipped++;
        return;
    }
    int64_t bytes = held_sweep(&holdings->store, event.target);
    pruning->freed += bytes > 0;
    if (bytes >= 0 && !holdings->store.first_damaged)
        copied_prune(holdings, event.target);
    /* Without the event, it is only swept again. */
    if (bytes >= 0 && held_run_begin(&run, &holdings->store, (struct held_about){ 0 }, NULL) == 0 &&
        holdings_seal(&run, &nothing, event, NULL, false) < 0)
        return;
}

static void prune_sandbox(struct pruning *pruning, struct sandbox_state *state)
{
    AUTO_HOLDINGS struct holdings holdings = HOLDINGS_CLOSED;
    struct error ignored;

    if (pruning->locked && strcmp(pruning->locked->state.folder, state->folder) == 0) {
        prune_store(pruning, pruning->locked);
        return;
    }
    if (state->holder || state->is_of_format_1 || state_open_holder(&holdings.state, state, &ignored) < 0 ||
        held_store_open(&holdings.store, state->folder, false) < 0)
        return;
    if (held_store_lock(&holdings.store, LOCK_EX | LOCK_NB) < 0) {
        pruning->skipped++;
        return;
    }
    const struct held_store *store = &holdings.store;
    bool is_over = !state->named && !state->running && !folder_has(state->folder, STATE_LOG) &&
                   !holdings_have_anything(&holdings, true) &&
                   (!store->count || store->events[store->count - 1].time < pruning->older_than);
    if (is_over && state_lock(state, &ignored) == 0 && state_remove_unless_shared(state, &ignored) == 0)
        pruning->freed += store->count > 0;
    else if (store->layers >= 0)
        prune_store(pruning, &holdings);
}

static int prune(struct pruning *pruning, struct error *error)
{
    CLEANUP(state_list_free) struct state_list live = { 0 }, gone = { 0 };

    if (state_list_discarded(&gone, NULL, error) < 0)
        return -1;
    for (size_t index = gone.count; index-- > 0 && !is_done(pruning);)
        if (gone.items[index].discarded_at < pruning->older_than && state_remove(&gone.items[index], error) == 0)
            pruning->freed++;
    if (state_list(&live, NULL, error) < 0)
        return -1;
    for (size_t index = live.count; index-- > 0 && !is_done(pruning);)
        prune_sandbox(pruning, &live.items[index]);
    return 0;
}

void prune_expired_daily(void)
{
    int64_t now = clock_now(CLOCK_REALTIME);
    char stamp[PATH_MAX];
    struct stat status;
    struct error ignored;

    if (state_root(stamp, &ignored) < 0 || !path_text_join(stamp, stamp, STAMP_NAME) ||
        (stat(stamp, &status) == 0 && llabs(now - timespec_to_ns(status.st_mtim)) < DAY))
        return;
    mknod(stamp, S_IFREG | 0600, 0);
    utimensat(AT_FDCWD, stamp, NULL, 0);
    prune(&(struct pruning){ now - UNDO_LIFETIME }, &ignored);
}

bool prune_if_short(struct holdings *locked)
{
    struct pruning expired = { clock_now(CLOCK_REALTIME) - UNDO_LIFETIME, .locked = locked };
    struct pruning rest = { INT64_MAX, true, true, locked };
    struct error ignored;

    if (!is_short())
        return false;
    prune(&expired, &ignored);
    prune(&rest, &ignored);
    if (rest.freed)
        say("the disk is short of space, so what was kept only for undoing has been freed");
    return rest.freed;
}

static uint64_t free_bytes(void)
{
    char root[PATH_MAX];
    struct statvfs disk;
    struct error ignored;

    return state_root(root, &ignored) == 0 && statvfs(root, &disk) == 0 ? disk.f_bfree * disk.f_frsize : 0;
}

int review_prune(bool is_for_all)
{
    struct pruning pruning = { is_for_all ? INT64_MAX : clock_now(CLOCK_REALTIME) - UNDO_LIFETIME, is_for_all };
    uint64_t before = free_bytes();
    struct error error;

    if (prune(&pruning, &error) < 0)
        return say_failure(&error);
    uint64_t after = free_bytes();
    if (pruning.freed)
        say("freed about %.1f MiB, from the sandboxes of every workspace", (double)(after - MIN(before, after)) / MIB);
    else
        say(is_for_all ? "nothing is kept only for undoing"
                       : "nothing has expired; --all frees all that is kept only for undoing");
    if (pruning.skipped)
        say("%zu running sandbox%s left as %s", pruning.skipped, pruning.skipped == 1 ? " was" : "es were",
            pruning.skipped == 1 ? "it is" : "they are");
    return 0;
}
