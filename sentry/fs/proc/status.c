/*
 * stat, statm, status and limits of a task. Identity, relations and signals are the sentry's own; what the task has
 * used of memory and CPU is picked from the host's files for its host thread.
 */
#include <stdlib.h>
#include <string.h>

#include "sentry/fs/proc/internal.h"
#include "sentry/fs/synthetic/facts.h"
#include "sentry/mm/mm.h"
#include "sentry/seccomp/filter.h"
#include "sentry/signal/signal.h"
#include "sentry/signal/tracee.h"
#include "sentry/task/session.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/fd_table.h"

#define FLAG_FORKED_WITHOUT_EXEC 0x40
#define FLAG_RANDOMIZED 0x400000
#define OLD_SIGNALS 0x7fffffff
#define NICE_TO_PRIORITY 20

/* As proc(5) numbers them. */
enum stat_field {
    STAT_STATE = 3,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_VIRTUAL_BYTES = 23,
    STAT_RESIDENT_PAGES = 24,
    STAT_PROCESSOR = 39,
    STAT_HEAP_START = 47,
    STAT_FIELD_COUNT,
};

static void read_host_stat(const struct synthetic_node *node, uint64_t fields[STAT_FIELD_COUNT])
{
    const struct task *task = proc_live_subject(node);
    AUTO_BUFFER struct buffer host = { 0 };

    if (!task || proc_read_host_file(task, node->keys[KEY_TID] ? GUEST_PROC_STAT : GUEST_PROC_PROCESS_STAT, &host) < 0)
        return;
    char *cursor = host.data ? strrchr(host.data, ')') : NULL;
    if (!cursor || strlen(cursor) < sizeof(") R"))
        return;
    fields[STAT_STATE] = (unsigned char)cursor[2];
    cursor += 3;
    for (int field = STAT_STATE + 1; field < STAT_FIELD_COUNT; field++)
        fields[field] = strtoull(cursor, &cursor, 10);
}

/* Sleeps on futexes and clocks happen on the host, unseen by the sentry. */
static char state_of(const struct task *task, int host_state)
{
    char state = task_state_letter(task);
    return state == 'R' && host_state == 'S' && task->thread && platform_is_running(task->thread) ? 'S' : state;
}

static unsigned thread_count(const struct process *process)
{
    return process->task_count + (process->leader->state == TASK_ZOMBIE);
}

static void use_final_usage(uint64_t fields[STAT_FIELD_COUNT], const struct usage *usage)
{
    fields[STAT_MINOR_FAULTS] = usage->minor_faults;
    fields[STAT_MAJOR_FAULTS] = usage->major_faults;
    fields[STAT_USER_TICKS] = usage->user_ns / NS_PER_TICK;
    fields[STAT_SYSTEM_TICKS] = usage->system_ns / NS_PER_TICK;
}

int proc_show_stat(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    const struct task *task = proc_subject(node), *live = proc_live_subject(node);
    uint64_t host[STAT_FIELD_COUNT] = { 0 };
    struct mm_layout layout = { 0 };

    if (!task)
        return -ESRCH;
    const struct process *process = task->process;
    const struct usage *children = &process->children_usage;
    read_host_stat(node, host);
    if (process_is_zombie(process))
        use_final_usage(host, &process->final_usage);
    if (live && live->mm && task_may_inspect(viewer, live, INSPECT_BY_FS_IDS))
        layout = live->mm->layout;
    else
        host[STAT_HEAP_START] = 0;

    buffer_format(text, "%d (%s) %c %d %d %d %d %d %u ", task->tid, task->comm, state_of(task, (int)host[STAT_STATE]),
                  process_parent_id(process), process->group->id, process_session(process)->id, tty_device_of(process),
                  tty_foreground_of(process), FLAG_RANDOMIZED | (process->has_execed ? 0 : FLAG_FORKED_WITHOUT_EXEC));
    buffer_format(text, "%lu %lu %lu %lu %lu %lu %lu %lu ", host[STAT_MINOR_FAULTS], children->minor_faults,
                  host[STAT_MAJOR_FAULTS], children->major_faults, host[STAT_USER_TICKS], host[STAT_SYSTEM_TICKS],
                  children->user_ns / NS_PER_TICK, children->system_ns / NS_PER_TICK);
    buffer_format(text, "%d %d %u 0 %ld %lu %lu %lu ",
                  task->sched.priority ? -1 - task->sched.priority : NICE_TO_PRIORITY + task->sched.nice,
                  task->sched.nice, thread_count(process), task->start_ns / NS_PER_TICK, host[STAT_VIRTUAL_BYTES],
                  host[STAT_RESIDENT_PAGES], process->rlimits[RLIMIT_RSS].soft);
    buffer_format(text, "%lu %lu %lu 0 0 %lu %lu %lu %lu 0 0 0 ", layout.code_start, layout.code_end,
                  layout.first_stack_pointer, task->signals.queue.pending & OLD_SIGNALS,
                  task->signals.blocked & OLD_SIGNALS, signal_ignored_set(process) & OLD_SIGNALS,
                  signal_caught_set(process) & OLD_SIGNALS);
    buffer_format(text, "%d %lu %d %d 0 0 0 ", task_is_leader(task) ? process->exit_signal : -1, host[STAT_PROCESSOR],
                  task->sched.priority, task->sched.policy);
    buffer_format(text, "%lu %lu %lu %lu %lu %lu %lu %d\n", layout.data_start, layout.data_end, host[STAT_HEAP_START],
                  layout.arguments_start, layout.arguments_end, layout.environment_start, layout.environment_end,
                  process_is_zombie(process) ? process->exit_status : 0);
    return 0;
}

static int show_host_file(const struct synthetic_node *node, enum guest_proc_file file, const char *when_ended,
                          struct buffer *text)
{
    const struct task *task = proc_live_subject(node);

    if (!proc_subject(node))
        return -ESRCH;
    if (!task || proc_read_host_file(task, file, text) < 0)
        buffer_append_text(text, when_ended);
    return 0;
}

int proc_show_statm(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    return show_host_file(node, GUEST_PROC_STATM, "0 0 0 0 0 0 0\n", text);
}

int proc_show_schedstat(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    return show_host_file(node, GUEST_PROC_SCHEDSTAT, "0 0 0\n", text);
}

/* Appends the lines of the host's status file that begin with one of `prefixes`, which end in NULL. */
static void append_host_lines(struct buffer *text, const char *status, const char *const *prefixes)
{
    for (const char *line = status, *end; (end = strchr(line, '\n')); line = end + 1) {
        for (const char *const *prefix = prefixes; *prefix; prefix++) {
            if (strncmp(line, *prefix, strlen(*prefix)) == 0)
                buffer_append(text, line, end + 1 - line);
        }
    }
}

static const char *state_name(char letter)
{
    switch (letter) {
    case 'R':
        return "running";
    case 'T':
        return "stopped";
    case 't':
        return "tracing stop";
    case 'Z':
        return "zombie";
    default:
        return "sleeping";
    }
}

static void append_name_and_state(struct buffer *text, const struct task *task, const char *host_status)
{
    const char *host_state = strstr(host_status, "\nState:\t");
    char state = state_of(task, host_state ? host_state[strlen("\nState:\t")] : 0);

    buffer_append_text(text, "Name:\t");
    for (const char *letter = task->comm; *letter; letter++) {
        if (*letter == '\n' || *letter == '\\')
            buffer_append_char(text, '\\');
        buffer_append_char(text, *letter == '\n' ? 'n' : *letter);
    }
    if (task->fs)
        buffer_format(text, "\nUmask:\t%04o", task->fs->umask);
    buffer_format(text, "\nState:\t%c (%s)\n", state, state_name(state));
}

static void append_identity(struct buffer *text, const struct task *task)
{
    const struct process *process = task->process;
    const struct cred *cred = task->cred;
    const struct task *tracer = ptrace_tracer(task);

    buffer_format(text, "Tgid:\t%d\nNgid:\t0\nPid:\t%d\nPPid:\t%d\nTracerPid:\t%d\n", process->pid, task->tid,
                  process_parent_id(process), tracer ? tracer->tid : 0);
    buffer_format(text, "Uid:\t%u\t%u\t%u\t%u\n", cred->uid.real, cred->uid.effective, cred->uid.saved, cred->uid.fs);
    buffer_format(text, "Gid:\t%u\t%u\t%u\t%u\n", cred->gid.real, cred->gid.effective, cred->gid.saved, cred->gid.fs);
    buffer_format(text, "FDSize:\t%d\nGroups:\t", task->fds ? fd_table_capacity(task->fds) : 0);
    for (size_t i = 0; i < cred->group_count; i++)
        buffer_format(text, "%s%u", i > 0 ? " " : "", cred->groups[i]);
    buffer_format(text, " \nNStgid:\t%d\nNSpid:\t%d\nNSpgid:\t%d\nNSsid:\t%d\n", process->pid, task->tid,
                  process->group->id, process_session(process)->id);
}

static void append_signals_and_powers(struct buffer *text, const struct task *task)
{
    const struct process *process = task->process;
    const struct cred *cred = task->cred;

    buffer_format(text, "SigQ:\t%u/%lu\n", process->signals.queued, process->rlimits[RLIMIT_SIGPENDING].soft);
    buffer_format(text, "SigPnd:\t%016lx\nShdPnd:\t%016lx\nSigBlk:\t%016lx\nSigIgn:\t%016lx\nSigCgt:\t%016lx\n",
                  task->signals.queue.pending, process->signals.queue.pending, task->signals.blocked,
                  signal_ignored_set(process), signal_caught_set(process));
    buffer_format(text, "CapInh:\t%016lx\nCapPrm:\t%016lx\nCapEff:\t%016lx\nCapBnd:\t%016lx\nCapAmb:\t%016lx\n",
                  cred->inheritable, cred->permitted, cred->effective, cred->bounding, cred->ambient);
    buffer_format(text, "NoNewPrivs:\t%d\nSeccomp:\t%d\nSeccomp_filters:\t%u\n", task->no_new_privileges,
                  seccomp_mode(task), seccomp_filter_count(task));
}

int proc_show_status(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    static const char *const memory_lines[] = { "Vm", "Rss", "HugetlbPages", "THP_enabled", NULL };
    static const char *const switch_lines[] = { "voluntary_ctxt", "nonvoluntary_ctxt", NULL };
    const struct task *task = proc_subject(node), *live = proc_live_subject(node);
    AUTO_BUFFER struct buffer host = { 0 };

    if (!task)
        return -ESRCH;
    if (!live || proc_read_host_file(live, GUEST_PROC_STATUS, &host) < 0)
        buffer_append_text(&host, "voluntary_ctxt_switches:\t0\nnonvoluntary_ctxt_switches:\t0\n");

    append_name_and_state(text, task, buffer_text(&host));
    append_identity(text, task);
    append_host_lines(text, buffer_text(&host), memory_lines);
    buffer_format(text, "Threads:\t%u\n", thread_count(task->process));
    append_signals_and_powers(text, task);
    buffer_append_text(text, "Cpus_allowed:\t");
    facts_append_cpu_map(text, &task->sched.affinity, facts_cpu_count(node->kernel));
    buffer_append_text(text, "Cpus_allowed_list:\t");
    facts_append_cpu_list(text, &task->sched.affinity);
    buffer_append_text(text, "Mems_allowed:\t1\nMems_allowed_list:\t0\n");
    append_host_lines(text, buffer_text(&host), switch_lines);
    return 0;
}

static void append_limit(struct buffer *text, uint64_t limit)
{
    if (limit == RLIMIT_UNLIMITED)
        buffer_format(text, "%-20s ", "unlimited");
    else
        buffer_format(text, "%-20lu ", limit);
}

int proc_show_limits(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    static const struct {
        const char *name, *unit;
    } resources[RLIMIT_COUNT] = {
        [RLIMIT_CPU] = { "cpu time", "seconds" },         [RLIMIT_FSIZE] = { "file size", "bytes" },
        [RLIMIT_DATA] = { "data size", "bytes" },         [RLIMIT_STACK] = { "stack size", "bytes" },
        [RLIMIT_CORE] = { "core file size", "bytes" },    [RLIMIT_RSS] = { "resident set", "bytes" },
        [RLIMIT_NPROC] = { "processes", "processes" },    [RLIMIT_NOFILE] = { "open files", "files" },
        [RLIMIT_MEMLOCK] = { "locked memory", "bytes" },  [RLIMIT_AS] = { "address space", "bytes" },
        [RLIMIT_LOCKS] = { "file locks", "locks" },       [RLIMIT_SIGPENDING] = { "pending signals", "signals" },
        [RLIMIT_MSGQUEUE] = { "msgqueue size", "bytes" }, [RLIMIT_NICE] = { "nice priority", "" },
        [RLIMIT_RTPRIO] = { "realtime priority", "" },    [RLIMIT_RTTIME] = { "realtime timeout", "us" },
    };
    const struct task *task = proc_subject(node);

    if (!task)
        return -ESRCH;
    buffer_format(text, "%-25s %-20s %-20s %-10s\n", "Limit", "Soft Limit", "Hard Limit", "Units");
    for (int i = 0; i < RLIMIT_COUNT; i++) {
        buffer_format(text, "Max %-21s ", resources[i].name);
        append_limit(text, task->process->rlimits[i].soft);
        append_limit(text, task->process->rlimits[i].hard);
        buffer_format(text, "%-*s\n", resources[i].unit[0] ? 10 : 0, resources[i].unit);
    }
    return 0;
}

char task_state_letter(const struct task *task)
{
    if (task->state >= TASK_ZOMBIE)
        return 'Z';
    if (ptrace_is_stopped(task))
        return 't';
    if (task->signals.stopped)
        return 'T';
    return task->core.waiting || process_is_reaper(task->process) ? 'S' : 'R';
}
