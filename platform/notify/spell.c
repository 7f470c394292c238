/*
 * Spells in which the sentry watches cells instead of sleeping, so that a thread on another processor can post a knock
 * with no context switch. A spell lasts only while it saves processor time: each post earns what a trap would have
 * cost, and waiting spends that.
 */
#include <sched.h>

#include "base/clock.h"
#include "platform/internal.h"
#include "platform/x86_64/stub.h"
#include "platform/x86_64/stub/machine.h"

#define MOST_HEARD 16
#define TRAP_COST (10 * NS_PER_US)
#define STEP_ASIDE_COST (2 * TRAP_COST)
#define FIRST_CREDIT (6 * TRAP_COST)
#define MOST_CREDIT (30 * TRAP_COST)
/* The longest wait for a post before the loop looks at its descriptors. */

#define LULL (3 * NS_PER_US)
/* Knocks in a row, with no ptrace stop among them, before a spell is tried. Each one that does not pay doubles that. */
#define LEAST_PATIENCE 32
#define MOST_PATIENCE 4096

void spell_forget(struct platform_thread *thread)
{
    if (!list_is_linked(&thread->heard))
        return;
    list_remove(&thread->heard);
    thread->platform->spell.heard_count--;
    thread->resident.cell->listener = 0;
}

static void end_spell(struct spell *spell)
{
    list_for_each_safe(thread, &spell->heard, struct platform_thread, heard)
        spell_forget(thread);
    spell->spinner.is_active = false;
    spell->knocks = 0;
    spell->patience = spell->earned >= MOST_CREDIT ? LEAST_PATIENCE : MIN(2 * spell->patience, MOST_PATIENCE);
    listener_wake_synchronously(container_of(spell, struct platform, spell), true);
}

static bool change_post(struct platform_thread *thread, uint32_t from, uint32_t to)
{
    return thread->resident.cell->post == from &&
           atomic_compare_exchange_strong(&thread->resident.cell->post, &from, to);
}

/* A guest can forge a post and run on. Like any thread that waits for an answer, it is soon brought to a stop. */
static bool take_post(struct platform_thread *thread)
{
    if (thread->state != THREAD_RUNNING || !thread->in_guest || thread->interrupt_sent || thread->is_owed_answer ||
        !change_post(thread, POST_MADE, POST_TAKEN))
        return false;
    thread->notification.data =
        (struct seccomp_data){ KNOCK_CALL, .instruction_pointer = thread->process->space->stub + STUB_KNOCK_RETURN };
    thread->state = THREAD_NOTIFIED;
    thread->has_posted = true;
    placement_leave(thread);
    fiber_wake(thread->waiter);
    return true;
}

static int take_posts(struct spell *spell)
{
    int count = 0;

    list_for_each(thread, &spell->heard, struct platform_thread, heard)
        count += take_post(thread);
    return count;
}

static bool spin(struct loop_spinner *spinner, bool is_idle)
{
    struct spell *spell = container_of(spinner, struct spell, spinner);

    /* Its call waits for something, so it had better sleep. */
    list_for_each(thread, &spell->heard, struct platform_thread, heard) {
        if (is_idle && thread->has_posted)
            change_post(thread, POST_TAKEN, POST_NONE);
    }
    int count = take_posts(spell);
    if (count == 0 && is_idle) {
        int64_t start = monotonic_now(), now;
        do {
            spin_pause();
            count = take_posts(spell);
            now = monotonic_now();
        } while (count == 0 && now - start < LULL);
        spell->credit -= now - (spell->idle_since ?: start);
        spell->idle_since = now;
    }
    if (count > 0 || !is_idle)
        spell->idle_since = 0;
    spell->earned += count * TRAP_COST;
    spell->credit = MIN(spell->credit + count * TRAP_COST, MOST_CREDIT);
    if (spell->credit < 0)
        end_spell(spell);
    return count > 0;
}

/* The host leaves a thread on our processor if no other is idle, and from there it cannot post. */
static void step_aside(struct spell *spell)
{
    cpu_set_t others = spell->processors;

    CPU_CLR(current_processor(), &others);
    sched_setaffinity(0, sizeof others, &others);
    sched_setaffinity(0, sizeof spell->processors, &spell->processors);
    spell->credit -= STEP_ASIDE_COST;
}

void spell_note_answer(struct platform_thread *thread)
{
    struct spell *spell = &thread->platform->spell;

    if (!spell->spinner.is_active && spell->patience && ++spell->knocks >= spell->patience) {
        spell->spinner.is_active = true;
        spell->credit = FIRST_CREDIT;
        spell->earned = 0;
    }
    spell->idle_since = 0;
    if (!spell->spinner.is_active)
        return;
    if (thread->resident.cell->post == POST_TOO_NEAR) {
        thread->resident.cell->post = POST_NONE;
        step_aside(spell);
    }
    if (!list_is_linked(&thread->heard)) {
        if (spell->heard_count == MOST_HEARD)
            spell_forget(list_first(&spell->heard, struct platform_thread, heard));
        list_append(&spell->heard, &thread->heard);
        spell->heard_count++;
    }
    thread->resident.cell->listener = thread->must_knock ? 0 : current_processor() + 1;
    thread->must_knock = false;
}

void spell_answer(struct platform_thread *thread)
{
    thread->is_owed_answer = !change_post(thread, POST_TAKEN, POST_ANSWERED);
}

void spell_start(struct platform *platform)
{
    cpu_set_t *allowed = &platform->spell.processors;

    if (!platform->config.may_spin || sched_getaffinity(0, sizeof *allowed, allowed) < 0 || CPU_COUNT(allowed) == 1)
        return;
    platform->spell.patience = LEAST_PATIENCE;
    platform->spell.spinner.spin = spin;
    loop_set_spinner(platform->loop, &platform->spell.spinner);
}
