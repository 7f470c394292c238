#include "launcher/commands.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/host.h"
#include "base/memory.h"
#include "launcher/record/secrets.h"
#include "policy/path_text.h"
#include "support/say.h"
#include "support/units.h"

struct guest_command {
    struct sandbox *sandbox;
    struct list link;
    struct caller *caller; /* or NULL */
    uint32_t id;
    char *program, *directory;
    struct buffer words; /* that name its step */
    char *refusal;       /* why it may not start, or NULL */
    enum on_conflict on_conflict;
    struct account account; /* empty for the main command */
    struct loop_timer timeout, explain_timer;
    uint64_t timeout_ns;
    int64_t start_time;
    bool takes_orphans, has_terminal, has_timed_out, is_builtin;
};

static struct guest_command *find(struct sandbox *sandbox, uint32_t id)
{
    list_for_each(command, &sandbox->commands, struct guest_command, link)
        if (command->id == id)
            return command;
    return NULL;
}

static bool is_main(const struct guest_command *command)
{
    return command->id == command->sandbox->main_id;
}

static bool keeps_account(const struct guest_command *command)
{
    return command && command->caller && !is_main(command);
}

static void send_signal(const struct guest_command *command, int signo, enum signal_scope scope)
{
    const uint32_t message[] = { LAUNCHER_SIGNAL, command->id, signo, scope };

    sandbox_send(command->sandbox, message, sizeof(message), NULL, 0);
}

bool command_send_signal(struct sandbox *sandbox, const struct caller *caller, int signo, enum signal_scope scope)
{
    const struct guest_command *command = caller->command ?: find(sandbox, sandbox->main_id);

    /* This one must work even if the sentry does not. */
    if (command && is_main(command) && signo == SIGKILL)
        sandbox_end(sandbox, SIGKILL);
    else if (command)
        send_signal(command, signo, scope);
    return command;
}

void commands_send_signal(struct sandbox *sandbox, int signo)
{
    list_for_each(command, &sandbox->commands, struct guest_command, link)
        send_signal(command, signo, SIGNAL_SCOPE_PROCESS);
}

void command_leave(struct caller *caller, bool goes_on)
{
    struct guest_command *command = TAKE(caller->command);

    if (command)
        command->caller = NULL;
    if (command && !goes_on)
        send_signal(command, SIGKILL, SIGNAL_SCOPE_SESSION);
}

static void explain(struct guest_command *command, enum account_stage stage)
{
    AUTO_STRINGS struct strings lines = { 0 };

    account_explain(&command->account, &command->sandbox->settings->policy, stage, &lines);
    if (stage != ACCOUNT_SO_FAR)
        vanishing_explain(&command->account.vanishing, command->sandbox->settings, &lines);
    if (stage != ACCOUNT_SO_FAR && command->has_timed_out)
        strings_adopt(&lines,
                      mem_format("timed out after %s, and was killed", format_duration(command->timeout_ns).text));
    else if (stage != ACCOUNT_SO_FAR && command->sandbox->phase == PHASE_STOPPED)
        strings_add(&lines, "the sandbox is shutting down, which ends every command");
    for (size_t index = 0; command->caller && index < lines.count; index++)
        command->caller->told(command->caller, lines.items[index]);
}

static void on_explain_timer(struct loop_timer *timer)
{
    explain(container_of(timer, struct guest_command, explain_timer), ACCOUNT_SO_FAR);
}

/* Whether this command's caller is to hear of what `cause` did. If so it will, soon. */
static bool is_concerned(struct guest_command *command, const struct guest_command *cause)
{
    if (!keeps_account(command) || (command != cause && (!command->takes_orphans || (cause && cause->caller))))
        return false;
    if (!command->has_terminal && !command->explain_timer.armed)
        loop_timer_set(command->sandbox->loop, &command->explain_timer, deadline_after(EXPLANATION_DELAY));
    return true;
}

void commands_take_event(struct sandbox *sandbox, const struct reported_event *reported, const struct refusal *refusal)
{
    const struct event *event = &reported->event;
    struct guest_command *cause = find(sandbox, reported->command);
    bool ends_all = event->kind == EVENT_LIMIT && (event->number == LIMIT_TIME || event->number == LIMIT_OUTPUT);

    if (cause && !cause->caller && event->kind == EVENT_LIMIT)
        account_take(&cause->account, reported, refusal, &sandbox->recorder.secrets);
    list_for_each(command, &sandbox->commands, struct guest_command, link)
        if (is_concerned(command, ends_all ? command : cause))
            account_take(&command->account, reported, refusal, &sandbox->recorder.secrets);
}

void commands_take_finding(struct sandbox *sandbox, uint32_t id, json_t *finding)
{
    const struct guest_command *cause = find(sandbox, id);

    list_for_each(command, &sandbox->commands, struct guest_command, link)
        if (is_concerned(command, cause))
            findings_keep(&command->account.findings, json_incref(finding));
}

bool command_tell(struct sandbox *sandbox, uint32_t id, const char *note)
{
    const struct guest_command *command = find(sandbox, id);

    if (keeps_account(command))
        command->caller->told(command->caller, note);
    return keeps_account(command);
}

bool commands_are_in_flight(struct sandbox *sandbox, uint32_t but)
{
    list_for_each(command, &sandbox->commands, struct guest_command, link)
        if (command->id != but && keeps_account(command) && (!but || command->id < but))
            return true;
    return false;
}

const struct buffer *command_words(struct sandbox *sandbox, uint32_t id)
{
    const struct guest_command *command = find(sandbox, id);

    return command ? &command->words : NULL;
}

enum on_conflict command_on_conflict(struct sandbox *sandbox, uint32_t id)
{
    const struct guest_command *command = find(sandbox, id);

    return command && command->on_conflict ? command->on_conflict : sandbox->settings->on_conflict;
}

bool command_refuse(struct sandbox *sandbox, uint32_t id, const struct error *why)
{
    struct guest_command *command = find(sandbox, id);

    if (!command || command->is_builtin)
        return false;
    command->refusal = command->refusal ?: mem_strdup(why->message);
    return true;
}

/* Returns the exit status. A container's words are those that engines look for. */
static int explain_failure(const struct guest_command *command, const struct command_end *end, struct error *error)
{
    const char *program = command->program;
    bool is_container = command->sandbox->settings->policy.command_is_init;
    int code = (int)end->error;

    if (command->refusal)
        error_set(error, "%s", command->refusal);
    else if (end->step == SPAWN_STEP_DIRECTORY)
        error_set_errno(error, code, "cannot start in %s%s", command->directory,
                        is_container ? "" : " (pick a folder that the sandbox has, with -w)");
    else if (end->step != SPAWN_STEP_EXEC)
        error_set_errno(error, code, "cannot start %s", program);
    else if (is_container && code == ENOENT && !strchr(program, '/'))
        error_set(error, "exec: \"%s\": executable file not found in $PATH", program);
    else if (is_container)
        error_set_errno(error, code, "exec: \"%s\"", program);
    else if (code != ENOENT)
        error_set_errno(error, code, "cannot execute %s", program);
    else if (strchr(program, ' '))
        error_set(error, "%s: command not found; for a line of shell, use: sh -c '...'", program);
    else if (strchr(program, '/'))
        error_set(error, "%s: not found in the sandbox, or its interpreter is not; grant a host path with -v", program);
    else
        error_set(error, "%s: command not found in the sandbox's PATH; install it, or give its path", program);
    if (end->step != SPAWN_STEP_EXEC)
        return EXIT_OUR_FAILURE;
    return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

static struct outcome outcome_of(const struct guest_command *command, const struct command_end *end,
                                 struct error *error)
{
    struct outcome outcome = {
        .name = command->sandbox->outcome.name,
        .exit_code = exit_code_of((int)end->status),
        .reason = WIFSIGNALED(end->status) ? END_SIGNALED : END_EXITED,
        .wall_ns = monotonic_now() - command->start_time,
        .cpu_ns = end->cpu_ns,
        .peak_memory_bytes = end->peak_memory_bytes,
    };

    if (end->error) {
        outcome.reason = END_ERROR;
        outcome.exit_code = explain_failure(command, end, error);
        outcome.error = error->message;
    } else if (command->has_timed_out) {
        outcome.reason = END_TIMEOUT;
        outcome.exit_code = EXIT_TIMED_OUT;
    } else if (end->status == SIGKILL && command->account.limits_hit >> LIMIT_MEMORY & 1) {
        outcome.reason = END_MEMORY;
    }
    return outcome;
}

static void command_free(struct guest_command *command)
{
    list_remove(&command->link);
    loop_timer_cancel(command->sandbox->loop, &command->timeout);
    loop_timer_cancel(command->sandbox->loop, &command->explain_timer);
    account_free(&command->account);
    buffer_free(&command->words);
    mem_free(command->refusal);
    mem_free(command->program);
    mem_free(command->directory);
    mem_free(command);
}

/* If the main command has a terminal to drain, or others have a grace, the sentry is told to end only later. */
static void conclude(struct guest_command *command, const struct command_end *end)
{
    struct sandbox *sandbox = command->sandbox;
    struct caller *caller = command->caller;
    struct error error;
    struct outcome outcome = outcome_of(command, end, &error);
    bool was_main = is_main(command);

    if (was_main && !command->has_terminal && !sandbox->stop_timer.armed)
        sandbox_stop(sandbox, outcome.reason, outcome.exit_code, outcome.error ? &error : NULL);
    else if (was_main)
        sandbox_set_outcome(sandbox, outcome.reason, outcome.exit_code, outcome.error ? &error : NULL);
    else if (caller)
        explain(command, outcome.exit_code ? ACCOUNT_FAILED : ACCOUNT_SUCCEEDED);
    else if (outcome.reason == END_TIMEOUT || outcome.reason == END_MEMORY)
        recorder_say_killed(&sandbox->recorder, command->program, outcome.reason);
    if (caller) {
        command->account.limits_hit |= (unsigned)command->has_timed_out << LIMIT_TIME;
        caller->command = NULL;
        caller->ended(caller, result_to_json(&outcome, &command->account));
    }
    command_free(command);
    if (sandbox->stop_timer.armed && list_is_empty(&sandbox->commands) && !was_main)
        sandbox_end(sandbox, 0);
}

bool commands_have_grace(const struct sandbox *sandbox)
{
    return sandbox->stop_timer.armed && sandbox->phase == PHASE_STOPPED && !list_is_empty(&sandbox->commands);
}

void command_has_ended(struct sandbox *sandbox, uint32_t id, const struct command_end *end)
{
    struct guest_command *command = find(sandbox, id);

    if (command)
        conclude(command, end);
}

void commands_end(struct sandbox *sandbox)
{
    list_for_each_safe(command, &sandbox->commands, struct guest_command, link)
        conclude(command, &(struct command_end){ .status = SIGKILL });
}

static bool has_lost_workspace(const struct sandbox *sandbox)
{
    const struct stat *before = &sandbox->workspace_status;
    struct stat now;

    return before->st_mode &&
           (stat(sandbox->workspace.path, &now) < 0 || now.st_dev != before->st_dev || now.st_ino != before->st_ino);
}

void command_has_started(struct sandbox *sandbox, uint32_t id)
{
    const struct guest_command *command = find(sandbox, id);

    if (command && is_main(command) && sandbox->phase == PHASE_CREATING)
        sandbox->phase = PHASE_CREATED;
    if (keeps_account(command) && has_lost_workspace(sandbox))
        command_tell(sandbox, id,
                     "the workspace was moved or replaced on the host, and this sandbox still has the old "
                     "folder; stop it, and start it again");
    if (command && command->caller)
        command->caller->started(command->caller);
}

static void on_timeout(struct loop_timer *timer)
{
    struct guest_command *command = container_of(timer, struct guest_command, timeout);

    if (command->has_timed_out) {
        conclude(command, &(struct command_end){ .status = SIGKILL });
        return;
    }
    command->has_timed_out = true;
    send_signal(command, SIGKILL, SIGNAL_SCOPE_COMMAND);
    loop_timer_set(command->sandbox->loop, timer, deadline_after(SENTRY_GRACE));
}

static int send_command(const struct guest_command *command, struct command complete, const int streams[static 3])
{
    struct sandbox *sandbox = command->sandbox;
    AUTO_STRINGS struct strings environment = { 0 };

    strings_set_variables(&environment, strings_list(&sandbox->plan.environment));
    strings_set_variables(&environment, complete.environment);
    secrets_add(&sandbox->recorder.secrets, complete.environment);
    if (environment.failed || sandbox->recorder.secrets.failed || !command->program || !command->directory)
        return -ENOMEM;
    complete.environment = strings_list(&environment);
    complete.directory = command->directory;

    AUTO_CLOSE int stored = command_store(&complete);
    const uint32_t message[] = { LAUNCHER_SPAWN, command->id };
    const int fds[SPAWN_FD_COUNT] = { stored, streams[0], streams[1], streams[2] };
    int result = stored < 0 ? stored : sandbox_send(sandbox, message, sizeof(message), fds, SPAWN_FD_COUNT);

    /* If the sentry has just died, the loop will tell how. */
    return result == -EPIPE || result == -ECONNRESET ? 0 : result;
}

/* What a command that goes on in the background does between others is put down to it. */
static void name_step(struct guest_command *command, const struct spawn *spawn)
{
    if (spawn->command.builtin)
        buffer_append(&command->words, "cp", sizeof "cp");
    for (const char **word = spawn->label && *spawn->label ? spawn->label : spawn->command.arguments; *word; word++)
        buffer_append(&command->words, *word, strlen(*word) + 1);
    if (spawn->is_main || spawn->is_detached)
        review_note_command(command->sandbox->stores.run, &command->words);
}

int command_spawn(struct sandbox *sandbox, const struct spawn *spawn, const int streams[static 3],
                  struct caller *caller, struct error *error)
{
    struct command given = spawn->command;
    char directory[PATH_MAX];

    given.has_identity |= spawn->user != NULL;
    if (spawn->user && plan_find_user(sandbox->settings, spawn->user, &given.identity, error) < 0)
        return -1;
    if (!path_text_join(directory, sandbox->plan.directory, given.directory))
        return error_set_errno(error, ENAMETOOLONG, "cannot start %s", given.arguments[0]);

    struct guest_command *command = NEW(struct guest_command);
    if (!command)
        return error_set(error, "out of memory");
    *command = (struct guest_command){
        .sandbox = sandbox,
        .caller = caller,
        .id = ++sandbox->last_command_id,
        .program = mem_strdup(given.arguments[0]),
        .directory = mem_strdup(directory),
        .timeout.expired = on_timeout,
        .explain_timer.expired = on_explain_timer,
        .timeout_ns = spawn->timeout_ns,
        .start_time = monotonic_now(),
        .takes_orphans = spawn->takes_orphans,
        .is_builtin = given.builtin,
        .on_conflict = spawn->on_conflict,
        .has_terminal = given.terminal_mask != 0,
    };
    list_append(&sandbox->commands, &command->link);

    given.is_step = !spawn->is_main && sandbox->stores.run;
    sandbox->turns_left += 2;
    if (sandbox->stores.run)
        name_step(command, spawn);
    int result = send_command(command, given, streams);
    if (result < 0) {
        command_free(command);
        return error_set_errno(error, result, "cannot start %s", given.arguments[0]);
    }
    if (spawn->is_main) {
        sandbox->main_id = command->id;
        sandbox->recorder.says_at_end = command->has_terminal && !sandbox->settings->is_detached;
    }
    if (spawn->timeout_ns)
        loop_timer_set(sandbox->loop, &command->timeout, deadline_after((int64_t)spawn->timeout_ns));
    caller->command = command;
    return 0;
}
