/* Which processor a guest runs on next.
 *
 * A trap pulls a sleeping sentry onto the guest's processor, and a synchronous answer hands that processor straight
 * back, which is the cheapest way to serve one guest. But it would also pile all guests onto one processor. So each
 * processor has a seat, and a guest that finds it taken is woken wherever the host sees room. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "platform/internal.h"

#define COUNTING_PERIOD (500 * NS_PER_US)
/* One count says little, since the host includes threads that have only just gone to sleep. */
#define COUNTS_REMEMBERED 16

void placement_start(struct platform *platform)
{
    cpu_set_t allowed;

    platform->placement.processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

void placement_stop(struct platform *platform)
{
    if (platform->placement.load_file > 0)
        close(platform->placement.load_file);
}

static struct platform_thread **seat_here(struct placement *placement)
{
    return &placement->seats[current_processor() % PLACEMENT_SEATS];
}

void placement_leave(struct platform_thread *thread)
{
    if (thread->seat)
        *TAKE(thread->seat) = NULL;
}

void placement_note_trap(struct platform_thread *thread)
{
    struct placement *placement = &thread->platform->placement;
    struct platform_thread **seat = seat_here(placement);

    placement_leave(thread);
    /* The sentry has been pulled here, so whoever had this seat is running elsewhere, or asleep. */
    if (seat != placement->last_seat && *seat)
        placement_leave(*seat);
    placement->last_seat = seat;
}

bool placement_take_seat(struct platform_thread *thread)
{
    struct platform_thread **seat = seat_here(&thread->platform->placement);

    if (*seat)
        return false;
    *seat = thread;
    thread->seat = seat;
    return true;
}

void placement_step_aside(void)
{
    cpu_set_t allowed, others;

    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return;
    others = allowed;
    CPU_CLR(current_processor(), &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

static bool guests_could_fill_the_processors(const struct platform *platform)
{
    return platform->fast.guests_running >= platform->placement.processors;
}

bool placement_has_spare(const struct platform *platform)
{
    return !guests_could_fill_the_processors(platform) || platform->placement.room > 0;
}

/* The host's runnable threads, ours among them, stand before the slash in "0.20 0.18 0.12 1/80 11206". 0 if unknown. */
static long runnable_on_host(int load_file)
{
    char text[64] = "";
    const char *slash = pread(load_file, text, sizeof text - 1, 0) > 0 ? strchr(text, '/') : NULL;
    const char *space = slash ? memrchr(text, ' ', slash - text) : NULL;

    return space ? strtol(space, NULL, 10) : 0;
}

void placement_count_runnable(struct platform *platform, int64_t now)
{
    struct placement *placement = &platform->placement;

    if (!guests_could_fill_the_processors(platform) || now - placement->counted_at < COUNTING_PERIOD)
        return;
    if (!placement->load_file)
        placement->load_file = platform->config.open_load(platform->config.owner);
    long runnable = placement->load_file > 0 ? runnable_on_host(placement->load_file) : 0;
    bool has_room = runnable > 0 && runnable <= placement->processors;
    placement->room =
        has_room ? MIN(placement->room + 1, COUNTS_REMEMBERED) : MAX(placement->room - 1, -COUNTS_REMEMBERED);
    placement->counted_at = now;
}
