/* Standing in for a command in a sandbox: lending it our streams and terminal, passing on signals, saying its notes. */
#pragma once

#include "cli/run/signals.h"
#include "cli/terminal/relay.h"
#include "launcher/control/client.h"
#include "launcher/launcher.h"

/* Zero it, set what you need of the first four, and embed it in its owner. */
struct foreground {
    void (*started)(struct foreground *foreground);
    int error_stream; /* the command's, if not ours */
    bool forces_terminal, is_quiet;

    struct sandbox *sandbox; /* if it is this process's own */
    struct control_call call;
    struct loop *loop;
    struct signal_watch signals;
    struct terminal *terminal;
    struct terminal_lender lender;
    struct strings notes; /* which wait until the terminal is ours again */
};

/* Spawns the main command of this process's own sandbox, and returns once the sandbox has ended. */
void foreground_serve(struct foreground *foreground, struct sandbox *sandbox, struct spawn *spawn);

/*
 * Spawns a command in a sandbox of another process, and takes over `socket`. It says what went wrong, and returns the
 * exit status. If `result` is not NULL, it gets a reference to the command's, or NULL.
 */
int foreground_run(struct foreground *foreground, int socket, struct spawn *spawn, json_t **result);
