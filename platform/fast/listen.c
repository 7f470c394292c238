/* When the sentry spins on mailboxes rather than sleeps. That pays only while guests run on other cores and call
 * often, so it listens in spells, and rests for longer after each that found little. */
#include "platform/internal.h"

#define MOST_LISTENED 16
#define PATIENCE_WITH_A_SPARE_CORE (300 * NS_PER_US)
#define PATIENCE_WITHOUT (25 * NS_PER_US)
#define HITS_WORTH_A_SPELL 4
#define MISSES_ALLOWED 12
#define LONGEST_REST 255

void fast_stop_listening(struct platform_thread *thread)
{
    if (!list_is_linked(&thread->fast.listened))
        return;
    list_remove(&thread->fast.listened);
    thread->platform->fast.listened_count--;
    thread->fast.mailbox->listener = 0;
    fast_claim(thread);
}

static void end_spell(struct fast_platform *fast)
{
    list_for_each_safe(thread, &fast->listened, struct platform_thread, fast.listened)
        fast_stop_listening(thread);
    fast->last_rest = fast->hits >= HITS_WORTH_A_SPELL ? 0 : MIN(fast->last_rest * 2 + 1, LONGEST_REST);
    fast->rest = fast->last_rest;
    fast->hits = fast->misses = 0;
    fast->spinner.active = false;
}

static bool spell_is_on(struct platform *platform)
{
    struct fast_platform *fast = &platform->fast;

    if (fast->misses > MISSES_ALLOWED)
        end_spell(fast);
    if (fast->rest)
        fast->rest--;
    else if (platform->config.may_spin && fast->processors > 1)
        fast->spinner.active = true;
    return fast->spinner.active;
}

void fast_listen(struct platform_thread *thread, bool wanted)
{
    struct fast_platform *fast = &thread->platform->fast;
    struct mailbox *mailbox = thread->fast.mailbox;

    if (!mailbox)
        return;
    uint64_t names = wanted && thread->fast.shares_names ? thread->process->space->fast.names_in_guest : 0;
    if (mailbox->names != names)
        mailbox->names = names;
    if (!wanted || thread->state == THREAD_DEAD || !spell_is_on(thread->platform)) {
        fast_stop_listening(thread);
        return;
    }
    if (!list_is_linked(&thread->fast.listened)) {
        if (fast->listened_count == MOST_LISTENED)
            fast_stop_listening(list_first(&fast->listened, struct platform_thread, fast.listened));
        list_append(&fast->listened, &thread->fast.listened);
        fast->listened_count++;
    }
    uint32_t listener = current_processor() + 1;
    if (mailbox->listener != listener)
        mailbox->listener = listener;
    fast->last_activity = monotonic_now();
}

static bool look(struct fast_platform *fast)
{
    bool found = false;

    list_for_each(thread, &fast->listened, struct platform_thread, fast.listened) {
        if (thread->fast.is_posted && !thread->fast.just_posted && !thread->fast.mailbox->may_sleep)
            thread->fast.mailbox->may_sleep = true; /* its handler is waiting */
        if (fast_claim(thread)) {
            fast->hits++;
            fast->misses -= fast->misses > 0;
            found = true;
        }
    }
    return found;
}

void fast_spin(struct loop_spinner *spinner, int64_t until)
{
    struct fast_platform *fast = container_of(spinner, struct fast_platform, spinner);
    int64_t patience = fast->guests_running < fast->processors ? PATIENCE_WITH_A_SPARE_CORE : PATIENCE_WITHOUT;

    while (!look(fast)) {
        int64_t now = monotonic_now();
        if (now - fast->last_activity > patience) {
            end_spell(fast);
            return;
        }
        if (now >= until)
            return;
        spin_pause();
    }
}
