/* Opening desks, closing them, and keeping the sentry's state up to date with them in between. */
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/core/syscall.h"
#include "sentry/mm/mm.h"
#include "sentry/resident/state.h"
#include "sentry/seccomp/filter.h"
#include "sentry/task/account.h"
#include "sentry/task/table.h"
#include "sentry/testbed/testbed.h"

/* The longest that a logged change can keep a blocked task waiting. A desk that goes unused for so long is closed. */
#define TICK (4 * NS_PER_MS)

/* Writing a mirror after each call would only slow a process that has made so many that it was no use for. */
#define CALLS_TO_DO_WITHOUT 32

static void end_tenancy(struct resident *resident)
{
    mirror_recall(resident);
    list_remove(&resident->link);
    TAKE(resident->desk)->tenant = NULL;
}

/* A guest that has closed its own desk can add no more either. */
static void replay_all(struct residents *residents)
{
    list_for_each_safe(resident, &residents->tenants, struct resident, link) {
        uint64_t head = resident->desk->shared->head;
        bool is_over = resident->is_closed || (head & HEAD_CLOSED);
        if ((head & HEAD_LENGTH) > resident->replayed)
            replay_log(resident, MIN(head & HEAD_LENGTH, DESK_LOG_BYTES));
        if (is_over)
            end_tenancy(resident);
    }
}

static void settle(struct residents *residents)
{
    struct kernel *kernel = residents->kernel;
    struct account *acting = kernel->tasks->acting;

    if (residents->is_settling)
        return;
    residents->is_settling = true;
    bool has_retired = atlases_have_retired(kernel);
    /* This fails any open that is under way, so none can be logged of what has been withdrawn. */
    list_for_each(resident, &residents->tenants, struct resident, link) {
        if (has_retired)
            resident->desk->shared->head += HEAD_EPOCH;
    }
    replay_all(residents);
    if (has_retired)
        atlases_free_retired(kernel);
    if (kernel->tasks->acting != acting)
        account_switch(kernel, acting);
    residents->is_settling = false;
}

static void settle_as_chore(struct loop_chore *chore)
{
    settle(container_of(chore, struct kernel, settling)->residents);
}

/* A task's own state is the sentry's alone while its fiber runs. */
static void catch_up(struct loop_prelude *prelude, void *tag)
{
    struct residents *residents = container_of(prelude, struct residents, prelude);
    const struct task *task = tag;
    const struct platform_desk *desk = task && task->thread ? platform_desk(task->thread) : NULL;

    if (list_is_empty(&residents->tenants))
        return;
    if (task)
        resident_close(&task->process->resident);
    if (desk)
        resident_close(desk->tenant);
    settle(residents);
    list_remove(&residents->kernel->settling.link);
}

static void tick(struct loop_timer *timer)
{
    struct residents *residents = container_of(timer, struct residents, tick);
    int64_t now = monotonic_now();

    atlases_set_clock(residents->kernel, now);
    list_for_each(resident, &residents->tenants, struct resident, link) {
        if (!atomic_exchange(&resident->desk->shared->is_used, false))
            resident_close(resident);
    }
    int64_t time = clock_now(CLOCK_REALTIME);
    settle(residents);
    residents->settled_at = time;
    if (!list_is_empty(&residents->tenants))
        loop_timer_set(residents->kernel->loop, timer, now + TICK);
}

int residents_init(struct kernel *kernel, struct error *error)
{
    struct residents *residents = NEW(struct residents);

    if (!residents)
        return error_set(error, "out of memory");
    *residents = (struct residents){ kernel, { catch_up }, { tick } };
    for (size_t i = 0; i < LENT_COUNT; i++)
        residents->slots[i].fd = -1;
    kernel->residents = residents;
    kernel->settling.run = settle_as_chore;
    loop_set_prelude(kernel->loop, &residents->prelude);
    return 0;
}

void residents_destroy(struct kernel *kernel)
{
    atlases_destroy(kernel);
    lending_end(kernel->residents);
    loop_timer_cancel(kernel->loop, &kernel->residents->tick);
    loop_set_prelude(kernel->loop, NULL);
    list_remove(&kernel->settling.link);
    kernel->settling.run = NULL;
    mem_free(TAKE(kernel->residents));
}

void resident_choose_ways(const struct syscall_table *table, uint8_t *ways)
{
    for (size_t number = 0; number < MIN(table->count, DESK_CALLS); number++) {
        const struct syscall_row *row = &table->rows[number];
        bool is_best_at_site = row->route == ROUTE_NATIVE || row->resident == RESIDENT_NEVER;
        ways[number] = row->resident == RESIDENT_ANSWERS ? WAY_ANSWER : is_best_at_site ? WAY_AT_SITE : WAY_KNOCK;
    }
}

bool resident_may_answer(const struct task *task)
{
    return !task->ptrace && !(task->seccomp && seccomp_restricts_resident_calls(task));
}

/* An audit log has every open in it, which a guest that read the atlas by itself would avoid. */
static struct atlas *atlas_for(const struct task *task)
{
    const struct policy *policy = task->kernel->policy;

    return policy->fast_path && !policy->audit && resident_may_answer(task) ? atlas_of(task) : NULL;
}

struct atlas *resident_atlas(const struct task *task)
{
    struct atlas *atlas = task->thread && platform_has_atlas(task->thread) ? atlas_for(task) : NULL;

    return atlas && atlas_id(atlas) == task->audience ? atlas : NULL;
}

static void prepare_for(struct task *task, const struct atlas *atlas)
{
    const struct platform_audience audience = { atlas ? atlas_id(atlas) : 0, atlas ? atlas_descriptor(atlas) : -1,
                                                !task->process->is_dumpable };

    task->audience = audience.id;
    platform_prepare(task->thread, &audience, task->ptrace || (task->mm && task->mm->is_open_to_edits));
}

void resident_prepare(struct task *task)
{
    struct atlas *atlas = atlas_for(task);
    const char *watched[ATLAS_WATCHED_NAMES];

    prepare_for(task, atlas);
    if (atlas && atlas_descriptor(atlas) < 0 && platform_desk(task->thread) &&
        atlas_start(atlas, watched, testbed_watched_names(watched, ARRAY_SIZE(watched))) == 0)
        prepare_for(task, atlas);
}

static void choose_tenancy(struct task *task, struct platform_desk *desk)
{
    struct resident *resident = &task->process->resident;
    const struct tenant tenant = { task->fds, task->fs, task->cred, task->seccomp };

    if (resident->tenancy && desk->tenancy == resident->tenancy && !memcmp(&tenant, &resident->tenant, sizeof tenant))
        return;
    resident->tenant = tenant;
    resident->input.start = resident->input.end = 0;
    desk->shared->mirror.random_left = 0;
    desk->tenancy = resident->tenancy =
        ++task->kernel->residents->last_tenancy ?: ++task->kernel->residents->last_tenancy;
}

void resident_open(struct task *task)
{
    struct kernel *kernel = task->kernel;
    struct residents *residents = kernel->residents;
    struct resident *resident = &task->process->resident;
    struct platform_desk *desk = platform_desk(task->thread);
    struct cell *cell = platform_cell(task->thread);
    bool is_wanted = desk && resident->calls_for_sentry < CALLS_TO_DO_WITHOUT;

    task->tenancy = 0;
    if (cell)
        cell->tenancy = 0;
    if (!is_wanted && list_is_empty(&residents->tenants))
        return;
    int64_t now = monotonic_now(), time = clock_now(CLOCK_REALTIME);
    atlases_set_clock(kernel, now);
    settle(residents);
    residents->settled_at = time;
    if (!cell || !is_wanted)
        return;

    /* A thread that owns it is still writing there, and will find it closed. */
    uint64_t head = desk->shared->head;
    if (resident->is_barred || !resident_may_answer(task) || desk->tenant || resident->desk || (head & HEAD_OWNER))
        return;
    choose_tenancy(task, desk);
    resident->kernel = kernel;
    resident->desk = desk;
    resident->atlas = resident_atlas(task);
    resident->is_closed = false;
    resident->replayed = 0;
    desk->tenant = resident;
    list_append(&residents->tenants, &resident->link);
    mirror_write(task, &desk->shared->mirror, desk->shared->input);
    task->tenancy = cell->tenancy = resident->tenancy;
    cell->tid = task->tid;
    cell->blocked = task->signals.blocked;
    atomic_store_explicit(&desk->shared->is_used, true, memory_order_relaxed);
    atomic_store_explicit(&desk->shared->head, ALIGN_DOWN(head, HEAD_EPOCH) + HEAD_EPOCH, memory_order_release);
    if (!residents->tick.armed)
        loop_timer_set(kernel->loop, &residents->tick, now + TICK);
}
