/* The entry point, and the table of commands. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/crash.h"
#include "cli/commands.h"
#include "settings/options.h"
#include "support/files.h"
#include "support/say.h"
#include "support/spelling.h"

struct command_row {
    const char *name;
    command_main *main;
    const char *usage;
    const char *summary;
    const char *details;
    bool takes_run_flags, takes_exec_flags;
};

// clang-format off
static const struct command_row commands[] = {
    { "run", command_run, "[FLAGS] -- COMMAND [ARG...]", "run a command in a sandbox",
      "With no flags, the command sees your workspace and the host's programs, and no network, home folder or\n"
      "variables. Its changes to the workspace are held for `diff` and `apply`; all others vanish.\n\n"
      "The exit status is the command's; 128+N after signal N (137 when out of memory); 124 on time-out; 125 for\n"
      "our own failure or a bad flag; 126 if the command cannot be executed; 127 if it is not found.\n",
      .takes_run_flags = true },
    { "exec", command_exec, "[FLAGS] NAME -- COMMAND [ARG...]", "run one more command in a running sandbox",
      .takes_exec_flags = true },
    { "ls", command_ls, "[--json]", "list the sandboxes that are running, hold changes or have a name" },
    { "diff", command_diff, "[--stat | --json] [NAME] [-- PATH...]", "show held changes as a patch",
      "It shows all of them, or those at and beneath each PATH, in a form that `git apply` takes. Without NAME, the\n"
      "sandbox is this workspace's latest. What a patch cannot carry, such as changes under .git, goes to standard\n"
      "error.\n\n"
      "  --stat   one line for each file\n"
      "  --json   every change, with its conflicts and what would run on the host\n" },
    { "apply", command_apply, "[--force] [NAME] [-- PATH...]", "land held changes in the workspace",
      "It lands all of them, or those at and beneath each PATH. Without NAME, the sandbox is this workspace's latest.\n"
      "A file that the host has changed meanwhile stays held, and the status is then 1. What would later run on the\n"
      "host, such as a git hook, lands only when named.\n\n"
      "  --force   land those too\n" },
    { "discard", command_discard, "[NAME]", "drop held changes",
      "It deletes a sandbox with all that it holds, a named one's $HOME included. Without NAME, the sandbox is this\n"
      "workspace's latest. The host's files are not touched.\n" },
    { "report", command_report, "AUDIT [--all] [--html FILE]", "tell what a run did, from its --audit log",
      "With --html it writes one page that needs no other file and no network, and that can be searched.\n" },
    { "testbed", command_testbed, "[--json] [--runner 'COMMAND'] [FOLDER] [-- RUN_FLAGS]",
      "put probes or suspect programs to a sandbox, and tell what got through",
      "With no folder, harmless built-in probes ask which doors are open. With one, each executable file in it runs in a\n"
      "fresh sandbox. --runner tests another sandbox: the program is appended to that shell command, and\n"
      "`--runner env` is no sandbox at all. The exit status is 1 if any door is open.\n" },
    { "mcp", command_mcp, "[FLAGS]", "serve a sandbox to an agent, by the Model Context Protocol",
      "The client gets tools to run commands, to read, write and list files, and to see the diff, all in one sandbox\n"
      "whose policy it cannot change. Here --timeout and --output-limit bound each call.\n",
      .takes_run_flags = true },
    { "install", command_install, "docker [--config FILE]", "add the runtime to Docker's daemon.json" },
    { "doctor", command_doctor, "", "show what this host offers, and which layers are in force" },
    { "syscalls", command_syscalls, "[--json]", "list Linux's syscalls, and how well each is supported" },
    { "surface", command_surface, "[--json]", "list the host syscalls that each of our processes can make" },
    { "schema", command_schema, "", "print the JSON Schema of policy files" },
};
// clang-format on

static void print_overview(FILE *to)
{
    fprintf(to, "usage: agentsentry COMMAND [ARG...]\n\n"
                "Runs programs on a Linux kernel in user space, and holds their changes for your review.\n\n"
                "  agentsentry run -- make test\n  agentsentry diff\n  agentsentry apply\n\nCommands:\n");
    for (size_t index = 0; index < ARRAY_SIZE(commands); index++)
        fprintf(to, "  %-10s%s\n", commands[index].name, commands[index].summary);
    fprintf(to, "\n`agentsentry help COMMAND` tells more, and `agentsentry --version` gives the version.\n");
}

static int print_help(const struct command_row *command)
{
    printf("usage: agentsentry %s%s%s\n\n%c%s.\n", command->name, *command->usage ? " " : "", command->usage,
           command->summary[0] - 'a' + 'A', command->summary + 1);
    if (command->details)
        printf("\n%s", command->details);
    if (command->takes_run_flags || command->takes_exec_flags)
        options_print_help(stdout, command->takes_run_flags ? OPTIONS_OF_RUN : OPTIONS_OF_EXEC);
    return finish_output(0);
}

static const struct command_row *find_command(const char *name)
{
    struct spelling spelling = { .word = name };

    for (size_t index = 0; index < ARRAY_SIZE(commands); index++) {
        if (strcmp(commands[index].name, name) == 0)
            return &commands[index];
        spelling_consider(&spelling, commands[index].name);
    }
    if (spelling.best)
        say("unknown command %s; did you mean %s?", name, spelling.best);
    else if (name[0] == '-')
        say("flags follow a command, as in `agentsentry run %s`; `agentsentry --help` lists the commands", name);
    else
        say("unknown command %s; to run it in a sandbox, type `agentsentry run -- %s`", name, name);
    return NULL;
}

static bool asks_for_help(const char *word)
{
    return word && (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0);
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    crash_handler_install("agentsentry");
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_OUR_FAILURE;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "version") == 0) {
        printf("agentsentry %s\n", AGENTSENTRY_VERSION);
        return finish_output(0);
    }

    bool wants_help = asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0;
    if (wants_help && argc == 2) {
        print_overview(stdout);
        return finish_output(0);
    }

    const struct command_row *command = find_command(argv[wants_help ? 2 : 1]);
    if (!command)
        return EXIT_OUR_FAILURE;

    int status = wants_help || asks_for_help(argv[2]) ? COMMAND_WANTS_HELP : command->main(argc - 1, argv + 1);
    return status == COMMAND_WANTS_HELP ? print_help(command) : status;
}
