/* The signals that a front end passes on to a command, or ends a sandbox for. */
#pragma once

#include "base/error.h"
#include "base/loop.h"
#include "gofer/protocol/launcher.h"

/* Zero it, set `caught`, and embed it in its owner. */
struct signal_watch {
    void (*caught)(struct signal_watch *signals, int signo, enum signal_scope scope);
    struct loop_watch watch;
};

/* They stay blocked from now on. Returns 0 or -1. */
int signal_watch_begin(struct signal_watch *signals, struct loop *loop, struct error *error);
/* Also fine after a failed beginning, or none. */
void signal_watch_end(struct signal_watch *signals, struct loop *loop);
