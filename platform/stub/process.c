/* A thread's signal mask, and its process's signal actions, limits and random bytes. */
#include <signal.h>
#include <sys/random.h>

#include "platform/stub/resident.h"

#define SIGNAL_BIT(signal) (1UL << ((signal)-1))
#define UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))

int64_t answer_mask(struct visit *visit, int how, const uint64_t *set, uint64_t *old)
{
    if ((unsigned)how > SIG_SETMASK || (set && overlap(set, sizeof *set, old, sizeof *old)) || !visit_own(visit))
        return UNANSWERED;
    uint64_t given = set ? *set : 0, blocked = visit->cell->blocked;
    uint64_t mask = (how == SIG_BLOCK ? blocked | given : how == SIG_UNBLOCK ? blocked & ~given : given) & ~UNBLOCKABLE;
    if (set && (the_mirror()->pending & ~mask))
        return UNANSWERED;
    if (old)
        *old = blocked;
    if (!set || mask == blocked)
        return visit_holds(visit) ? 0 : UNANSWERED;
    if (!log_prepare(visit, (struct log_entry){ LOG_MASK, .first = (int64_t)mask }, NULL))
        return UNANSWERED;
    visit->cell->blocked = mask;
    return log_commit(visit, 0);
}

int64_t answer_action(struct visit *visit, int signal, const struct desk_action *wanted, struct desk_action *old)
{
    struct desk_mirror *mirror = the_mirror();
    struct desk_action given;

    if (signal < 1 || signal > DESK_SIGNALS || (wanted && overlap(wanted, sizeof *wanted, old, sizeof *old)) ||
        !visit_own(visit) || (wanted && (SIGNAL_BIT(signal) & (UNBLOCKABLE | mirror->pending))))
        return UNANSWERED;
    if (wanted)
        given = *wanted;
    if (old)
        *old = mirror->actions[signal - 1];
    if (!wanted)
        return visit_holds(visit) ? 0 : UNANSWERED;
    given.flags &= mirror->known_action_flags;
    given.mask &= ~UNBLOCKABLE;
    if (!log_prepare(visit, (struct log_entry){ LOG_ACTION, .payload_size = sizeof given, .first = signal },
                     ONE_PIECE(&given, sizeof given)))
        return UNANSWERED;
    mirror->actions[signal - 1] = given;
    return log_commit(visit, 0);
}

int64_t answer_limit(struct visit *visit, uint32_t resource, uint64_t *limit)
{
    if (resource >= DESK_LIMITS || !limit || !visit_begin(visit))
        return UNANSWERED;
    limit[0] = the_mirror()->limits[resource][0];
    limit[1] = the_mirror()->limits[resource][1];
    return visit_holds(visit) ? 0 : UNANSWERED;
}

/* Bytes that a call was abandoned with are never given out again, so nothing needs to be logged. */
int64_t answer_random(struct visit *visit, void *to, uint64_t size, uint32_t flags)
{
    struct desk_mirror *mirror = the_mirror();

    if ((flags != 0 && flags != GRND_NONBLOCK && flags != GRND_INSECURE) || !size || !visit_own(visit) ||
        size > MIN(mirror->random_left, sizeof mirror->random))
        return UNANSWERED;
    mirror->random_left -= size;
    volatile uint8_t *bytes = mirror->random + mirror->random_left;
    copy_bytes(to, (const void *)bytes, size);
    for (uint64_t i = 0; i < size; i++)
        bytes[i] = 0;
    return (int64_t)size;
}

int64_t answer_by_log(struct visit *visit, enum log_kind kind, uint64_t value, int64_t result)
{
    return visit_own(visit) && log_prepare(visit, (struct log_entry){ kind, .first = (int64_t)value }, NULL)
               ? log_commit(visit, result)
               : UNANSWERED;
}
