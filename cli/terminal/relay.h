/*
 * The user's terminal during a run: it relays keys, output and window sizes (gofer/protocol/terminal.h), makes the
 * terminal raw when a guest needs that, suspends the run on Ctrl-Z, and restores the terminal however the run ends.
 * No byte of a guest's reaches a terminal but through here, and so through vt_filter.h.
 *
 * It blocks and handles SIGWINCH, SIGTSTP and SIGCONT itself. While the terminal is shared, Ctrl-C and Ctrl-\ reach
 * this process as signals, for the caller to pass on. SIGTTIN and SIGTTOU must be left as they were inherited.
 */
#pragma once

#include "base/error.h"
#include "base/loop.h"

struct terminal;

/* Embedded in whoever lends the terminal. */
struct terminal_lender {
    /* The process that would restore the mode has been killed. The mode is restored, and the command must end. */
    void (*guard_lost)(struct terminal_lender *lender);
};

/*
 * Looks at `streams`, which are borrowed and start as {0, 1, 2}. Those that are the user's terminal (all three if
 * `force`, for -t) are replaced by the sentry's end of the relay, and their bits are set in `*mask`: send both with the
 * command. An output stream that is some other terminal is replaced too, by a plain socket.
 * `*result` is NULL, and the mask 0, if there is no terminal. Call it after forking the sandbox's processes.
 */
int terminal_attach(struct loop *loop, struct terminal_lender *lender, int streams[3], bool force, unsigned *mask,
                    struct terminal **result, struct error *error);

/* Writes the output that is still on its way, restores the mode and frees the relay. Call it before the sentry is told
 * to shut down. NULL is allowed. */
void terminal_detach(struct terminal *terminal);
