/* Deciding which threads get a mailbox and which sites are patched. Each costs about as much as a few traps, so it is
 * done only once that many have been paid. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"
#include "platform/x86_64/abi.h"
#include "platform/x86_64/stub.h"

#define TRAPS_FOR_FIRST_MAILBOX 40
#define TRAPS_FOR_NEXT_MAILBOX 8
#define TRAPS_FOR_PATCH 4
/* A new process needs a processor, and cannot post yet. So the sentry begins no spell of listening for so long. */
#define CALLS_AFTER_A_FORK 48
/* The host hands addresses out downwards from the stub. Down there we might fill a hole that the guest has just made,
 * and means to use. */
#define ABOVE_THE_STUB (16 * MIB)
#define MAILBOXES_BYTES ((size_t)MAILBOXES_PER_SPACE * MAILBOX_BYTES)

void fast_start(struct platform *platform)
{
    platform->fast.names_file = -1;
    platform->fast.spinner.spin = fast_spin;
    loop_set_spinner(platform->loop, &platform->fast.spinner);
}

void fast_stop(struct platform *platform)
{
    loop_set_spinner(platform->loop, NULL);
    if (platform->fast.names) {
        munmap(platform->fast.names, sizeof *platform->fast.names);
        close(platform->fast.names_file);
    }
}

int fast_shared_memory(const char *name, size_t size, bool guest_writes, void **view)
{
    AUTO_CLOSE int file = host_memfd(name);

    if (file < 0 || ftruncate(file, (off_t)size) < 0)
        return -ENOMEM;
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapping == MAP_FAILED)
        return -ENOMEM;
    if (!guest_writes && fcntl(file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE) < 0) {
        munmap(mapping, size);
        return -ENOMEM;
    }
    *view = mapping;
    return take_fd(&file);
}

void platform_mark_libc(struct platform_thread *thread, guest_addr start, size_t size)
{
    struct patches *patches = &thread->process->space->fast.patches;

    if (thread->platform->config.fast_path && !patches->libc_end && start.value + size > start.value) {
        patches->libc_start = start.value;
        patches->libc_end = start.value + size;
    }
}

void platform_set_debugged(struct platform_thread *thread, bool is_debugged)
{
    thread->fast.is_debugged = is_debugged;
}

/* The host must see these calls itself, or the sentry needs the registers for them anyway. */
static bool gains_nothing(long number)
{
    return call_is_native_or_traced(number) || number == SYS_clone3 || number == SYS_rt_sigreturn;
}

void fast_note_trap(struct platform_thread *thread, const struct platform_trap *trap)
{
    const struct patches *patches = &thread->process->space->fast.patches;
    uint64_t site = trap->instruction - SYSCALL_INSTRUCTION_BYTES;

    if (site < patches->libc_start || site >= patches->libc_end)
        return;
    thread->fast.traps++;
    if (thread->fast.mailbox && !gains_nothing(trap->number)) {
        thread->fast.last_site = site;
        thread->fast.last_number = trap->number;
    }
}

/* The site's count of traps, or NULL if it has no place yet. A site that has been dealt with gives its place up to any
 * other. One that is still being counted keeps it. */
static uint8_t *counter_of(struct fast_space *space, uint64_t site)
{
    size_t index = hash_integer(site) % COUNTED_SITES;
    uint8_t *traps = &space->site_traps[index];

    if (space->site_tags[index] == (uint32_t)site)
        return traps;
    if (*traps > 0 && *traps < TRAPS_FOR_PATCH) {
        --*traps;
        return NULL;
    }
    space->site_tags[index] = (uint32_t)site;
    *traps = 0;
    return traps;
}

/* A trap counts as its call returns, or the patch could be left to a thread that stays blocked. */
static void patch_if_hot(struct platform_thread *thread, uint64_t site, long number)
{
    struct space *space = thread->process->space;
    uint8_t *traps = counter_of(&space->fast, site);

    if (!traps || *traps == TRAPS_FOR_PATCH || ++*traps < TRAPS_FOR_PATCH || !site_is_patchable(thread, site, number) ||
        !thread_stop(thread))
        return;
    /* While a fork holds the turn, its child could get the patch without the record of it. So it is counted anew. */
    if (space->turn.held)
        *traps = 0;
    else
        site_patch(thread, site, number);
}

/* A child must not inherit the mailboxes: it could make calls in its parent's name. It does inherit the names. */
static bool map_mailboxes(struct platform_thread *thread, struct fast_space *space)
{
    uint64_t place = thread->process->space->image.stub_end.value + ABOVE_THE_STUB;
    bool has_names = space->patches.names_in_guest != 0;
    void *view = NULL;
    int names = fast_names_file(thread->platform);
    AUTO_CLOSE int file = fast_shared_memory("agentsentry-mailboxes", MAILBOXES_BYTES, true, &view);
    struct platform_op ops[] = {
        { SYS_mmap, { place, MAILBOXES_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0 } },
        { SYS_madvise, { 0, MAILBOXES_BYTES, MADV_DONTFORK }, .base = 1 },
        { SYS_mmap, { place + MAILBOXES_BYTES, sizeof(struct name_table), PROT_READ, MAP_SHARED, names, 0 } },
    };

    if (file < 0)
        return false;
    if (names < 0 || platform_batch(thread, ops, ARRAY_SIZE(ops) - has_names) < 0) {
        munmap(view, MAILBOXES_BYTES);
        return false;
    }
    space->mailboxes = view;
    space->mailboxes_in_guest = ops[0].result;
    if (!has_names)
        space->patches.names_in_guest = ops[2].result;
    return true;
}

static void open_mailbox(struct fast_platform *fast, struct mailbox *mailbox, uint64_t address)
{
    bool is_first = !fast->must_trap[0];

    for (long number = 0; is_first && number < MAILBOX_CALLS; number++)
        fast->must_trap[number / 64] |= (uint64_t)gains_nothing(number) << number % 64;
    memset(mailbox, 0, offsetof(struct mailbox, path_text));
    memcpy(mailbox->must_trap, fast->must_trap, sizeof mailbox->must_trap);
    mailbox->magic = MAILBOX_MAGIC;
    mailbox->self = address;
    mailbox->ticket = 0;
}

static void attach(struct platform_thread *thread)
{
    struct fast_space *space = &thread->process->space->fast;

    if (!space->mailboxes) {
        space->failed = true; /* which also keeps siblings from trying meanwhile */
        space->failed = !map_mailboxes(thread, space);
    }
    if (space->failed || !thread_stop(thread) || space->mailboxes_taken == UINT32_MAX)
        return;
    int index = __builtin_ctz(~space->mailboxes_taken);
    uint64_t address = space->mailboxes_in_guest + (uint64_t)index * MAILBOX_BYTES;
    if (!site_use_mailbox(thread->process->space, &thread->regs, address))
        return;
    space->mailboxes_taken |= 1U << index;
    thread->fast.mailbox = (struct mailbox *)(space->mailboxes + (size_t)index * MAILBOX_BYTES);
    open_mailbox(&thread->platform->fast, thread->fast.mailbox, address);
}

void fast_prepare(struct platform_thread *thread)
{
    struct space *space = thread->process->space;
    uint64_t site = thread->fast.last_site;
    unsigned needed = space->fast.mailboxes ? TRAPS_FOR_NEXT_MAILBOX : TRAPS_FOR_FIRST_MAILBOX;

    if (!thread->fast.mailbox && thread->fast.traps >= needed && space->fast.patches.libc_end && !space->fast.failed &&
        space->fast.mailboxes_taken != UINT32_MAX && !thread->continues) {
        thread->fast.traps = 0;
        /* An interrupt that comes meanwhile is for the guest, and must not break into the injected calls. */
        thread->in_guest = false;
        attach(thread);
        thread->in_guest = thread->interrupt_wanted = true;
    }
    thread->fast.last_site = 0;
    if (site)
        patch_if_hot(thread, site, thread->fast.last_number);
}

void fast_note_birth(const struct platform_thread *parent, struct platform_thread *child)
{
    const struct space *space = parent->process->space;

    if (space->fast.patches.count || parent->fast.mailbox)
        site_use_mailbox(space, &child->regs, space->stub + STUB_NO_MAILBOX);
    if (parent->fast.mailbox && child->process->space == space)
        child->fast.traps = TRAPS_FOR_NEXT_MAILBOX;
    if (child->process != parent->process)
        parent->platform->fast.rest = CALLS_AFTER_A_FORK;
}

void fast_detach(struct platform_thread *thread)
{
    struct fast_space *space = &thread->process->space->fast;

    fast_stop_listening(thread);
    if (thread->fast.mailbox)
        space->mailboxes_taken &= ~(1U << ((char *)thread->fast.mailbox - space->mailboxes) / MAILBOX_BYTES);
    thread->fast.mailbox = NULL;
    thread->fast.traps = 0;
    thread->fast.last_site = 0;
}

void fast_space_free(struct space *space)
{
    if (space->fast.mailboxes)
        munmap(space->fast.mailboxes, MAILBOXES_BYTES);
}
