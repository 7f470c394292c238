/*
 * Starting a confined process, by exec of this very program. It inherits no memory, environment or session, so it has
 * an address space and a stack canary of its own. It gets a parcel, and the descriptors that this names.
 */
#pragma once

#include <sys/types.h>

#include "base/parcel.h"

#define SPAWNED_FAILURE_STATUS 125

struct spawned_kind {
    const char *name;  /* its only argument, and what `ps` shows */
    const char *title; /* for messages */
    parcel_packer *pack;
    int (*main)(void *config); /* gives the exit status */
    bool keeps_futex;          /* under its filter */
};

struct spawning {
    const struct spawned_kind *kind;
    const void *config;
    int errors;     /* its standard output and error */
    int namespaces; /* CLONE_NEW*. In a new user namespace it may make others, and change its root */
};

/* Returns the pid, or a negative errno. `*socket` is the other end of its standard input, on which it may answer. */
pid_t spawn_start(const struct spawning *spawn, int *socket);
/* A last parcel, for spawned_receive(), which fails if it gets none. It can name only descriptors of the first. */
void spawn_send(int socket, const struct spawned_kind *kind, const void *config);
/* What to add to a message about that errno, or "". */
const char *spawn_advice(int error);

/* For the process that was started. It is killed when its parent ends. */
_Noreturn void spawned_run(const struct spawned_kind *kind);
void *spawned_receive(void);
/* Says what went wrong, as one line of text, and returns SPAWNED_FAILURE_STATUS. */
int spawned_fail(const char *message);
