/* agentsentry-oci: the entry point, and the table of commands. */
#include <stdio.h>
#include <string.h>

#include "base/crash.h"
#include "cli/oci/container.h"
#include "cli/oci/invocation.h"
#include "support/files.h"
#include "support/say.h"
#include "support/spelling.h"

#define CREATE_FLAGS                                                                                                 \
    (FLAG_BIT(FLAG_BUNDLE) | FLAG_BIT(FLAG_PID_FILE) | FLAG_BIT(FLAG_CONSOLE_SOCKET) | FLAG_BIT(FLAG_PRESERVE_FDS) | \
     FLAG_BIT(FLAG_NO_PIVOT) | FLAG_BIT(FLAG_NO_NEW_KEYRING))
#define EXEC_FLAGS                                                                                                    \
    (FLAG_BIT(FLAG_PROCESS) | FLAG_BIT(FLAG_PID_FILE) | FLAG_BIT(FLAG_CONSOLE_SOCKET) | FLAG_BIT(FLAG_PRESERVE_FDS) | \
     FLAG_BIT(FLAG_DETACH) | FLAG_BIT(FLAG_TTY) | FLAG_BIT(FLAG_CWD) | FLAG_BIT(FLAG_ENV) | FLAG_BIT(FLAG_USER) |     \
     FLAG_BIT(FLAG_ADDITIONAL_GIDS) | FLAG_BIT(FLAG_CAP) | FLAG_BIT(FLAG_NO_NEW_PRIVS))
#define UPDATE_FLAGS                                                                                            \
    (FLAG_BIT(FLAG_RESOURCES) | FLAG_BIT(FLAG_MEMORY) | FLAG_BIT(FLAG_MEMORY_SWAP) | FLAG_BIT(FLAG_CPU_QUOTA) | \
     FLAG_BIT(FLAG_CPU_PERIOD) | FLAG_BIT(FLAG_PIDS_LIMIT) | FLAG_BIT(FLAG_MEMORY_RESERVATION) |                \
     FLAG_BIT(FLAG_CPU_SHARE) | FLAG_BIT(FLAG_CPUSET_CPUS) | FLAG_BIT(FLAG_CPUSET_MEMS))

struct command_row {
    const char *name;
    oci_command *run;
    const char *operands; /* "", "ID", or "ID" and more */
    const char *summary;
    uint64_t flags;
};

// clang-format off
static const struct command_row commands[] = {
    { "create", oci_create, "ID", "make a container from a bundle, with its program loaded", CREATE_FLAGS },
    { "start", oci_start, "ID", "let a created container run" },
    { "run", oci_run, "ID", "create, start, wait and delete", CREATE_FLAGS | FLAG_BIT(FLAG_DETACH) | FLAG_BIT(FLAG_KEEP) },
    { "exec", oci_exec, "ID [COMMAND [ARG...]]", "run one more process in a container", EXEC_FLAGS },
    { "kill", oci_kill, "ID [SIGNAL]", "send process 1 a signal; default: TERM", FLAG_BIT(FLAG_ALL) },
    { "pause", oci_pause, "ID", "hold every process still" },
    { "resume", oci_resume, "ID", "let a paused container go on" },
    { "update", oci_update, "ID", "change a container's limits", UPDATE_FLAGS },
    { "delete", oci_delete, "ID", "remove a container that has stopped", FLAG_BIT(FLAG_FORCE) },
    { "state", oci_state, "ID", "print a container's state" },
    { "list", oci_list, "", "list the containers", FLAG_BIT(FLAG_FORMAT) | FLAG_BIT(FLAG_QUIET) },
    { "ps", oci_ps, "ID", "list a container's processes, by their host ids", FLAG_BIT(FLAG_FORMAT) },
    { "events", oci_events, "ID", "print what a container uses", FLAG_BIT(FLAG_STATS) | FLAG_BIT(FLAG_INTERVAL) },
    { "spec", oci_spec, "", "write a config.json to start from", FLAG_BIT(FLAG_BUNDLE) },
    { "features", oci_features, "", "print what this runtime supports" },
};
// clang-format on

static int print_overview(void)
{
    printf("usage: agentsentry-oci [FLAGS] COMMAND [ARG...]\n\n"
           "An OCI runtime that runs each container on a Linux kernel in user space.\n"
           "`agentsentry install docker` adds it to Docker.\n\nCommands:\n");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        printf("  %-10s%s\n", commands[i].name, commands[i].summary);
    printf("\nFlags:\n");
    invocation_print_flags(GLOBAL_FLAGS);
    return 0;
}

static int print_help(const struct command_row *command)
{
    printf("usage: agentsentry-oci %s [FLAGS] %s\n\n  %s\n\n", command->name, command->operands, command->summary);
    invocation_print_flags(command->flags);
    return 0;
}

static const struct command_row *find_command(const char *name, struct error *error)
{
    struct spelling spelling = { .word = name };

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
        spelling_consider(&spelling, commands[i].name);
    }
    if (spelling.best)
        error_set(error, "unknown command %s; did you mean %s?", name, spelling.best);
    else
        error_set(error, "unknown command %s; `agentsentry-oci --help` lists those that we have", name);
    return NULL;
}

/* Where nothing but the id is expected, flags may follow it too. */
static int run_command(const struct command_row *command, struct invocation *call, char **words, struct error *error)
{
    uint64_t allowed = command->flags | FLAG_BIT(FLAG_HELP);
    bool takes_more = strchr(command->operands, ' ');

    if (invocation_parse(call, &words, allowed, error) < 0)
        return -1;
    if (*command->operands && *words)
        call->id = *words++;
    if (!takes_more && invocation_parse(call, &words, allowed, error) < 0)
        return -1;
    if (call->flags[FLAG_HELP])
        return print_help(command);
    if ((*command->operands && !call->id) || (*words && !takes_more))
        return error_set(error, "write `agentsentry-oci %s [FLAGS] %s`", command->name, command->operands);
    if (call->flags[FLAG_PRESERVE_FDS] && strcmp(call->flags[FLAG_PRESERVE_FDS], "0") != 0)
        return error_set(error, "--preserve-fds is not supported: a guest gets only the standard streams");
    call->operands = words;
    return command->run(call, error);
}

static int dispatch(struct invocation *call, char **words, struct error *error)
{
    if (invocation_parse(call, &words, GLOBAL_FLAGS, error) < 0)
        return -1;
    if (call->flags[FLAG_VERSION]) {
        printf("agentsentry-oci version %s\nspec: %s\n", AGENTSENTRY_VERSION, OCI_VERSION);
        return 0;
    }
    if (call->flags[FLAG_HELP] || !*words || strcmp(*words, "help") == 0)
        return print_overview();
    const struct command_row *command = find_command(*words, error);
    return command ? run_command(command, call, words + 1, error) : -1;
}

int main(int argc, char **argv)
{
    CLEANUP(invocation_free) struct invocation call = { 0 };
    struct error error;

    fill_closed_streams();
    crash_handler_install("agentsentry-oci");
    int status = dispatch(&call, argv + MIN(argc, 1), &error);
    if (status >= 0)
        return finish_output(status);
    invocation_report(&call, &error);
    return 1;
}
