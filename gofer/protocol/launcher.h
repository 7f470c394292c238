/*
 * What the launcher and the sentry say to each other, over two SOCK_SEQPACKET sockets.
 * Each message is a u32 type and then the fields in its comment, in the encoding of base/wire.h.
 */
#pragma once

#include "base/wire.h"
#include "policy/event.h"
#include "policy/policy.h"

/* The command socket, from the launcher. Ids are the launcher's, and never 0. */
enum launcher_command {
    LAUNCHER_SPAWN,    /* u32 id; descriptors: from command_store(), then standard input, output and error */
    LAUNCHER_SIGNAL,   /* u32 id, u32 signal, u32 enum signal_scope */
    LAUNCHER_PAUSE,    /* u32 whether to hold every guest still, or to let them go on */
    LAUNCHER_LIMITS,   /* u32 0, u64 memory_bytes, millicpus, tasks: a container's cgroup has been changed */
    LAUNCHER_SHUTDOWN, /* kill every guest, write out held changes, and exit */
    LAUNCHER_STATS,    /* u32 any number, which SENTRY_STATS repeats */
    LAUNCHER_VIEW,     /* u32 0: ask for SERVICE_VIEW */
};

enum signal_scope {
    SIGNAL_SCOPE_PROCESS,
    SIGNAL_SCOPE_GROUP,
    SIGNAL_SCOPE_SESSION,
    SIGNAL_SCOPE_SANDBOX,
    SIGNAL_SCOPE_COMMAND, /* all that descend from it, even after it has ended */
};

#define SPAWN_FD_COUNT 4

/* The command socket, from the sentry. */
enum sentry_notice {
    SENTRY_SPAWN_FAILED, /* u32 id, u32 enum spawn_step, u32 errno */
    SENTRY_LOADED,       /* u32 id: its program is ready to run. */
    SENTRY_EXITED,       /* u32 id, u32 wait status, u64 CPU nanoseconds, u64 peak bytes: with its descendants' */
    SENTRY_EVENTS,       /* one or more, from event_write() */
    SENTRY_USAGE,        /* u64 CPU nanoseconds, u64 peak bytes: of the whole sandbox, before each command's end */
    SENTRY_TRACE,        /* from trace_record_write() */
    SENTRY_FINDING,      /* from finding_record_write(); descriptors: its modules */
    SENTRY_CUT_OFF,      /* u32 id, string: a process that its end no longer waits for, with input unread */
    SENTRY_STATS,        /* u32 as it was asked, then a struct sandbox_stats */
    SENTRY_DAMAGE,       /* string: the key of a held file whose content is damaged, or "" for an entry that is lost */
};

#define MOST_DAMAGE_REPORTS 20

enum spawn_step {
    SPAWN_STEP_SETUP,
    SPAWN_STEP_DIRECTORY,
    SPAWN_STEP_EXEC,
};

/* The service socket: the sentry asks and waits. The reply is a u32 errno, with one descriptor if that is 0. */
enum launcher_service {
    SERVICE_GUEST_FILE, /* u32 thread id in the sentry's namespace, u32 enum guest_proc_file; its pidfd, if any */
    SERVICE_HOST_FACT,  /* u32 enum host_fact */
    SERVICE_READ_ONLY,  /* descriptor: a memfd */
    SERVICE_VIEW,       /* u32 enum view_occasion, u32 command; descriptor: a memfd of struct open_file */
};

/* When the launcher may seal the open layer, and has a new view of the held changes. */
enum view_occasion {
    VIEW_AT_BOOT,
    VIEW_BEFORE_COMMAND,
    VIEW_AFTER_COMMAND,
    VIEW_AFTER_HOST_COMMIT, /* in the middle of a command */
    VIEW_ON_DEMAND,
};

/* A file that a guest can write, or has in use since the open layer changed it. Its key, or "", follows with a NUL. */
struct open_file {
    uint64_t number; /* of its content, if that is the open layer's and must move on to the next; or 0 */
    uint32_t is_only_read;
    uint32_t is_named; /* by the journal */
};

/* With a view come descriptors: a table of the keys that may have changed, and then the view's, the newest first. */
struct view_answer {
    uint32_t error; /* why the command must not start, or 0 */
    uint32_t has_sealed;
};

enum guest_proc_file {
    GUEST_PROC_MAPS,
    GUEST_PROC_SMAPS,
    GUEST_PROC_SMAPS_ROLLUP,
    GUEST_PROC_STAT,         /* of the thread */
    GUEST_PROC_PROCESS_STAT, /* of its whole process */
    GUEST_PROC_STATM,
    GUEST_PROC_STATUS,
    GUEST_PROC_SCHEDSTAT,
    GUEST_PROC_MEM, /* this and the next are opened for writing too */
    GUEST_PROC_OOM_SCORE_ADJ,
    GUEST_PROC_FILE_COUNT,
};

enum host_fact {
    HOST_FACT_CPUINFO,     /* /proc/cpuinfo */
    HOST_FACT_MEMINFO,     /* /proc/meminfo */
    HOST_FACT_CPUS_ONLINE, /* /sys/devices/system/cpu/online */
    HOST_FACT_CPUS_POSSIBLE,
    HOST_FACT_MMAP_MIN_ADDR, /* /proc/sys/vm/mmap_min_addr */
    HOST_FACT_MAX_MAP_COUNT,
    HOST_FACT_OVERCOMMIT_MEMORY,
    HOST_FACT_HUGEPAGE_ENABLED, /* /sys/kernel/mm/transparent_hugepage/enabled */

    HOST_FACT_COUNT,
};

/*
 * What the sentry can do in place of a program: either side of copy/copy.h. The arguments are the source and the
 * target, and standard input is a stream socket to the other side.
 */
enum builtin {
    BUILTIN_NONE,
    BUILTIN_PACK,
    BUILTIN_UNPACK,
    BUILTIN_COUNT,
};

/* A program to start. It travels in a memfd, since its arguments may be larger than a message. */
struct command {
    const char **arguments;   /* NULL-terminated; the first is looked up in the PATH of `environment` */
    const char **environment; /* NULL-terminated */
    const char *directory;
    enum builtin builtin;
    bool is_step;           /* it has a layer to itself, so ask for SERVICE_VIEW before and after it */
    uint32_t terminal_mask; /* as terminal_attach() gives it */
    bool has_identity;      /* it does not run as the policy says, but as `identity`: ids, capabilities and umask */
    struct policy_identity identity;
    void *storage; /* command_load()'s */
};

/* Returns a memfd, or a negative errno. */
int command_store(const struct command *command);
/* Returns 0 or a negative errno. Call command_unload() either way. */
int command_load(struct command *command, int memfd);
void command_unload(struct command *command);

/* What a whole sandbox uses. */
struct sandbox_stats {
    uint64_t cpu_ns;
    uint64_t memory_bytes, peak_memory_bytes; /* as --memory counts them */
    uint64_t tasks;                           /* as --pids-limit does */
    uint64_t disk_bytes;                      /* as --disk-limit does */
    uint64_t net_bytes_in, net_bytes_out;     /* as --net-rate does */
};

#define EVENT_LONGEST_TEXT 8192
#define EVENT_MOST_ARGUMENTS 1024
#define EVENT_LARGEST (96 * KIB)

struct reported_event {
    struct event event;
    uint32_t command;    /* the id of the command that caused it, or that LIMIT_MEMORY killed; 0 if none */
    uint32_t pid;        /* 0 if no task caused it */
    const char *process; /* its name */
};

/* Cuts texts and arguments short, with "..." in place of the rest, so that it writes at most EVENT_LARGEST bytes. */
void event_write(struct wire_writer *writer, const struct reported_event *reported);
/* Checks every field. Texts lead into the message, and are "" for NULL. `arguments` is room for the event's list. */
MUST_USE bool event_read(struct wire_reader *reader, struct reported_event *reported,
                         const char *arguments[static EVENT_MOST_ARGUMENTS + 1]);
