/* Which processor a guest runs on next.
 *
 * A trap pulls a sleeping sentry onto the guest's processor, and a synchronous answer hands that processor straight
 * back, which is the cheapest way to serve one guest. But it would also pile all guests onto one processor. So each
 * processor has a seat, and a guest that finds it taken is woken wherever the host sees room. */
#include <sched.h>

#include "base/macros.h"
#include "platform/internal.h"

static struct platform_thread **seat_here(struct placement *placement)
{
    return &placement->seats[(unsigned)sched_getcpu() % PLACEMENT_SEATS];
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
