/* Choosing and starting a platform. */
#pragma once

#include <sys/types.h>

#include "base/confine.h"
#include "base/error.h"
#include "base/loop.h"
#include "platform/resident/desk.h"

enum platform_kind {
    PLATFORM_BEST,
    PLATFORM_NOTIFY,
    PLATFORM_PTRACE,
};

/* What the host offers. */
struct platform_features {
    bool trace_children;   /* nothing runs without this */
    bool exec_from_memory; /* nor without this */
    bool notify;           /* a listener with killable waits */
    bool synchronous_wake; /* Linux 6.6: makes the notify platform several times faster */
    bool process_vm;       /* process_vm_readv and process_vm_writev */
    bool decoder;          /* Zydis, without which no syscall site is redirected */
};

/* Tries each in a child process. For `doctor`. */
struct platform_features platform_probe(void);

/* The name by which Linux knows the program that every guest starts as. */
#define PLATFORM_STUB_PATH "/dev/fd/1"

/* Gives the negative errno with which the host would refuse that program here, or 0. It replaces standard output. */
int platform_try_exec(void);

struct platform_config {
    enum platform_kind kind;
    const struct filters *filters;
    bool may_spin;
    bool fast_path;
    uint8_t ways[DESK_CALLS]; /* enum call_way, by syscall number */
    /* Gives a descriptor of a guest thread's /proc/PID/mem, or a negative errno. Only for hosts without `process_vm`.
     */
    int (*open_memory)(void *owner, pid_t host_tid);

    void *owner;
};

/* Starts the template that all guests descend from. Call it after entering namespaces and Landlock, and before
 * loading the caller's own filter or making a thread. It takes over SIGCHLD and every child of the caller. */
struct platform *platform_new(struct loop *loop, const struct platform_config *config, struct error *error);
void platform_free(struct platform *platform);
/* Whether any guest thread has yet to go through platform_exit. */
bool platform_has_guests(const struct platform *platform);
