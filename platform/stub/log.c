/* Taking turns at the desk, and making a change count. */
#include "platform/stub/resident.h"

/* A sibling that is running is done long before. For one that is not, asking the sentry is quicker. */
#define SPINS_FOR_A_TURN 200

bool visit_begin(struct visit *visit)
{
    struct desk *desk = the_desk();

    for (int spins = 0; ((visit->head = desk->head) & (HEAD_OWNER | HEAD_CLOSED)) != 0; spins++) {
        if ((visit->head & HEAD_CLOSED) || spins == SPINS_FOR_A_TURN)
            return false;
        spin_pause();
    }
    if (!atomic_load_explicit(&desk->is_used, memory_order_relaxed))
        atomic_store_explicit(&desk->is_used, true, memory_order_relaxed);
    return visit->cell->tenancy == desk->mirror.tenancy;
}

bool visit_own(struct visit *visit)
{
    for (int attempt = 0; attempt < 4 && !visit->owns_desk && visit_begin(visit); attempt++) {
        uint64_t owned = visit->head | head_owner(visit->cell->number);
        if ((visit->owns_desk = atomic_compare_exchange_strong(&the_desk()->head, &visit->head, owned)))
            visit->head = owned;
    }
    return visit->owns_desk;
}

bool visit_holds(const struct visit *visit)
{
    atomic_thread_fence(memory_order_acquire);
    return the_desk()->head == visit->head;
}

static struct log_entry *log_end(const struct visit *visit)
{
    return (struct log_entry *)(the_desk()->log + (visit->head & HEAD_LENGTH));
}

bool log_prepare(const struct visit *visit, struct log_entry entry, const struct pieces *payload)
{
    if ((visit->head & HEAD_LENGTH) + sizeof entry + ALIGN_UP(entry.payload_size, sizeof(uint64_t)) > DESK_LOG_BYTES)
        return false;
    entry.cell = (uint8_t)visit->cell->number;
    *log_end(visit) = entry;
    if (entry.kind == LOG_WRITE && entry.payload_size)
        the_desk()->has_held_content = true;

    char *to = (char *)(log_end(visit) + 1);
    for (size_t i = 0; payload && i < payload->count; to += payload->at[i++].iov_len)
        copy_bytes(to, payload->at[i].iov_base, payload->at[i].iov_len);
    return true;
}

int64_t log_commit(struct visit *visit, int64_t result)
{
    volatile struct cell *cell = visit->cell;
    uint64_t added = sizeof(struct log_entry) + ALIGN_UP(log_end(visit)->payload_size, sizeof(uint64_t));

    cell->result = result;
    cell->state = CELL_COMMITTING;
    if (atomic_compare_exchange_strong(&the_desk()->head, &visit->head, (visit->head & ~HEAD_OWNER) + added)) {
        visit->owns_desk = false;
        return result;
    }
    /* The mirror now shows a change that never was, so nobody may use it until the sentry has written it anew. */
    cell->state = CELL_ENTERED;
    the_desk()->head |= HEAD_CLOSED;
    return UNANSWERED;
}

void visit_end(struct visit *visit)
{
    if (visit->owns_desk)
        the_desk()->head &= ~HEAD_OWNER;
}
