/* What both ends know of the control protocol. docs/internals/control.md gives its methods. */
#pragma once

#include "base/error.h"
#include "gofer/protocol/launcher.h"
#include "support/json.h"
#include "support/strings.h"

#define CONTROL_VERSION 1

enum control_error {
    CONTROL_NOT_JSON = -32700,
    CONTROL_BAD_REQUEST = -32600,
    CONTROL_NO_SUCH_METHOD = -32601,
    CONTROL_BAD_PARAMS = -32602,
    CONTROL_FAILED = -32603,
    CONTROL_WRONG_VERSION = 1,
    CONTROL_WRONG_STATE = 2,
};

/* By enum signal_scope, and then NULL. */
extern const char *const control_scopes[];

/* The parameters of `spawn`. Only the command's arguments must be set. */
struct spawn {
    struct command command; /* its variables are added to the sandbox's, and its directory starts at the sandbox's */
    const char *user;       /* as for -u */
    const char **label;     /* what `log` shows in place of its arguments, unless that is NULL or empty */
    enum on_conflict on_conflict; /* unless it is ON_CONFLICT_STOP, in place of the sandbox's */
    uint64_t timeout_ns;
    bool is_main;       /* the sandbox ends with it */
    bool is_detached;   /* the answer comes once it has started, and it outlives the connection */
    bool takes_orphans; /* its caller is also told of processes whose own command has no caller */

    struct strings arguments, environment, label_words, texts; /* spawn_from_json()'s storage */
};

json_t *spawn_to_json(const struct spawn *spawn);
/* Returns 0, or -1 with `error`. Call spawn_free() either way. */
int spawn_from_json(struct spawn *spawn, json_t *params, struct error *error);
void spawn_free(struct spawn *spawn);

/* Seconds, as the protocol gives a duration. False if they are negative, or too many. */
bool control_read_seconds(double seconds, uint64_t *nanoseconds);

/* A text is a string or, if it is not UTF-8, an array of its bytes. Reading gives one for mem_free, or NULL. */
json_t *control_text(const char *text);
char *control_read_text(const json_t *value);
