/* Showing a detached run's log on our own streams, as it grows. What reaches a terminal is filtered, as in any run. */
#pragma once

#include "cli/life/log_file.h"
#include "cli/terminal/console.h"

/* Zero it, but for `log`, which is LOG_CLOSED. Call follower_end() whatever happens. */
struct follower {
    struct log_file log;
    struct console consoles[2]; /* of standard output and error, if they are terminals */
    uint64_t lines_to_skip;
};

/* With `takes_keys`, the first console is also standard input, which must be that terminal. Returns 0 or -1. */
int follower_begin(struct follower *follower, const struct sandbox_state *state, struct loop *loop, bool takes_keys,
                   struct error *error);

/* Passes over all that the log has now, but for so many lines. */
void follower_keep_tail(struct follower *follower, uint64_t lines);

/* Shows some of what is new. Returns 1, 0 if nothing was, or -1 with `error`. */
int follower_show(struct follower *follower, struct error *error);

/* Puts the terminals back, and closes the log. */
void follower_end(struct follower *follower);
