/* The sentry's side of the fast path (see platform/fast_path.h), as the rest of the platform sees it. */
#pragma once

#include "base/loop.h"
#include "platform/fast_path.h"
#include "platform/x86_64/mailbox.h"
#include "platform/x86_64/stub.h"

#define MAILBOXES_PER_SPACE 32
#define COUNTED_SITES 64

struct space;

struct fast_platform {
    struct loop_spinner spinner;
    int guests_running;
    struct list listened; /* the threads whose mailboxes it watches */
    size_t listened_count;
    int64_t credit;                /* how much longer this spell of listening may go on with nothing found */
    int64_t earned;                /* by this spell, in all */
    unsigned rest, last_rest;      /* how many traps to let pass before the next */
    const void *last_served;       /* only to compare */
    unsigned calls_alone;          /* how many times running that has been the same thread */
    unsigned lulls_to_yield;       /* for how many more vain waits a guest may be stuck behind it */
    int64_t absence, absent_until; /* how long it keeps away from a busy host */

    uint64_t must_trap[MAILBOX_CALLS / 64];
    struct name_table *names;
    int names_file;
};

struct patch {
    uint64_t site;        /* the syscall instruction */
    uint64_t jump;        /* to the trampoline: before the site, or else in padding after it */
    uint8_t load[5];      /* the instruction that it stands in for */
    uint8_t next_load[4]; /* one that it jumps over, or a no-op */
};

/* What a fork copies. */
struct patches {
    uint64_t libc_start, libc_end;
    uint64_t names_in_guest;
    unsigned count;
    struct patch made[STUB_TRAMPOLINE_COUNT];
};

struct fast_space {
    struct patches patches;
    uint8_t site_traps[COUNTED_SITES];
    uint32_t site_tags[COUNTED_SITES];
    char *mailboxes; /* the sentry's view of them */
    uint64_t mailboxes_in_guest;
    uint32_t mailboxes_taken; /* a bit for each */
    bool failed;
};

struct fast_thread {
    struct mailbox *mailbox;
    unsigned traps;
    bool shares_names, is_debugged;
    struct list listened;
    uint64_t last_site; /* of the trap that it is in, if that might be patched; or 0 */
    long last_number;

    bool may_post;    /* it is out in the guest, and not in an injected call */
    bool just_posted; /* its fiber has yet to learn of the call */
    bool is_posted;   /* the call that it is in came by the mailbox, and it still runs in the stub */
    long number;
    uint64_t args[6];
    struct fiber *server; /* which alone may use the parcels */
    struct parcel path, input, output;
    size_t output_written;
    char path_text[MAILBOX_PATH_BYTES];
};

/* mailbox.c: giving threads mailboxes */

void fast_start(struct platform *platform);
void fast_stop(struct platform *platform);
/* Counts a real trap. */
void fast_note_trap(struct platform_thread *thread, const struct platform_trap *trap);
/* May park. Gives a thread that has trapped often a mailbox, and patches a site that has. */
void fast_prepare(struct platform_thread *thread);
/* Keeps a child from using its parent's mailbox, and gives it one at once if there is one to spare. */
void fast_note_birth(const struct platform_thread *parent, struct platform_thread *child);
void fast_detach(struct platform_thread *thread);
void fast_space_free(struct space *space);
/* A memfd that both sides map, and the sentry's view of it. Returns the descriptor or a negative errno. */
int fast_shared_memory(const char *name, size_t size, bool guest_writes, void **view);

/* listen.c: finding posted calls */

bool fast_spin(struct loop_spinner *spinner, int64_t patience);
/* Call as a thread goes back to the guest. */
void fast_listen(struct platform_thread *thread, bool wanted);
void fast_stop_listening(struct platform_thread *thread);

/* call.c: serving them */

/* Takes the call in the thread's mailbox, if there is one. */
bool fast_claim(struct platform_thread *thread);
void fast_describe(struct platform_thread *thread, struct platform_trap *trap);
void fast_answer(struct platform_thread *thread);
/* thread_stop, for a thread whose call was posted: it ends up as if it had trapped at the site. */
bool fast_recall(struct platform_thread *thread);
/* Puts a thread that has stopped inside the fast path back at its site. A fault in there becomes TRAP_INTERRUPT. */
void fast_unwind(struct platform_thread *thread, struct platform_trap *trap);

/* parcels.c: the guest's memory that came with a posted call, or goes back with its answer */

void parcels_receive(struct fast_thread *fast);
/* Each copies all of `local` and returns true, or does nothing since the parcels do not cover `remote`. */
bool parcels_read(struct platform_thread *thread, const struct iovec *local, size_t count, const struct iovec *remote);
bool parcels_write(struct platform_thread *thread, const struct iovec *local, size_t count, const struct iovec *remote);
/* Puts the output in place, as the stub would have. Returns 0 or -EFAULT. */
int parcels_deliver(struct platform_thread *thread);

/* loan.c */

/* Whether the call that a stopped thread is in has got as far as its loan's log. */
bool loan_has_taken_call(const struct mailbox *mailbox);

/* names.c */

/* The descriptor of the name table, made on first use, or a negative errno. */
int fast_names_file(struct platform *platform);

/* x86_64/patch.c */

/* Whether the code before the syscall instruction at `site` is a form that can be redirected. */
bool site_is_patchable(struct platform_thread *thread, uint64_t site, long number);
/* The thread must be stopped. */
void site_patch(struct platform_thread *thread, uint64_t site, long number);
/* Moves the registers out of a trampoline or the stub's entry, or back from a site that was being patched. */
bool site_unwind(struct platform_thread *thread, const struct platform_trap *trap);
bool site_registers_are_saved(const struct platform_thread *thread);
/* Loads them from the mailbox, as they were just before the syscall instruction. */
void site_restore(struct platform_thread *thread);
/* Points the registers at a mailbox, unless the guest has its own use for the segment. */
bool site_use_mailbox(const struct space *space, struct user_regs_struct *regs, uint64_t address);
