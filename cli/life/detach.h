/*
 * A run in the background. It forks, and the child goes on as any run does, in a session of its own and with streams
 * that lead to the log. Until the command has started, the parent shows the child's messages.
 */
#pragma once

#include <pthread.h>

#include "cli/life/log_file.h"
#include "settings/settings.h"

enum {
    DETACHED_OUTPUT,
    DETACHED_ERRORS,
    DETACHED_MESSAGES, /* ours, which are our standard error */
    DETACHED_SOURCES,
};

struct detached {
    int error_stream; /* the command's. Its other two are ours */
    int input;        /* leads to the command's standard input, or is -1 */

    int sources[DETACHED_SOURCES];
    int parent; /* a socket */
    struct log_file log;
    pthread_t keeper;
    bool has_keeper;
};

/* True in the child. The parent gets the status to exit with. */
bool detach(struct detached *detached, const struct settings *settings, int *status);

/* Begins the log, has the parent print the name and exit, and keeps the log from then on. Returns 0 or -1. */
int detach_complete(struct detached *detached, const struct sandbox_state *state, struct error *error);

/* Once the sandbox has been finished: closes our streams, and waits until all their output is in the log. */
void detach_end(struct detached *detached);
