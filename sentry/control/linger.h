/*
 * The wait between a command's exit and the report of its end, for output that is still on its way through a filter of
 * the command's own, as in `exec > >(tee log)`. A filter is a process of its session that reads a pipe.
 * It is waited for until it asks for more input or, if the pipe has ended, until it exits.
 */
#pragma once

#include "base/loop.h"

struct session;

/* Zero it, set `session`, `command` and `ended`, and embed it in its owner. */
struct lingering {
    struct session *session;
    uint32_t command;
    void (*ended)(struct lingering *linger); /* called once, perhaps by linger_begin(); it may free the owner */
    struct loop_timer timer;
    size_t least_work;
    int64_t deadline;
};

void linger_begin(struct lingering *linger);
/* Waits no longer. */
void linger_end(struct lingering *linger);
