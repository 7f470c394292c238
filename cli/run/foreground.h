/* What `run` and `exec` both do for the command that they stand in for: lend it the terminal, and pass on signals. */
#pragma once

#include "base/error.h"
#include "base/loop.h"
#include "cli/terminal/relay.h"
#include "gofer/protocol/launcher.h"

/* Set `on_signal`, zero the rest, and embed it in its owner. */
struct foreground {
    void (*on_signal)(struct foreground *foreground, int signo, enum signal_scope scope);
    int streams[3];         /* to send with the command */
    uint32_t terminal_mask; /* likewise */
    struct terminal *terminal;
    struct terminal_lender lender;
    struct loop_watch watch;
};

/* Signals alone, for a caller that keeps its streams. */
int foreground_catch_signals(struct foreground *foreground, struct loop *loop, struct error *error);
int foreground_begin(struct foreground *foreground, struct loop *loop, bool force_terminal, struct error *error);

/* Once the command has its streams: lets go of ours, so that a pipe's other end sees when the guest closes them. */
void foreground_release_streams(const struct foreground *foreground);

/* Shows the output that is still on its way, and restores the terminal. The sentry must still be running for that. */
void foreground_return_terminal(struct foreground *foreground);

/* The same, and stops catching signals. Also fine after a failed foreground_begin(), or none. */
void foreground_end(struct foreground *foreground, struct loop *loop);
