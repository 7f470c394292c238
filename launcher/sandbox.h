/* The inside of a sandbox, for the launcher's own files. */
#pragma once

#include <sys/stat.h>

#include "launcher/launcher.h"
#include "launcher/limits/cgroup.h"
#include "launcher/processes.h"
#include "launcher/record/recorder.h"
#include "launcher/stores.h"
#include "launcher/view/plan.h"

/* How long the sentry has to end guests and write out held changes, before we go on without it. */
#define SENTRY_GRACE (1500 * NS_PER_MS)

/* The guest is about to print its own error, perhaps in pieces. Ours belongs after that, on a line of its own. */
#define EXPLANATION_DELAY (500 * NS_PER_MS)

enum sandbox_phase {
    PHASE_CREATING, /* a container, until its main command is loaded */
    PHASE_CREATED,  /* and then until `start` */
    PHASE_RUNNING,
    PHASE_PAUSED,
    PHASE_STOPPED, /* it has its outcome, and starts no more commands */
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
    struct stat workspace_status; /* at the start; zero if there is none */
    struct stores stores;
    struct plan plan;
    struct recorder recorder;
    struct limit_cgroup cgroup;
    struct processes processes;
    struct control_server *server;

    struct loop_watch notice_watch, service_watch;
    struct process_watch process_watches[ROLE_COUNT];
    struct loop_timer timeout, stop_timer, kill_timer, explain_timer;
    struct list commands;
    uint32_t last_command_id, main_id, last_stats_id;
    uint8_t *notice; /* room for one message */
    int input;

    size_t turns_left;        /* that the sentry may ask for: two for each command, and one for each `settle` */
    size_t unasked_turns;     /* that it has had for the host's commits */
    struct strings busy_keys; /* as of the last of those */
    bool has_failed_to_settle;
    unsigned damage_reports;

    enum sandbox_phase phase;
    struct outcome outcome;
    struct error error; /* if the outcome has one */
    bool error_is_said;
    int64_t start_time;
};

/* Makes the loop, and watches the processes on it. Returns 0 or a negative errno. */
int sandbox_watch(struct sandbox *sandbox);

/* Never blocks, so a sentry that does not read cannot hold up a time-out. Returns 0 or a negative errno. */
int sandbox_send(struct sandbox *sandbox, const uint32_t *words, size_t size, const int *fds, size_t fd_count);

/* Sets how the sandbox ends, unless that is set. `error` may be NULL. */
void sandbox_set_outcome(struct sandbox *sandbox, enum end_reason reason, int exit_code, const struct error *error);
/* The same, and ends every guest. */
void sandbox_stop(struct sandbox *sandbox, enum end_reason reason, int exit_code, const struct error *error);
/* The same, for a reason that matters more than an earlier one. */
void sandbox_overrule(struct sandbox *sandbox, enum end_reason reason, int exit_code, const struct error *error);

/* Sends each command SIGTERM, and ends the sandbox once they have ended or the grace has run out. */
void sandbox_wind_down(struct sandbox *sandbox, uint64_t grace_ns);

/* Holds every guest still, unless the phase is PHASE_RUNNING. Returns 0 or a negative errno. */
int sandbox_enter_phase(struct sandbox *sandbox, enum sandbox_phase phase);
