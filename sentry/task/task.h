/*
 * Threads and processes. A task is one guest thread; a process is the tasks that share an id, as Linux's thread group.
 *
 * A process outlives its tasks as a zombie until its parent waits for it, and its leader is kept for as long, so
 * `process->leader` is valid until the process is reaped. Hold a reference to either across a wait. Once a task has
 * begun to exit, its `fds`, `fs`, `mm` and `thread` become NULL in turn: check them on any task but the current one.
 */
#pragma once

#include "base/list.h"
#include "sentry/core/kernel.h"
#include "sentry/task/cred.h"
#include "sentry/task/guest.h"
#include "sentry/task/resident.h"
#include "sentry/task/rlimit.h"
#include "sentry/task/sched.h"
#include "sentry/task/signal_state.h"
#include "sentry/task/timer_state.h"
#include "sentry/task/usage.h"
#include "sentry/task/wait.h"

#define TASK_COMM_SIZE 16

/* Something that only a task's own fiber can do, such as a platform_call. */
struct task_work {
    struct list link;
    MAY_WAIT void (*run)(struct task *task, struct task_work *work); /* may free `work` */
};

/* Its part in moving shared mappings to the copy of their file: see sentry/mm/shared_files.h. */
struct task_remapping {
    struct task_work work; /* unlike other work, it runs in a stop for a tracer too */
    bool is_under_way;
    bool awaits_all; /* it made the copy, so it waits for other processes too */
};

/* Embedded in struct task as `core`. Starts zeroed. */
struct task_core {
    struct list work;
    bool waiting;     /* parked in task_wait */
    bool woken;       /* since it last was */
    bool interrupted; /* since it last looked at its signals and work */
    long call;        /* the number of the call that it is in, or -1 */

    struct {
        long call;
        int64_t deadline;
        bool valid; /* whoever runs a signal handler clears this */
    } restart;
};

enum task_state {
    TASK_ALIVE,
    TASK_EXITING, /* its fiber is tearing it down */
    TASK_ZOMBIE,  /* a leader or a tracee that has ended, and still has its id */
    TASK_DEAD,    /* only references keep it */
};

struct task {
    struct kernel *kernel;
    struct process *process;        /* a reference */
    struct platform_thread *thread; /* NULL for the reaper, and before and after the life of the host thread */
    struct fiber *fiber;
    struct task_core core;
    const struct cred *cred; /* never NULL */
    struct fd_table *fds;
    struct fs_context *fs;
    const char *path_operation; /* what its latest walk of a path was for, as a refusal names it */
    struct atlas *teaches; /* what its walks are published in, during a call that the resident might have answered */
    uint64_t audience;     /* the id of the atlas that it was last prepared for, or 0 */
    uint32_t tenancy;      /* under which it may add to the log of its desk, or 0 */
    int written_fd;        /* that it last wrote to, plus one */
    size_t written_size;
    struct mm *mm;

    struct task_remapping remapping;
    struct task_signals signals;
    struct ptrace_state *ptrace;    /* NULL unless it is traced */
    struct seccomp_filter *seccomp; /* the newest of the guest's own filters, or NULL */

    int tid;
    unsigned references;
    enum task_state state;
    bool must_exit;  /* told to end: every wait ends, and the guest never runs again */
    int exit_status; /* as wait() gives it */
    char comm[TASK_COMM_SIZE];
    bool no_new_privileges;
    int parent_death_signal;
    uint32_t personality;
    struct task_sched sched;
    struct cpu_sampling cpu_sampling;
    struct task_work host_work; /* passes settings on to the host thread */
    unsigned stale_on_host;
    struct task_work throttle_work; /* holds it still for --cpus or a pause */
    int64_t start_ns;               /* on CLOCK_BOOTTIME */

    guest_addr clear_child_tid;
    guest_addr robust_list;
    bool holds_vfork_parent;  /* its parent waits for it to exec or exit */
    bool has_forked;          /* some process may name it as its `creator` */
    struct list process_link; /* in process->tasks, until it has ended */
};

struct process {
    struct kernel *kernel;
    int pid;
    unsigned references;
    struct account *account; /* a reference; NULL only for the reaper */
    struct task *leader;     /* the task whose tid is `pid`; NULL once the process is reaped */
    struct list tasks;       /* struct task.process_link: those that have not ended. Empty for a zombie */
    unsigned task_count;

    struct process *parent; /* NULL for process 1 and for commands started from outside; see process_parent_id() */
    struct task *creator;   /* the parent's thread that counts as the parent, or NULL */
    struct list children;   /* struct process.sibling_link: those still running */
    struct list zombies;    /* struct process.sibling_link: those that await a wait() */
    struct list tracees;    /* sentry/ptrace/'s */
    struct list sibling_link;
    struct process_group *group; /* group->session is its session; NULL once the process is reaped */
    struct list group_link;
    struct list kernel_link;

    struct process_signals signals;
    struct process_timers timers;
    struct resident resident;

    struct rlimit_pair rlimits[RLIMIT_COUNT];

    int exit_signal;     /* what the parent is sent */
    int exit_status;     /* as wait() gives it; valid once `is_exiting` */
    bool is_exiting;     /* every task has been told to end */
    int unreported_stop; /* the signal of a group stop that no wait() has collected, or 0 */
    bool unreported_continue;
    bool has_execed;
    bool has_dropped_terminal; /* by TIOCNOTTY, though its session keeps one */
    bool is_subreaper;
    bool is_dumpable;
    bool borrows_memory; /* made by CLONE_VM, and has not execed since */
    bool is_stillborn;   /* the host would not make it, so its parent hears nothing */
    bool huge_pages_disabled;
    int oom_score_adjustment;

    struct wait_queue child_events; /* woken when a child or a tracee has something for wait() */
    struct wait_queue events;       /* woken when a task ends or frees its vfork parent, and on reaping */
    struct usage final_usage;       /* of a zombie */
    struct usage children_usage;    /* of the children that it has waited for */
    struct io_counts reads, writes; /* its own, and those of the children that it has waited for */
    struct exit_watcher *watcher;   /* see spawn.h */
};

struct task *task_get(struct task *task);
/* Accepts NULL, as does process_put(). */
void task_put(struct task *task);
struct process *process_get(struct process *process);
void process_put(struct process *process);

static inline void task_put_at(struct task **task)
{
    task_put(*task);
}

static inline void process_put_at(struct process **process)
{
    process_put(*process);
}

#define AUTO_TASK __attribute__((cleanup(task_put_at)))
#define AUTO_PROCESS __attribute__((cleanup(process_put_at)))

static inline bool task_must_exit(const struct task *task)
{
    return task->must_exit;
}

/* Whether signal_deliver() has something to do, so that an interruptible wait must end. */
static inline bool signal_pending(const struct task *task)
{
    return task->signals.interrupted || task->must_exit;
}

static inline bool task_is_leader(const struct task *task)
{
    return task->process->leader == task;
}

static inline bool process_is_zombie(const struct process *process)
{
    return process->task_count == 0;
}

static inline int process_parent_id(const struct process *process)
{
    return process->parent ? process->parent->pid : 0;
}

/* A task of the process that has a host thread and has not begun to exit, the leader if possible; or NULL. Borrowed. */
struct task *process_live_task(const struct process *process);

/* Whether it is the process 1 that only collects orphans. Its leader has no thread, fiber, fds, fs or mm. */
bool process_is_reaper(const struct process *process);

/* Truncates `name` to fit. */
void task_set_comm(struct task *task, const char *name);

/*
 * Linux's ptrace_may_access(), which also guards /proc/PID, process_vm_readv() and pidfd_getfd(). /proc compares the
 * viewer's filesystem ids, and the syscalls its real ones.
 */
enum inspect_mode {
    INSPECT_BY_FS_IDS,
    INSPECT_BY_REAL_IDS
};
bool task_may_inspect(const struct task *viewer, const struct task *target, enum inspect_mode mode);
