/* Mapping memory and files in a guest: several calls in one visit, with the descriptors that they need. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/host.h"
#include "platform/x86_64/abi.h"
#include "platform/x86_64/stub.h"

/* An op may need a descriptor fetched before it, and the last one closed. */
#define MOST_STEPS (3 * PLATFORM_BATCH_MAX + 1)
#define MMAP_FLAGS 3
#define MMAP_FD 4

/* What the sentry does when a step traps. */
struct step_needs {
    bool traps;
    int fd; /* to hand over, or -1 */
    uint64_t token;
};

struct batch {
    struct platform_thread *thread;
    uint64_t address; /* of `steps` in the guest; the socket's receipt lies just before, and any edits just after */
    size_t count;
    size_t trapped;   /* the step that trapped last */
    bool slot_filled; /* SLOT_INJECTED may hold something */
    struct iovec edits;
    struct step_needs needs[MOST_STEPS];
    struct {
        struct socket_receipt receipt;
        struct stub_step steps[MOST_STEPS];
    } image;
};

static bool maps_file(const struct platform_op *op)
{
    return op->number == SYS_mmap && !(op->args[MMAP_FLAGS] & MAP_ANONYMOUS);
}

static struct stub_step *add_step(struct batch *batch, long number, const uint64_t args[6], struct step_needs needs)
{
    struct stub_step *step = &batch->image.steps[batch->count];

    *step = (struct stub_step){ .number = number, .result = -ECANCELED };
    memcpy(step->args, args, sizeof step->args);
    if (number == SYS_mprotect)
        step->args[5] = INJECTED_MARK;
    batch->needs[batch->count++] = needs;
    return step;
}

static void add_close(struct batch *batch)
{
    add_step(batch, SYS_close, (uint64_t[6]){ SLOT_INJECTED }, (struct step_needs){ true, -1 });
}

/* The number by which the thread can name that description in a native call, or 0. */
static uint64_t lent_descriptor(const struct platform_thread *thread, uint64_t token)
{
    for (int slot = 0; token && slot < LENT_COUNT; slot++) {
        if (thread->process->resident.held[slot] == token)
            return LENT_MARK | (LENT_FIRST + slot);
    }
    return 0;
}

/* `in_slot` is the sentry's descriptor of what SLOT_INJECTED holds, or -1. */
static struct stub_step *add_file_mapping(struct batch *batch, const struct platform_op *op, int *in_slot)
{
    bool by_socket = batch->thread->platform->kind == PLATFORM_PTRACE;
    uint64_t number = lent_descriptor(batch->thread, op->token);
    int fd = (int)op->args[MMAP_FD];
    struct step_needs needs = { !number, -1 };

    if (!number && op->lent_as && !by_socket) {
        number = op->lent_as;
        needs = (struct step_needs){ true, fd, op->token };
    } else if (!number && fd != *in_slot && by_socket) {
        if (*in_slot >= 0)
            add_close(batch);
        add_step(batch, SYS_recvmsg, (uint64_t[6]){ SLOT_SOCKET, 0, MSG_DONTWAIT | MSG_CMSG_CLOEXEC },
                 (struct step_needs){ true, fd });
    } else if (!number && fd != *in_slot) {
        needs.fd = fd;
    }
    *in_slot = number ? *in_slot : fd;
    struct stub_step *step = add_step(batch, SYS_mmap, op->args, needs);
    step->args[MMAP_FD] = number ?: SLOT_INJECTED;
    return step;
}

/* Fills in the step of each op. Addresses are offsets into the image until place_steps. */
static void plan_steps(struct batch *batch, const struct platform_op *ops, size_t count, size_t *step_of)
{
    int in_slot = -1;

    for (size_t i = 0; i < count; i++) {
        struct stub_step *step = maps_file(&ops[i])
                                     ? add_file_mapping(batch, &ops[i], &in_slot)
                                     : add_step(batch, ops[i].number, ops[i].args, (struct step_needs){ 0 });
        step_of[i] = batch->count - 1;
        if (ops[i].number == STUB_STEP_EDITS)
            batch->edits = (struct iovec){ (void *)ops[i].args[0], ops[i].args[1] };
        if (ops[i].base)
            step->base = step_of[ops[i].base - 1] * sizeof *step + offsetof(struct stub_step, result);
    }
    if (in_slot >= 0)
        add_close(batch);
}

static void place_steps(struct batch *batch, uint64_t start)
{
    batch->address = start + sizeof(struct socket_receipt);
    batch->image.receipt = socket_receipt_at(start);
    for (size_t i = 0; i < batch->count; i++) {
        struct stub_step *step = &batch->image.steps[i];
        if (step->base)
            step->base += batch->address;
        if (step->number == SYS_recvmsg)
            step->args[1] = start;
        if (step->number == (uint64_t)STUB_STEP_EDITS) {
            step->args[0] = batch->address + batch->count * sizeof *step;
            step->args[1] += step->args[0];
        }
    }
}

static bool is_step(const struct stub_step *step, const struct platform_trap *call)
{
    size_t first = step->base ? 1 : 0;

    return call->number == (long)step->number &&
           !memcmp(call->args + first, step->args + first, sizeof step->args - first * sizeof(uint64_t));
}

static int hand_over(struct platform_thread *thread, const struct step_needs *needs, int slot)
{
    int result = listener_donate(thread, needs->fd, slot);

    if (result == 0 && slot >= LENT_FIRST)
        thread->process->resident.held[slot - LENT_FIRST] = needs->token;
    return result;
}

/* Lets through the next step that should trap, or the last one again after an interrupt. */
static bool permit_step(struct platform_thread *thread, const struct platform_trap *call, void *context)
{
    struct batch *batch = context;
    size_t next = batch->trapped + 1;

    while (next < batch->count && !batch->needs[next].traps)
        next++;
    if (next >= batch->count || !is_step(&batch->image.steps[next], call))
        return batch->trapped < batch->count && is_step(&batch->image.steps[batch->trapped], call);
    const struct step_needs *needs = &batch->needs[next];
    batch->trapped = next;
    if (!needs->token)
        batch->slot_filled = call->number != SYS_close;
    if (needs->fd < 0)
        return true;
    if (thread->state != THREAD_NOTIFIED)
        return socket_offer(thread->platform, needs->fd) == 0;
    int result = hand_over(thread, needs, (int)call->args[MMAP_FD]);
    if (result < 0)
        listener_answer(thread, result);
    return true;
}

/* A guest's word that the steps have succeeded does not count for those that should have trapped. */
static int outcome_of(const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        int64_t outcome = batch->image.steps[i].result;
        if (outcome < 0)
            return outcome > -4096 ? (int)outcome : -EFAULT;
        if (batch->needs[i].traps && i + 1 > batch->trapped + 1)
            return -EFAULT;
    }
    return 0;
}

/* The steps go on the desk if there is one, which takes no host call, and else on the stub's stack. */
static int run_steps(struct batch *batch)
{
    struct platform_thread *thread = batch->thread;
    const struct space *space = thread->process->space;
    const struct platform_desk *desk = platform_desk(thread);
    size_t size = sizeof batch->image.receipt + batch->count * sizeof(struct stub_step);
    uint64_t start = desk ? desk_address(space) + offsetof(struct desk, errand) : space->scratch_end - size;
    struct user_regs_struct regs = thread->regs;
    int result = 0;

    INVARIANT(desk ? size + batch->edits.iov_len <= DESK_ERRAND_BYTES : !batch->edits.iov_len);
    place_steps(batch, start);
    batch->trapped = SIZE_MAX;
    regs_set_operands(&regs, batch->address, start + size);
    if (desk)
        memcpy(desk->shared->errand, &batch->image, size);
    else
        result = guest_put(thread, start, &batch->image, size);
    if (desk && batch->edits.iov_len)
        memcpy(desk->shared->errand + size, batch->edits.iov_base, batch->edits.iov_len);
    if (result == 0)
        result = inject_routine(thread, STUB_BATCH, &regs, permit_step, batch);
    if (result == 0 && desk)
        memcpy(&batch->image, desk->shared->errand, size);
    else if (result == 0)
        result = guest_get(thread, &batch->image, start, size);
    return result ?: outcome_of(batch);
}

int platform_batch(struct platform_thread *thread, struct platform_op *ops, size_t count)
{
    struct platform *platform = thread->platform;
    struct space *space = thread->process->space;
    size_t step_of[PLATFORM_BATCH_MAX];
    struct batch batch;

    INVARIANT(count <= PLATFORM_BATCH_MAX);
    if (!thread_hold(thread))
        return -ESRCH;
    batch.thread = thread;
    batch.count = 0;
    batch.slot_filled = false;
    batch.edits = (struct iovec){ 0 };
    fiber_mutex_lock(platform->loop, &space->turn);
    plan_steps(&batch, ops, count, step_of);
    if (platform->kind == PLATFORM_PTRACE)
        fiber_mutex_lock(platform->loop, &platform->socket.turn);
    int result = thread_hold(thread) ? run_steps(&batch) : -ESRCH;
    if (batch.slot_filled)
        platform_call(thread, SYS_close, (uint64_t[6]){ SLOT_INJECTED });
    if (platform->kind == PLATFORM_PTRACE) {
        socket_drain(platform);
        fiber_mutex_unlock(&platform->socket.turn);
    }
    fiber_mutex_unlock(&space->turn);

    for (size_t i = 0; i < count; i++)
        ops[i].result = batch.image.steps[step_of[i]].result;
    return result;
}

/* All of mmap's arguments are registers, so with the right file in the slot that it names, the host can run it. */
static bool continue_in_place(struct platform_thread *thread, const uint64_t args[6], int host_fd, uint64_t token)
{
    const struct seccomp_data *call = &thread->notification.data;
    int slot = (int)call->args[MMAP_FD];

    if (!token || thread->state != THREAD_NOTIFIED || call->nr != SYS_mmap || slot < SLOT_FIRST_DONATED ||
        slot >= SLOT_COUNT || memcmp(args, call->args, MMAP_FD * sizeof *args) || args[5] != call->args[5])
        return false;
    if (thread->process->donated[slot] != token && listener_donate(thread, host_fd, slot) < 0)
        return false;
    thread->process->donated[slot] = token;
    thread->continues = true;
    thread->result = -ERESTARTNOINTR; /* should a signal handler have to run first */
    return true;
}

long platform_map_file(struct platform_thread *thread, const uint64_t args[6], int host_fd, uint64_t token)
{
    struct platform_op op = { .number = SYS_mmap, .token = token };

    if (continue_in_place(thread, args, host_fd, token))
        return PLATFORM_CONTINUED;
    memcpy(op.args, args, sizeof op.args);
    /* The owner may close its descriptor while this parks, as when a sibling's write replaces the file with a copy. */
    AUTO_CLOSE int own_fd = fcntl(host_fd, F_DUPFD_CLOEXEC, 0);
    op.args[MMAP_FD] = own_fd < 0 ? host_fd : own_fd;
    int result = platform_batch(thread, &op, 1);
    return result < 0 ? result : (long)op.result;
}
