/* What the parts of the platform share. */
#pragma once

#include <linux/seccomp.h>
#include <sched.h>

#include "base/fiber.h"
#include "base/hash.h"
#include "platform/platform.h"
#include "platform/resident/state.h"
#include "platform/start.h"

/* The host descriptor table of every guest process. */
enum {
    SLOT_SOCKET,             /* brings it descriptors on the ptrace platform */
    SLOT_STUB,               /* what it execs */
    SLOT_INJECTED,           /* the file that an injected mmap maps; empty otherwise */
    SLOT_FIRST_DONATED,      /* from here, files that the guest has mapped, under its own numbers */
    SLOT_COUNT = LENT_FIRST, /* and from here, those that are lent to the resident */
};

#define PLACEMENT_SEATS 64

struct placement {
    struct platform_thread *seats[PLACEMENT_SEATS], **last_seat;
};

struct spell {
    struct loop_spinner spinner;
    struct list heard; /* the threads that may post */
    size_t heard_count;
    cpu_set_t processors;
    int64_t credit, earned, idle_since;
    unsigned knocks, patience; /* the second is 0 if there are no spells */
};

struct platform {
    struct loop *loop;
    struct platform_config config;
    enum platform_kind kind;
    bool has_memory_calls;
    struct hash_table threads; /* by host tid, until the host reports their death */
    struct list unborn;        /* a record for each clone in progress, as a child may report before its parent */
    struct list expected;      /* threads that are new or waited for, the latest last */
    struct loop_watch child_signals;
    struct loop_timer late_sweep;
    size_t xsave_size;
    uint64_t xsave_features;

    struct platform_thread *template;
    struct fiber_mutex template_turn;

    struct {
        struct loop_watch listener;
        struct list unanswered;
        size_t unanswered_count;
        struct loop_timer sweep;
        bool can_wake_synchronously, wakes_synchronously;
    } notify;

    struct {
        int sentry_end, guest_end;
        struct fiber_mutex turn;
    } socket;

    struct placement placement;
    struct spell spell;
    struct resident_platform resident;
};

/* A host address space. */
struct space {
    struct platform *platform;
    int references;
    struct platform_image image;
    uint64_t stub;           /* its entry point */
    uint64_t scratch_end;    /* the stub's stack, which holds the memory of injected calls */
    int memory_file;         /* its /proc/PID/mem, or 0 */
    struct fiber_mutex turn; /* for the scratch memory and SLOT_INJECTED */
    struct resident_space resident;
};

struct host_process {
    struct list threads;
    pid_t pid;
    size_t unexited; /* threads that have not been through platform_exit */
    size_t living;   /* threads whose death the host has not reported */
    bool gone;
    struct rusage usage;
    struct space *space;
    struct fiber *mourner;
    uint64_t donated[SLOT_COUNT]; /* the token of what each slot holds, or 0 */
    struct resident_process resident;
    struct loop_timer doom; /* see platform_doom */
    bool is_doomed;
};

enum thread_state {
    THREAD_RUNNING,
    THREAD_NOTIFIED,  /* waits for the answer to a notification */
    THREAD_WITHDRAWN, /* on its way from there to a stop */
    THREAD_STOPPED,
    THREAD_DEAD,
};

enum stop_kind {
    STOP_INTERRUPT,
    STOP_SIGNAL,
    STOP_SECCOMP, /* at the entry of a call that the host would run */
    STOP_SYSCALL, /* at the entry of one that it would not, or at an exit */
    STOP_CHILD,
    STOP_EXEC,
};

struct platform_thread {
    struct platform *platform;
    struct host_process *process; /* NULL until its parent has claimed it */
    struct list link;             /* among the process's threads, or the unborn */
    struct list expected;
    struct hash_node by_tid;
    pid_t tid;

    enum thread_state state;
    enum stop_kind stop;
    struct fiber *waiter;
    void (*died)(void *owner);
    void *owner;
    bool abandoned; /* has exited, and is freed when the host says so */

    bool in_guest;         /* platform_interrupt applies */
    bool interrupt_wanted; /* by platform_interrupt */
    bool interrupt_sent;   /* and no stop has come since */
    int resumed_by;        /* the latest request of thread_resume */

    struct user_regs_struct regs; /* the guest's, while `has_regs`; an injected call runs on others */
    bool has_regs;
    bool has_general_regs; /* only those of `regs` that a cell holds are known */

    long result;           /* of the call that it is in, until `has_regs` */
    bool continues;        /* the host is to run that call */
    siginfo_t held_signal; /* from the host, met during an injected call; si_signo is 0 if none */

    struct seccomp_notif notification;
    struct list unanswered;
    bool overdue;
    struct list heard;
    bool must_knock;     /* it may not post its next call */
    bool has_posted;     /* it counts as notified, but the host has not told of its knock yet */
    bool is_owed_answer; /* its cell has one, which came too late to keep it from knocking */
    struct platform_thread **seat;

    struct resident_thread resident;
};

static inline bool is_restart_code(long result)
{
    return result == -ERESTARTSYS || result == -ERESTARTNOINTR || result == -ERESTARTNOHAND ||
           result == -ERESTART_RESTARTBLOCK;
}

/* thread.c: the records of host threads */

struct platform_thread *thread_find(struct platform *platform, pid_t tid);
/* Promises a record to a child that is about to be made, or takes the promise back. */
MUST_USE int thread_expect(struct platform *platform);
void thread_unexpect(struct platform *platform);
/* The record of an expected child, whether or not it has reported yet. NULL if none is expected. */
struct platform_thread *thread_born(struct platform *platform, pid_t tid);
void thread_join_process(struct platform_thread *thread, struct host_process *process);
void thread_take_over_leader(struct platform_thread *thread, struct platform_thread *leader);
void thread_mark_dead(struct platform_thread *thread);
void thread_free(struct platform_thread *thread);
/* Parks until the thread is notified, stopped or dead. */
void thread_await(struct platform_thread *thread);

/* Takes a reference to `space`, or makes an empty one if that is NULL. */
struct host_process *host_process_new(struct platform *platform, struct space *space);
struct space *space_new(struct platform *platform);
void host_process_free(struct host_process *process);
void space_put(struct space *space);

/* placement.c */

/* Call when a thread's notification is received, and placement_leave when it has stopped or died. */
void placement_note_trap(struct platform_thread *thread);
void placement_leave(struct platform_thread *thread);
/* Whether the thread may have the processor that the sentry is on. */
bool placement_take_seat(struct platform_thread *thread);

/* ptrace/stop.c: stopping and resuming */

long host_ptrace(int request, const struct platform_thread *thread, uintptr_t address, uintptr_t data);
/* Parks. Returns true with the thread stopped and `regs` filled in, or false if it is dead. */
bool thread_stop(struct platform_thread *thread);
/* Parks. The same, but a thread that is knocking stays so, with only its general registers known. */
bool thread_hold(struct platform_thread *thread);
/* Never parks. Fills in `regs` of a thread that is stopped already. Returns false if it is dying. */
bool thread_take_regs(struct platform_thread *thread);
/* Leaves a stop, by PTRACE_CONT or the like, with these registers unless they are NULL. */
void thread_resume(struct platform_thread *thread, int request, const struct user_regs_struct *regs);
/* Never parks. The same, with the registers that it has. */
void thread_continue(struct platform_thread *thread, int request);
void thread_send_interrupt(struct platform_thread *thread);
/* Parks. Ends the whole host process. */
void thread_kill(struct platform_thread *thread);
/* Reads why the thread has stopped. Returns false for a stop that is only to be continued. */
bool thread_decode_stop(struct platform_thread *thread, struct platform_trap *trap);

/* ptrace/reaper.c */

MUST_USE int reaper_start(struct platform *platform);
/* Says that the thread is about to be waited for. */
void reaper_expect(struct platform_thread *thread);
/* Blocks the whole loop until some thread reports. For start-up. */
void reaper_wait(struct platform *platform);

/* ptrace/socket.c: descriptors for a guest without a listener */

/* What the guest's recvmsg needs, at `address` in its memory. */
struct socket_receipt {
    uint64_t words[12];
};

struct socket_receipt socket_receipt_at(uint64_t address);
MUST_USE int socket_offer(struct platform *platform, int host_fd);
/* Drops what was offered and not taken. */
void socket_drain(struct platform *platform);

/* notify/listener.c */

void listener_start(struct platform *platform, int fd);
/* Marks a notification as the sentry's to answer, so that it is moved into a stop if that takes long. */
void listener_hold(struct platform_thread *thread);
void listener_forget(struct platform_thread *thread);
/* Whether each side of a notification is woken on the other's processor. */
void listener_wake_synchronously(struct platform *platform, bool wanted);

/* notify/spell.c */

void spell_start(struct platform *platform);
/* Call before answering a knock. It may begin a spell. */
void spell_note_answer(struct platform_thread *thread);
/* For a thread that has posted. */
void spell_answer(struct platform_thread *thread);
/* Call before a thread loses its cell. */
void spell_forget(struct platform_thread *thread);
void listener_answer(struct platform_thread *thread, long result);
void listener_continue(struct platform_thread *thread);
void listener_withdraw(struct platform_thread *thread);
MUST_USE int listener_donate(struct platform_thread *thread, int host_fd, int slot);

/* inject.c */

struct injection {
    long number;
    uint64_t args[6];
    pid_t child;     /* made by clone */
    bool leave;      /* return once the call is under way, as for an exit */
    bool has_execed; /* the thread is then stopped in the new image */
};

/* Parks. Has the thread make one call of the trace class, with no guest code run after the sentry's check. */
long inject_traced(struct platform_thread *thread, struct injection *call);
/* Parks. Runs a routine of the stub in a thread that is held, and returns 0 with its result in `regs`. Each call that
 * traps on the way is put to `permit`; one that it refuses means that the guest has tampered, and is killed. */
typedef bool injection_permit(struct platform_thread *thread, const struct platform_trap *call, void *context);
MUST_USE int inject_routine(struct platform_thread *thread, unsigned routine, struct user_regs_struct *regs,
                            injection_permit *permit, void *context);

/* memory.c */

bool memory_calls_work(void);
MUST_USE int guest_put(struct platform_thread *thread, uint64_t address, const void *bytes, size_t size);
MUST_USE int guest_get(struct platform_thread *thread, void *bytes, uint64_t address, size_t size);

/* lifecycle.c */

/* Learns the layout of an image that the host has just loaded, and refuses any but the stub. */
MUST_USE int adopt_image(struct platform_thread *thread, struct space *space);

/* filter.c */

/* As the last argument of clone, execveat, exit or mprotect: the sentry has seen the call, and it takes a cheaper
 * route. */
#define INJECTED_MARK 0x696e6a6563746564UL

bool call_is_traced(long number);

bool call_may_be_marked(long number);
bool call_may_sleep(long number, const uint64_t args[6]);
