/* Standing in for a command in a sandbox: lending it our streams and terminal, passing on signals, saying its notes. */
#pragma once

#include "cli/run/signals.h"
#include "cli/terminal/relay.h"
#include "launcher/control/client.h"

/* Zero it, set what you need of the first five, and embed it in its owner. */
struct foreground {
    void (*started)(struct foreground *foreground);
    void (*ended)(struct foreground *foreground); /* `call` then has the result, or the failure */
    int error_stream;                             /* the command's, if not ours */
    bool forces_terminal, is_quiet;

    struct control_call call;
    struct loop *loop;
    struct signal_watch signals;
    struct terminal *terminal;
    struct terminal_lender lender;
    struct strings notes; /* which wait until the terminal is ours again */
};

/* Spawns the command, and takes over `socket`. Returns 0 or -1. Call foreground_end() either way. */
int foreground_begin(struct foreground *foreground, struct loop *loop, int socket, struct spawn *spawn,
                     struct error *error);
void foreground_end(struct foreground *foreground);

/*
 * All of that, for a sandbox of another process. It says what went wrong, and returns the exit status. If `result` is
 * not NULL, it gets a reference to the command's, or NULL.
 */
int foreground_run(struct foreground *foreground, int socket, struct spawn *spawn, json_t **result);
