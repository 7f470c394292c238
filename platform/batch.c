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

struct batch {
    struct platform_thread *thread;
    uint64_t address; /* of `steps` in the guest; the socket's receipt lies just before */
    size_t count;
    size_t trapped;           /* the step that trapped last */
    bool slot_filled;         /* SLOT_INJECTED may hold something */
    int needs_fd[MOST_STEPS]; /* the descriptor to hand over when the step traps, or -1 */
    bool traps[MOST_STEPS];
    struct {
        struct socket_receipt receipt;
        struct stub_step steps[MOST_STEPS];
    } image;
};

static bool maps_file(const struct platform_op *op)
{
    return op->number == SYS_mmap && !(op->args[MMAP_FLAGS] & MAP_ANONYMOUS);
}

static struct stub_step *add_step(struct batch *batch, long number, const uint64_t args[6], bool traps, int fd)
{
    struct stub_step *step = &batch->image.steps[batch->count];

    *step = (struct stub_step){ .number = number, .result = -ECANCELED };
    memcpy(step->args, args, sizeof step->args);
    batch->traps[batch->count] = traps;
    batch->needs_fd[batch->count++] = fd;
    return step;
}

static void add_close(struct batch *batch)
{
    add_step(batch, SYS_close, (uint64_t[6]){ SLOT_INJECTED }, true, -1);
}

/* Fills in the step of each op. Addresses are offsets into the image until place_steps. */
static void plan_steps(struct batch *batch, const struct platform_op *ops, size_t count, size_t *step_of)
{
    bool by_socket = batch->thread->platform->kind == PLATFORM_PTRACE;
    int in_slot = -1;

    for (size_t i = 0; i < count; i++) {
        int fd = maps_file(&ops[i]) && (int)ops[i].args[MMAP_FD] != in_slot ? (int)ops[i].args[MMAP_FD] : -1;
        if (fd >= 0 && by_socket) {
            if (in_slot >= 0)
                add_close(batch);
            add_step(batch, SYS_recvmsg, (uint64_t[6]){ SLOT_SOCKET, 0, MSG_DONTWAIT | MSG_CMSG_CLOEXEC }, true, fd);
        }
        in_slot = fd >= 0 ? fd : in_slot;
        step_of[i] = batch->count;
        struct stub_step *step = add_step(batch, ops[i].number, ops[i].args, maps_file(&ops[i]), by_socket ? -1 : fd);
        if (maps_file(&ops[i]))
            step->args[MMAP_FD] = SLOT_INJECTED;
        if (ops[i].base)
            step->base = step_of[ops[i].base - 1] * sizeof *step + offsetof(struct stub_step, result);
    }
    if (in_slot >= 0)
        add_close(batch);
}

static void place_steps(struct batch *batch)
{
    batch->address = batch->thread->process->space->scratch_end - batch->count * sizeof(struct stub_step);
    uint64_t receipt = batch->address - sizeof(struct socket_receipt);

    batch->image.receipt = socket_receipt_at(receipt);
    for (size_t i = 0; i < batch->count; i++) {
        struct stub_step *step = &batch->image.steps[i];
        if (step->base)
            step->base += batch->address;
        if (step->number == SYS_recvmsg)
            step->args[1] = receipt;
    }
}

static bool is_step(const struct stub_step *step, const struct platform_trap *call)
{
    size_t first = step->base ? 1 : 0;

    return call->number == (long)step->number &&
           !memcmp(call->args + first, step->args + first, sizeof step->args - first * sizeof(uint64_t));
}

/* Lets through the next step that should trap, or the last one again after an interrupt. */
static bool permit_step(struct platform_thread *thread, const struct platform_trap *call, void *context)
{
    struct batch *batch = context;
    size_t next = batch->trapped + 1;

    while (next < batch->count && !batch->traps[next])
        next++;
    if (next >= batch->count || !is_step(&batch->image.steps[next], call))
        return batch->trapped < batch->count && is_step(&batch->image.steps[batch->trapped], call);
    batch->trapped = next;
    batch->slot_filled = call->number != SYS_close;

    int fd = batch->needs_fd[next];
    if (fd < 0)
        return true;
    if (thread->state != THREAD_NOTIFIED)
        return socket_offer(thread->platform, fd) == 0;
    int result = listener_donate(thread, fd, SLOT_INJECTED);
    if (result < 0)
        listener_answer(thread, result);
    return true;
}

static int run_steps(struct batch *batch)
{
    struct platform_thread *thread = batch->thread;
    size_t size = batch->count * sizeof(struct stub_step);
    struct user_regs_struct regs = thread->regs;

    place_steps(batch);
    batch->trapped = SIZE_MAX;
    regs_set_operands(&regs, batch->address, batch->address + size);
    int result = guest_put(thread, batch->address - sizeof batch->image.receipt, &batch->image,
                           sizeof batch->image.receipt + size);
    if (result == 0)
        result = inject_routine(thread, STUB_BATCH, &regs, permit_step, batch);
    if (result == 0)
        result = guest_get(thread, batch->image.steps, batch->address, size);
    for (size_t i = 0; result == 0 && i < batch->count; i++) {
        int64_t outcome = batch->image.steps[i].result;
        result = outcome < 0 ? (outcome > -4096 ? (int)outcome : -EFAULT) : 0;
    }
    return result;
}

int platform_batch(struct platform_thread *thread, struct platform_op *ops, size_t count)
{
    struct platform *platform = thread->platform;
    struct space *space = thread->process->space;
    size_t step_of[PLATFORM_BATCH_MAX];
    struct batch batch;

    INVARIANT(count <= PLATFORM_BATCH_MAX);
    if (!thread_stop(thread))
        return -ESRCH;
    batch.thread = thread;
    batch.count = 0;
    batch.slot_filled = false;
    plan_steps(&batch, ops, count, step_of);

    fiber_mutex_lock(platform->loop, &space->turn);
    if (platform->kind == PLATFORM_PTRACE)
        fiber_mutex_lock(platform->loop, &platform->socket.turn);
    int result = thread_stop(thread) ? run_steps(&batch) : -ESRCH;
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
    struct platform_op op = { .number = SYS_mmap };

    if (continue_in_place(thread, args, host_fd, token))
        return PLATFORM_CONTINUED;
    memcpy(op.args, args, sizeof op.args);
    /* The owner may close its descriptor while this parks, as when a sibling's write replaces the file with a copy. */
    AUTO_CLOSE int own_fd = fcntl(host_fd, F_DUPFD_CLOEXEC, 0);
    op.args[MMAP_FD] = own_fd < 0 ? host_fd : own_fd;
    int result = platform_batch(thread, &op, 1);
    return result < 0 ? result : (long)op.result;
}
