/*
 * A running sandbox, as its launcher sees it. `run` and `mcp` both drive one:
 *
 *     sandbox_start(); sandbox_spawn() ...; sandbox_wait(); return sandbox_finish();
 */
#pragma once

#include "base/loop.h"
#include "launcher/processes.h"
#include "launcher/record/recorder.h"
#include "launcher/stores.h"
#include "launcher/view/plan.h"

/* How a command ended. */
struct command_end {
    uint32_t status; /* as wait() gives it, if `error` is 0 */
    uint32_t error;  /* why it did not start */
    uint32_t step;   /* enum spawn_step: where it failed */
    uint64_t cpu_ns, peak_memory_bytes;
};

/* Set `ended`, embed it in its owner, and keep it until `ended` is called or sandbox_abandon() is. */
struct guest_command {
    void (*ended)(struct guest_command *command, const struct command_end *end);
    void (*loaded)(struct guest_command *command); /* may be NULL; see SENTRY_LOADED */
    uint32_t id;
    struct list link;
};

struct process_watch {
    struct loop_watch watch;
    struct sandbox *sandbox;
    enum process_role role;
};

struct sandbox {
    struct settings *settings;
    struct loop *loop;
    struct workspace workspace;
    struct stores stores;
    struct plan plan;
    struct recorder recorder;
    struct processes processes;
    struct exec_server *exec_server;

    struct loop_watch notice_watch, service_watch;
    struct process_watch process_watches[ROLE_COUNT];
    struct loop_timer timeout, kill_timer, explain_timer;
    struct list commands;
    uint32_t last_command_id;
    uint8_t *notice; /* room for one message */

    bool is_stopping;
    struct outcome outcome;
    struct error error; /* if the outcome has one */
    bool error_is_said;
    int64_t start_time;
};

/* Completes the policy in `settings`, which it borrows. Returns 0 or -1. Call sandbox_finish() either way. */
int sandbox_start(struct sandbox *sandbox, struct settings *settings);

/* The same for a policy that is complete, with no workspace. It takes over `folder`, where `exec` finds its socket. */
int sandbox_start_container(struct sandbox *sandbox, struct settings *settings, const char *name, int folder);

/* Holds every guest still, or lets them go on. Returns 0 or a negative errno. */
int sandbox_set_paused(struct sandbox *sandbox, bool is_paused);

/* Tells the sentry of new limits in the policy, which a cgroup enforces. Returns 0 or a negative errno. */
int sandbox_send_limits(struct sandbox *sandbox);

/*
 * Starts a command. Its variables are added to the sandbox's, and its directory is taken from the sandbox's. The
 * streams stay the caller's. Returns 0 or a negative errno.
 */
int sandbox_spawn(struct sandbox *sandbox, struct guest_command *guest, const struct command *command,
                  const int streams[static 3]);
void sandbox_signal(struct sandbox *sandbox, const struct guest_command *guest, int signo, enum signal_scope scope);
/* Kills the command's session. `ended` will not be called. */
void sandbox_abandon(struct sandbox *sandbox, struct guest_command *guest);

/* Ends every guest, within a second or so. The first outcome given stands. */
void sandbox_stop(struct sandbox *sandbox, enum end_reason reason, int exit_code);
/* The same, for a failure that sandbox_finish() will tell of. */
void sandbox_fail(struct sandbox *sandbox, int exit_code, const struct error *error);

/* Runs the loop until the sentry has ended, which sandbox_stop() brings about. Every command has ended by then. */
void sandbox_wait(struct sandbox *sandbox);

/* Says and records how the run ended, frees everything, and returns the exit status. */
int sandbox_finish(struct sandbox *sandbox);

/* The exit status that stands for a command's end. If it did not start, `error` says why. */
int command_end_explain(const struct command_end *end, const char *program, const char *directory, struct error *error);
