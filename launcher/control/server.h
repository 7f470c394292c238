/* The launcher's end of the control protocol: its clients, their requests, and the answers that come later. */
#pragma once

#include "launcher/commands.h"
#include "launcher/control/connection.h"

/* A client may await one answer of each kind. */
enum awaited {
    AWAITS_COMMAND,
    AWAITS_STATS,
    AWAITS_PAUSE,
    AWAITS_SETTLING,
    AWAITS_END,
    AWAITED_KINDS,
};

struct client {
    struct sandbox *sandbox;
    struct list link;
    struct connection connection;
    struct caller caller;
    json_t *awaited[AWAITED_KINDS]; /* the requests' ids */
    bool is_own;                    /* from sandbox_connect() */
    bool has_main, detaches, is_watching;
    uint32_t stats_id; /* of the figures that it awaits */
    size_t missed_events;
};

struct request {
    struct client *client;
    struct sandbox *sandbox;
    json_t *id;     /* json_false() for a notification, which gets no answer */
    json_t *params; /* an object */
};

/* Each returns 0 or a negative errno. */
int control_start(struct sandbox *sandbox);
/* Opens the socket in the sandbox's folder. */
int control_listen(struct sandbox *sandbox);

/* Whether any connection from sandbox_connect() is open. If so, the loop is stopped when the last one closes. */
bool control_await_own_clients(struct sandbox *sandbox);

/* These answer the clients that await it. They take over the JSON that they are given, as do all below. */
void control_answer_stats(struct sandbox *sandbox, uint32_t id, json_t *stats);
void control_answer_end(struct sandbox *sandbox, json_t *outcome);

bool control_is_watched(const struct sandbox *sandbox);
/* `entry` is a line of the audit log, and `text` says the same to a person, or is NULL. */
void control_tell_watchers(struct sandbox *sandbox, json_t *entry, const char *text);

/* Takes no more connections. Both allow for a server that has not started. */
void control_stop_listening(struct sandbox *sandbox);
void control_free(struct sandbox *sandbox);

/* For methods.c, which answers each request by one of the first three. */
void request_answer(const struct request *request, json_t *result);
void request_refuse(const struct request *request, enum control_error code, const char *format, ...) PRINTF_LIKE(3);
/* False, having refused, if the client awaits such an answer already. */
bool request_await(const struct request *request, enum awaited kind);
void client_answer(struct client *client, enum awaited kind, json_t *result);
void client_notify(struct client *client, const char *method, json_t *params);

/* methods.c */
void method_call(const struct request *request, const char *name);
