/*
 * What the launcher and the sentry say to each other, over two SOCK_SEQPACKET sockets.
 * Each message is a u32 type and then the fields in its comment, in the encoding of base/wire.h.
 */
#pragma once

/* The command socket, from the launcher. Ids are the launcher's. */
enum launcher_command {
    LAUNCHER_SPAWN,    /* u32 id; descriptors: an encoded struct command, then standard input, output and error */
    LAUNCHER_SIGNAL,   /* u32 id, u32 signal, u32 whether for the command's whole process group */
    LAUNCHER_RESIZE,   /* u32 id, u32 rows, u32 columns */
    LAUNCHER_SHUTDOWN, /* kill every guest, write out held changes, and exit */
};

/* The command socket, from the sentry. */
enum sentry_notice {
    SENTRY_SPAWN_FAILED, /* u32 id, u32 enum spawn_step, u32 errno */
    SENTRY_EXITED,       /* u32 id, u32 wait status */
    SENTRY_EVENT,        /* an encoded struct event */
};

enum spawn_step {
    SPAWN_STEP_SETUP,
    SPAWN_STEP_DIRECTORY,
    SPAWN_STEP_EXEC,
};

/* The service socket: the sentry asks and waits. The reply is a u32 errno, with one descriptor if that is 0. */
enum launcher_service {
    SERVICE_GUEST_FILE, /* u32 host thread id, u32 enum guest_proc_file */
    SERVICE_HOST_FACT,  /* u32 enum host_fact */
    SERVICE_READ_ONLY,  /* descriptor: a memfd */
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
    GUEST_PROC_MEM, /* the only one opened for writing too */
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
