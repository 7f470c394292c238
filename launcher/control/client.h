/* How a front end calls a launcher, its own or another: one call on each connection. */
#pragma once

#include "launcher/control/connection.h"
#include "launcher/control/protocol.h"

/* Zero it, set the callbacks, and embed it in its owner. Call control_call_end() in the end. */
struct control_call {
    /* May be NULL. It must not end the call. */
    void (*notified)(struct control_call *call, const char *method, json_t *params);
    /* Called once, with the answer or for want of one. It may end the call and free the owner. */
    void (*answered)(struct control_call *call);

    json_t *result;     /* NULL after a failure */
    struct error error; /* then: what to tell the user */
    int code;           /* then: an enum control_error, -ECONNRESET if the launcher went away, or -ETIMEDOUT */

    struct connection connection; /* its `fds` are those of the answer */
    struct loop_timer patience;
    struct loop *own_loop;
};

#define AUTO_CALL CLEANUP(control_call_end)

/* A socket to the launcher whose sandbox or container has this folder, or a negative errno. */
int control_connect(int folder);

/*
 * Takes over `socket`, which may be a negative errno, and `params`, which is json_object() if there are none. `streams`
 * is NULL, or three descriptors that stay the caller's. Returns 0, or -1 with the call's failure and no callback.
 */
int control_call_begin(struct control_call *call, struct loop *loop, int socket, const char *method, json_t *params,
                       const int *streams);

/* The same, but it waits for the answer, at most `patience` nanoseconds unless that is 0. Returns 0 or -1. */
int control_ask(struct control_call *call, int socket, const char *method, json_t *params, int64_t patience);

/* Signals the command that this call has spawned, or else the main one. */
void control_call_signal(struct control_call *call, int signo, enum signal_scope scope);

/* Hangs up, which kills a command that the call is still waiting for, and frees the result. */
void control_call_end(struct control_call *call);
