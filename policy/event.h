/*
 * What a sandbox reports about its guests: events for the audit log, and refusals.
 *
 * The sentry sends only these facts. The launcher, which distrusts it, words every message and hint itself.
 */
#pragma once

#include <stdint.h>

/* Each comment gives the meaning of `target`, `detail` and `number`. Paths are absolute guest paths. */
enum event_kind {
    EVENT_EXEC,          /* the program; -; the parent's pid. Also carries `arguments` */
    EVENT_EXIT,          /* -; -; the wait status */
    EVENT_FORK,          /* -; -; the new process's pid */
    EVENT_OPEN,          /* a path opened for reading only */
    EVENT_WRITE,         /* a path made (of any type), truncated, opened for writing, or given a new mode or owner */
    EVENT_UNLINK,        /* a file or folder removed */
    EVENT_RENAME,        /* the old path; the new path */
    EVENT_RESOLVE,       /* a name */
    EVENT_CONNECT,       /* HOST:PORT outside the sandbox, by name if the guest used one; "tcp", "udp" or "unix" */
    EVENT_LISTEN,        /* ADDRESS:PORT; "tcp" or "udp" */
    EVENT_DENIED,        /* what was asked for; as enum denial_rule says; the enum denial_rule. Also `operation` */
    EVENT_LIMIT,         /* -; -; the enum limit_kind */
    EVENT_UNIMPLEMENTED, /* the syscall's name, or NULL; the unsupported part, or NULL; the syscall's number */
    EVENT_MASKED,        /* a file that was opened with its secrets masked */
    EVENT_UNREACHED,     /* HOST:PORT, granted, to which a connection failed or was given up; the cause */
    EVENT_VANISHING, /* a path whose change will not outlast the sandbox; its mount point; the enum vanishing_change */
    EVENT_KIND_COUNT,
};

/* A rename is a removal and then the making of the new name. */
enum vanishing_change {
    VANISHING_MADE,
    VANISHING_MADE_FOLDER, /* an empty one */
    VANISHING_CHANGED,
    VANISHING_REMOVED,
};

enum denial_rule {
    DENIAL_NOT_MOUNTED,     /* a path that the guest lacks; `detail` ends at its first missing name */
    DENIAL_HIDDEN,          /* a path that a struct policy_hide covers */
    DENIAL_PRIVATE,         /* a system file that "others" may not read */
    DENIAL_READ_ONLY,       /* a path beneath a mount that refuses writes */
    DENIAL_NETWORK,         /* HOST or HOST:PORT that no grant covers */
    DENIAL_PRIVATE_ADDRESS, /* HOST:PORT, granted, which resolves inward; `detail` is that address */
    DENIAL_HOST_LOOPBACK,   /* localhost:PORT, where nothing listens in the sandbox */
    DENIAL_PROXY,           /* HOST:PORT, granted; `detail` is the proxy's HTTP status, or 0 if it gave none */
    DENIAL_CAPABILITY,      /* a capability that was dropped, as "CAP_CHOWN" */
    DENIAL_SECCOMP,         /* a syscall, by name, that the --security-opt profile refuses */
    DENIAL_SECRET,          /* a path that is hidden for what it holds, such as a private key */
    DENIAL_MASKED,          /* a change to a masked file in a mount that writes through */
    DENIAL_INVENTED,        /* a path in a folder that only leads to the workspace, or such a folder itself */
    DENIAL_RULE_COUNT,
};

enum limit_kind {
    LIMIT_MEMORY,
    LIMIT_TASKS,
    LIMIT_TIME,
    LIMIT_DISK,
    LIMIT_DISK_RESERVE, /* see policy/reserve.h */
    LIMIT_TMPFS,
    LIMIT_OUTPUT,
    /* Those of --ulimit. */
    LIMIT_PROCESS_CPU,
    LIMIT_FILE_SIZE,
    LIMIT_USER_TASKS,
    LIMIT_OPEN_FILES,
    LIMIT_KIND_COUNT,
};

/* Every string is borrowed, may be NULL, and may hold any bytes that a guest chose. */
struct event {
    enum event_kind kind;
    const char *target;
    const char *detail;
    int64_t number;
    const char *operation;        /* EVENT_DENIED: "open", "write", "exec", "connect", "resolve", ... */
    const char *const *arguments; /* EVENT_EXEC: NULL-terminated */
};
