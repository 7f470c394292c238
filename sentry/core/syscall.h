/* The shape of the syscall table. syscalls/ fills it in, and the launcher hands it to the sentry. */
#pragma once

#include "platform/platform.h"

struct task;

struct syscall_args {
    uint64_t values[6];
};

/* Returns the result or a negative errno. The result is stored afterwards, over whatever platform_regs had in rax. */
typedef long syscall_handler(struct task *task, const struct syscall_args *args);

enum syscall_route {
    ROUTE_TRAP,   /* the host can never run it */
    ROUTE_NOTIFY, /* hot, and harmless in the guest's empty world should a subverted sentry let the host run it */
    ROUTE_TRACE,  /* makes, replaces or ends a host thread */
    ROUTE_NATIVE, /* the host runs it for the arguments that platform/filter.c allows; the handler gets the rest */
};

/* What the resident does with a call: see platform/resident.h. */
enum syscall_residence {
    RESIDENT_PASSES_ON,
    RESIDENT_ANSWERS, /* where it can; platform/stub/serve.c has how */
    RESIDENT_NEVER,   /* the call is cheapest as the guest makes it */
};

enum syscall_support {
    SUPPORT_NONE,
    SUPPORT_REFUSED, /* on purpose; the note says why */
    SUPPORT_PARTIAL, /* the note says what is missing */
    SUPPORT_FULL,
};

/* How a trace shows an argument. */
enum syscall_arg {
    ARG_NONE,
    ARG_INT,
    ARG_LONG,
    ARG_SIZE,
    ARG_HEX, /* flags */
    ARG_POINTER,
    ARG_MODE,
    ARG_FD,
    ARG_DIRFD,
    ARG_PATH,
    ARG_STRING,
    ARG_STRINGS,
    ARG_BUFFER_IN,  /* its size is the next argument */
    ARG_BUFFER_OUT, /* its size is the result */
    ARG_OPEN_FLAGS,
    ARG_SIGNAL,
    ARG_SOCKADDR, /* passed in; its size is the next argument */
};

struct syscall_row {
    const char *name;
    MAY_WAIT syscall_handler *handler; /* if NULL, the call gives `error`, or ENOSYS */
    enum syscall_route route;
    enum syscall_support support;
    uint8_t args[6];
    int error;
    const char *note;
    enum syscall_residence resident;
};

/* Indexed by number. A number that Linux does not use has no name. */
struct syscall_table {
    const struct syscall_row *rows;
    size_t count;
};
