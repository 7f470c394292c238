/* The commands in a sandbox, each with its own time limit, and its own account for whoever waits for it. */
#pragma once

#include "launcher/control/protocol.h"
#include "launcher/sandbox.h"

/* Whoever waits for a command. Set the callbacks, and embed it in its owner. */
struct caller {
    void (*started)(struct caller *caller);
    void (*told)(struct caller *caller, const char *note);
    /* It takes over the result, which is NULL when out of memory. */
    void (*ended)(struct caller *caller, json_t *result);
    struct guest_command *command; /* NULL once it has ended */
};

/* What the sentry says of a command's end. */
struct command_end {
    uint32_t status; /* as wait() gives it, if `error` is 0 */
    uint32_t error;  /* why it did not start */
    uint32_t step;   /* enum spawn_step: where it failed */
    uint64_t cpu_ns, peak_memory_bytes;
};

/* The streams stay the caller's. Returns 0, or -1 with `error`. */
int command_spawn(struct sandbox *sandbox, const struct spawn *spawn, const int streams[static 3],
                  struct caller *caller, struct error *error);

/* The caller waits no longer, if it did. Unless `goes_on`, the command is killed. */
void command_leave(struct caller *caller, bool goes_on);

/* Signals the caller's command or, if it has none, the main one. False if there is neither. */
bool command_send_signal(struct sandbox *sandbox, const struct caller *caller, int signo, enum signal_scope scope);
void commands_send_signal(struct sandbox *sandbox, int signo);

/* What the sentry reports. An id that is unknown, or no longer known, is no fault. */
void command_has_started(struct sandbox *sandbox, uint32_t id);
void command_has_ended(struct sandbox *sandbox, uint32_t id, const struct command_end *end);
void commands_take_event(struct sandbox *sandbox, const struct reported_event *reported, const struct refusal *refusal);
void commands_take_finding(struct sandbox *sandbox, uint32_t id, json_t *finding);
/* False if no caller is told, as for the main command, whose notes are the sandbox's. */
bool command_tell(struct sandbox *sandbox, uint32_t id, const char *note);

/* Once the sentry has gone. */
void commands_end(struct sandbox *sandbox);

/* Whether the main command has ended at a `stop`, and others still have time to. The last of them ends the sandbox. */
bool commands_have_grace(const struct sandbox *sandbox);

/* Whether a caller waits for any but the main command, of those that were spawned before `but`; or of all, for 0. */
bool commands_are_in_flight(struct sandbox *sandbox, uint32_t but);
/* The words that name a command's step, each with a NUL; or NULL. */
const struct buffer *command_words(struct sandbox *sandbox, uint32_t id);
enum on_conflict command_on_conflict(struct sandbox *sandbox, uint32_t id);
/* Notes why the sentry will not start it. False for a copy, which is a way out of a conflict, and starts anyway. */
bool command_refuse(struct sandbox *sandbox, uint32_t id, const struct error *why);
