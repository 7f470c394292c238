/* A real launcher in this process, with the test in the place of its sentry. It wraps the start of processes. */
#pragma once

#include "launcher/sandbox.h"
#include "tests/fuzz/support/launcher_client.h"

#define STAND_IN_FOLDER "/tmp/sandbox"

struct stand_in {
    struct launcher_client sentry;
    struct sandbox *sandbox;
    struct settings settings; /* a shallow copy */
    struct loop_watch turn;
};

/* Once: completes the policy for these flags of `run`, which is far more work than an input. */
void stand_in_plan(char *const *flags);

/* `input` chooses the kind of sandbox. One with a name listens in STAND_IN_FOLDER. */
void stand_in_start(struct stand_in *stand_in, const char *name, struct wire_reader *input);
/* Has the launcher serve whatever is ready, once. It never waits. */
void stand_in_turn(struct stand_in *stand_in);
/* As when the sentry exits. Close each connection from sandbox_connect() first. Gives the exit status. */
int stand_in_finish(struct stand_in *stand_in);
