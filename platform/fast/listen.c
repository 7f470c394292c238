/* When the sentry spins on mailboxes rather than sleeps. It listens in spells. Each posted call earns the spell what a
 * trap would have cost, waiting spends that, and after a spell that earned little it rests for longer.
 *
 * Posting needs both sides to be running. So when either is kept from its processor, the host is too busy, and the
 * sentry keeps away for a time that grows while that goes on. */
#include <sched.h>

#include "platform/internal.h"

#define MOST_LISTENED 16
#define TRAP_COST (8 * NS_PER_US)
#define STEP_ASIDE_COST (20 * NS_PER_US)
#define FIRST_CREDIT (60 * NS_PER_US)
#define MOST_CREDIT (300 * NS_PER_US)
#define LONGEST_REST 255
/* Waiting costs less on a processor that no guest could use, and keeps the host from putting it to sleep. */
#define SPARE_PROCESSOR_DISCOUNT 32
#define LONGEST_REST_WITH_A_SPARE 15
#define CALLS_TO_BE_ALONE 256
#define LULLS_FOR_A_YIELD 4
#define YIELDS_AFTER_A_TRAP 3
#define STALL (2 * NS_PER_MS)
#define SHORTEST_ABSENCE (4 * NS_PER_MS)
#define LONGEST_ABSENCE NS_PER_SECOND
#define STALLS_FORGOTTEN_AFTER (40 * NS_PER_MS)

void fast_stop_listening(struct platform_thread *thread)
{
    if (!list_is_linked(&thread->fast.listened))
        return;
    list_remove(&thread->fast.listened);
    thread->platform->fast.listened_count--;
    thread->fast.mailbox->listener = 0;
    fast_claim(thread);
}

static struct platform *platform_of(struct fast_platform *fast)
{
    return container_of(fast, struct platform, fast);
}

static void end_spell(struct fast_platform *fast)
{
    unsigned longest = placement_has_spare(platform_of(fast)) ? LONGEST_REST_WITH_A_SPARE : LONGEST_REST;

    list_for_each_safe(thread, &fast->listened, struct platform_thread, fast.listened)
        fast_stop_listening(thread);
    fast->last_rest = fast->earned >= MOST_CREDIT ? 0 : MIN(fast->last_rest * 2 + 1, longest);
    fast->rest = MAX(fast->rest, fast->last_rest);
    fast->spinner.active = false;
}

static void note_stall(struct fast_platform *fast)
{
    int64_t now = monotonic_now();
    bool is_rare = now - fast->absent_until > MAX(STALLS_FORGOTTEN_AFTER, fast->absence);

    fast->absence = is_rare ? SHORTEST_ABSENCE : MIN(fast->absence * 4, LONGEST_ABSENCE);
    fast->absent_until = now + fast->absence;
    fast->credit = -1;
}

static bool has_company(const struct fast_platform *fast)
{
    return fast->listened_count > 1 && fast->calls_alone < CALLS_TO_BE_ALONE;
}

/* Whether a thread has not come for its answer. */
static bool has_unseen_answer(const struct fast_platform *fast)
{
    list_for_each(thread, &fast->listened, struct platform_thread, fast.listened) {
        if (thread->fast.mailbox->state == MAILBOX_ANSWERED && thread->fast.mailbox->is_waiting)
            return true;
    }
    return false;
}

static bool spell_is_on(struct platform *platform)
{
    struct fast_platform *fast = &platform->fast;

    if (fast->spinner.active && fast->credit < 0)
        end_spell(fast);
    if (fast->spinner.active || !platform->config.may_spin || platform->placement.processors == 1)
        return fast->spinner.active;
    if (fast->rest) {
        fast->rest--;
        return false;
    }
    if (monotonic_now() < fast->absent_until)
        return false;
    fast->credit = FIRST_CREDIT;
    fast->earned = 0;
    return fast->spinner.active = true;
}

static void listen_to(struct platform_thread *thread)
{
    struct fast_platform *fast = &thread->platform->fast;
    struct mailbox *mailbox = thread->fast.mailbox;

    if (!list_is_linked(&thread->fast.listened)) {
        if (fast->listened_count == MOST_LISTENED)
            fast_stop_listening(list_first(&fast->listened, struct platform_thread, fast.listened));
        list_append(&fast->listened, &thread->fast.listened);
        fast->listened_count++;
    }
    /* It would have posted this call, had it not been on our processor. */
    if (thread->state != THREAD_RUNNING && mailbox->processor == current_processor() + 1) {
        int64_t start = monotonic_now();
        placement_step_aside();
        fast->credit -= STEP_ASIDE_COST;
        if (monotonic_now() - start > STALL)
            note_stall(fast);
    }
    mailbox->processor = 0;
    uint32_t listener = current_processor() + 1;
    if (mailbox->listener != listener)
        mailbox->listener = listener;
    fast->calls_alone = thread == fast->last_served ? MIN(fast->calls_alone + 1, CALLS_TO_BE_ALONE) : 0;
    fast->last_served = thread;
    if (mailbox->has_company != has_company(fast))
        mailbox->has_company = has_company(fast);
}

void fast_listen(struct platform_thread *thread, bool wanted)
{
    struct mailbox *mailbox = thread->fast.mailbox;

    if (!mailbox) {
        thread->platform->fast.lulls_to_yield = YIELDS_AFTER_A_TRAP * LULLS_FOR_A_YIELD;
        return;
    }
    uint64_t names = wanted && thread->fast.shares_names ? thread->process->space->fast.patches.names_in_guest : 0;
    if (mailbox->names != names)
        mailbox->names = names;
    if (wanted && thread->state != THREAD_DEAD && spell_is_on(thread->platform))
        listen_to(thread);
    else
        fast_stop_listening(thread);
}

static bool look(struct fast_platform *fast)
{
    bool found = false;

    list_for_each(thread, &fast->listened, struct platform_thread, fast.listened) {
        if (thread->fast.is_posted && !thread->fast.just_posted && !thread->fast.mailbox->may_sleep)
            thread->fast.mailbox->may_sleep = true; /* its handler is waiting */
        if (fast_claim(thread)) {
            fast->credit = MIN(fast->credit + TRAP_COST, MOST_CREDIT);
            fast->earned += TRAP_COST;
            found = true;
        }
    }
    return found;
}

static void pass_lull(struct fast_platform *fast, int64_t now)
{
    placement_count_runnable(platform_of(fast), now);
    /* The host may queue a guest behind us until its next tick. Yielding to one with a mailbox costs more than that,
     * since it then stays on our processor and cannot post. */
    if (fast->lulls_to_yield && --fast->lulls_to_yield % LULLS_FOR_A_YIELD == 0)
        sched_yield();
}

bool fast_spin(struct loop_spinner *spinner, int64_t patience)
{
    struct fast_platform *fast = container_of(spinner, struct fast_platform, spinner);
    bool found = look(fast);

    if (found || !patience)
        return found;
    int64_t start = monotonic_now(), waited;
    do {
        spin_pause();
        found = look(fast);
        waited = monotonic_now() - start;
    } while (!found && waited < patience);
    if (!found)
        pass_lull(fast, start + waited);
    /* A thread that has not come for its answer may be waiting for this very processor. */
    bool is_spare = placement_has_spare(platform_of(fast)) && (found || !has_unseen_answer(fast));
    fast->credit -= is_spare ? waited / SPARE_PROCESSOR_DISCOUNT : waited;
    if (waited > STALL ||
        (fast->credit < 0 && fast->earned >= MOST_CREDIT && !has_company(fast) && has_unseen_answer(fast)))
        note_stall(fast);
    if (fast->credit < 0)
        end_spell(fast);
    return found;
}
