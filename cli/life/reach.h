/* Reaching a running sandbox by its name. */
#pragma once

#include "launcher/control/client.h"
#include "state/state.h"

/* How long a launcher may take over a question that needs no guest's help. */
#define ANSWER_PATIENCE (30 * NS_PER_SECOND)

/*
 * Returns a socket to its launcher, or -1 with `error`. It waits a moment for one that is starting or ending. Either
 * way `state` is the sandbox's latest, or is closed if there is no such sandbox.
 */
int reach_launcher(struct sandbox_state *state, const char *name, struct error *error);
/* The same, but it fails for one that is suspended, and so would not answer. */
int reach_connect(struct sandbox_state *state, const char *name, struct error *error);

/* Of the launcher at that socket. The pid is 0 if it is unknown. */
pid_t reach_pid(int socket);
bool reach_is_suspended(int socket);

/* Calls a method that takes no parameters and answers at once. Returns its result, or NULL with `error`. */
json_t *reach_ask(const char *name, const char *method, struct error *error);

/* Waits until the sandbox has ended. Returns its exit status, or -1 with `error`. */
int reach_await_end(const char *name, struct error *error);
