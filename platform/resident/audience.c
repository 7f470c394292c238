/* What a process is lent beside its desk, and taking that back when it is no longer who it was. */
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "platform/internal.h"
#include "platform/resident/atlas.h"

/* Threads that keep different identities would otherwise change it at every call. */
#define MOST_ATLAS_CHANGES 16

const uint64_t *platform_held(const struct platform_thread *thread)
{
    return thread->process->resident.held;
}

bool platform_lend(struct platform_thread *thread, int slot, int host_fd, uint64_t token)
{
    /* Only a call that has come through the host can be passed a descriptor. */
    thread->must_knock |= thread->has_posted;
    /* A child that is being made meanwhile might or might not get it. */

    if (thread->state != THREAD_NOTIFIED || thread->has_posted || thread->process->space->turn.held ||
        listener_donate(thread, host_fd, LENT_FIRST + slot) < 0)
        return false;
    thread->process->resident.held[slot] = token;
    return true;
}

bool platform_has_atlas(const struct platform_thread *thread)
{
    uint64_t atlas = thread->process->space->resident.atlas;

    return atlas && atlas == thread->process->resident.audience;
}

static void take_back_descriptors(struct platform_thread *thread)
{
    uint64_t *held = thread->process->resident.held;

    for (int slot = LENT_ATLAS; slot < LENT_COUNT; slot++) {
        if (!held[slot])
            continue;
        held[slot] = 0;
        platform_call(thread, SYS_close, (uint64_t[6]){ LENT_FIRST + slot });
    }
}

/* One that cannot be mapped is not tried again. */
static void change_atlas(struct platform_thread *thread, const struct platform_audience *audience)
{
    struct resident_space *space = &thread->process->space->resident;
    uint64_t address = platform_image(thread)->stub_end.value + ATLAS_OFFSET;
    struct platform_op ops[] = {
        { SYS_munmap, { address, ATLAS_BYTES } },
        { SYS_mmap,
          { address, ATLAS_BYTES, PROT_READ, MAP_SHARED | MAP_FIXED_NOREPLACE, audience->atlas_fd },
          .token = audience->id,
          .lent_as = LENT_FIRST + LENT_ATLAS },
    };
    bool had_one = space->atlas != 0, wants_one = audience->atlas_fd >= 0 && space->atlas_changes < MOST_ATLAS_CHANGES;

    if (!had_one && !wants_one)
        return;
    space->atlas = 0;
    space->atlas_changes++;
    if (platform_batch(thread, ops + !had_one, had_one + wants_one) < 0)
        space->atlas_changes = MOST_ATLAS_CHANGES;
    else if (wants_one)
        space->atlas = audience->id;
}

static void join_audience(struct platform_thread *thread, const struct platform_audience *audience)
{
    struct host_process *process = thread->process;
    struct resident_space *space = &process->space->resident;

    if (space->desk && (audience->is_private || space->desk->audience != audience->id))
        space->desk->is_reusable = false;
    if (process->resident.audience != audience->id) {
        process->resident.audience = audience->id;
        take_back_descriptors(thread);
    }
    /* A child that borrows its parent's memory leaves the parent its atlas. */
    if (space->desk_is_mapped && space->atlas != audience->id && (process->space->references == 1 || !space->atlas))
        change_atlas(thread, audience);
}

void platform_prepare(struct platform_thread *thread, const struct platform_audience *audience, bool is_debugged)
{
    struct resident_space *space = &thread->process->space->resident;

    thread->resident.is_debugged = is_debugged;
    if (thread->continues)
        return;
    if (space->desk)
        desk_attach(thread);
    if (is_debugged)
        platform_restore_text(thread, GUEST_ADDR(0), UINT64_MAX);
    else
        texts_catch_up(thread);
    join_audience(thread, audience);
    /* It may be on its way to a stop. Waiting for that later would close the desk that is about to be opened. */
    if (thread->state != THREAD_NOTIFIED)
        thread_stop(thread);
}
