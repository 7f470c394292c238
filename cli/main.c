/* agentsentry: the entry point, and the table of commands. */
#include <unistd.h>

#include "base/crash.h"
#include "cli/commands.h"
#include "cli/review/git_sandbox.h"
#include "cli/testbed/probes/prober.h"
#include "launcher/confined.h"
#include "settings/policy_file.h"
#include "support/files.h"
#include "support/say.h"

static int command_schema(const struct invocation *call, struct error *error)
{
    return json_print(policy_file_schema());
}

static int print_names(const struct invocation *call, struct error *error)
{
    return command_ls(&(struct invocation){ .quiet = true }, error);
}

// clang-format off
#define JSON_FLAG FLAG(json, "json", 0, NULL, "print JSON")
#define NO_PAGER_FLAG FLAG(no_pager, "no-pager", 0, NULL, "do not page on a terminal")

static const struct command_row commands[] = {
    { "run", command_run, { "[-- COMMAND [ARG...]]" }, "run a command in a sandbox",
      FLAGS(FLAG(detach, "detach", 'd', NULL, "go on in the background, and print the name; with no command, idle")),
      .settings = SETTINGS_ALL, .heading = "Running", .details =
      "With no flags, the command sees your workspace and the host's programs, and no network, home folder or\n"
      "variables. Its changes to the workspace are held for `diff` and `apply`, and its $HOME lasts with them.\n\n"
      "The exit status is the command's; 128+N after signal N (137 when out of memory); 124 on time-out; 125 for\n"
      "our own failure or a bad flag; 126 if the command cannot be executed; 127 if it is not found." },
    { "exec", command_exec, { "NAME", "-- COMMAND [ARG...]" }, "run one more command in a running sandbox",
      FLAGS(FLAG(detach, "detach", 'd', NULL, "return once it has started, and drop its output")),
      .settings = SETTINGS_OF_EXEC,
      .advice = "write `agentsentry exec NAME -- COMMAND`; `agentsentry ls` lists the names" },
    { "mcp", command_mcp, { 0 }, "serve a sandbox to an agent, by the Model Context Protocol", .settings = SETTINGS_ALL,
      .advice = "it takes no command; to confine another server, use `agentsentry run -- COMMAND`", .details =
      "The client gets tools to run commands, to read, write and list files, and to see the diff, all in one sandbox\n"
      "whose policy it cannot change. Here --timeout and --output-limit bound each call." },

    { "ls", command_ls, { 0 }, "list the sandboxes that are running, hold changes or have a name",
      FLAGS(JSON_FLAG, FLAG(quiet, "quiet", 'q', NULL, "print only the names")), .heading = "Sandboxes" },
    { "logs", command_logs, { "NAME" }, "show the output of a run with -d",
      FLAGS(FLAG(follow, "follow", 'f', NULL, "go on showing it until the run ends"),
            FLAG(tail, "tail", 'n', "N", "begin with the last N lines")) },
    { "attach", command_attach, { "NAME" }, "join the streams of a run with -d", .details =
      "It shows the output from now on, passes on signals, and exits as the command does. Input reaches a run that\n"
      "has -i or -t. Under -t, Ctrl-P Ctrl-Q leaves it running." },
    { "stop", command_stop, { "NAME..." }, "end a sandbox, keeping its changes",
      FLAGS(FLAG(time, "time", 't', "SECONDS", "how long its commands have between SIGTERM and SIGKILL (default: 10)",
                 .alias = "timeout")) },
    { "wait", command_wait, { "NAME..." }, "wait until a sandbox has ended, and print its exit status" },
    { "pause", command_order, { "NAME..." }, "hold every process of a sandbox still" },
    { "resume", command_order, { "NAME..." }, "let a paused sandbox go on", .alias = "unpause" },
    { "stats", command_stats, { "NAME" }, "show what a running sandbox uses", FLAGS(JSON_FLAG) },
    { "watch", command_watch, { "NAME" }, "show refusals, findings and limits as they happen",
      FLAGS(FLAG(json, "json", 0, NULL, "print them as the audit log's lines")) },
    { "port", command_port, { "NAME", "[PORT]" }, "show where a sandbox's published ports are" },
    { "cp", command_copy, { "SOURCE", "TARGET" }, "copy a file or a folder into or out of a running sandbox", .details =
      "One of the two is NAME:PATH, and the other a path on the host. The rules are those of `docker cp`: a TARGET that\n"
      "is a folder takes SOURCE under its own name, or only its contents if SOURCE ends in `/.`. Links are copied as links." },

    { "diff", command_diff, { "[NAME]", "[-- PATH...]" }, "show held changes as a patch",
      FLAGS(FLAG(stat, "stat", 0, NULL, "one line for each file"),
            FLAG(json, "json", 0, NULL, "every change, with its conflicts and what would run on the host"),
            FLAG(step, "step", 0, "N", "only what that step changed"),
            FLAG(all, "all", 0, NULL, "ignored files too, which are otherwise one line for each folder"), NO_PAGER_FLAG),
      .heading = "Reviewing changes", .advice = "paths go after `--`", .details =
      "It shows all of them, or those at and beneath each PATH, in a form that `git apply` takes. Without NAME, the\n"
      "sandbox is this workspace's latest. What a patch cannot carry goes to standard error." },
    { "log", command_log, { "[NAME]" }, "list the steps: each run, exec or agent's call that changed something",
      FLAGS(JSON_FLAG, NO_PAGER_FLAG) },
    { "undo", command_undo, { "[NAME]" }, "take back the last step",
      FLAGS(FLAG(step, "to", 0, "N", "take back all the steps after that one"),
            FLAG(undo, "undo", 0, NULL, "bring back the steps that were last undone")),
      .advice = "it takes back whole steps; `agentsentry discard -- PATH` drops one path" },
    { "apply", command_apply, { "[NAME]", "[-- PATH...]" }, "land held changes in the workspace",
      FLAGS(FLAG(force, "force", 0, NULL, "land conflicts, and what would run on the host, too"),
            FLAG(all, "all", 0, NULL, "land ignored files too"),
            FLAG(patch, "patch", 'p', NULL, "choose hunks, as in `git add -p`"),
            FLAG(branch, "branch", 0, "NAME", "land the work as commits on a new branch, and leave your files alone"),
            FLAG(undo, "undo", 0, NULL, "put the host back as it was before the last apply, and hold its changes again")),
      .advice = "paths go after `--`", .details =
      "It lands all of them, or those at and beneath each PATH. Without NAME, the sandbox is this workspace's latest.\n"
      "Your own edits to other lines are merged. A file that conflicts stays held, and the status is then 1. If the\n"
      "changes have moved on since your last `diff`, nothing lands. What would later run on the host, such as a git\n"
      "hook, lands only when named." },
    { "discard", command_discard, { "[NAME]", "[-- PATH...]" }, "drop held changes",
      FLAGS(FLAG(undo, "undo", 0, NULL, "bring back what was last discarded")), .advice = "paths go after `--`", .details =
      "It drops the changes at and beneath each PATH or, with none, the sandbox and all that it holds, its $HOME included.\n"
      "Without NAME, the sandbox is this workspace's latest. The host's files are not touched." },
    { "prune", command_prune, { 0 }, "free what is kept only for undoing, once it is seven days old",
      FLAGS(FLAG(all, "all", 0, NULL, "free it whatever its age, with the files that later steps have overwritten")) },

    { "report", command_report, { "AUDIT" }, "tell what a run did, from its --audit log",
      FLAGS(FLAG(all, "all", 0, NULL, "show every row of each section"),
            FLAG(html, "html", 0, "FILE", "write a searchable page that needs no other file and no network")),
      .heading = "Studying programs", .advice = "name the log that --audit wrote: `agentsentry report FILE`" },
    { "testbed", command_testbed, { "[FOLDER]", "[-- RUN_FLAG...]" },
      "put probes or suspect programs to a sandbox, and tell what got through",
      FLAGS(JSON_FLAG,
            FLAG(runner, "runner", 0, "COMMAND", "test another sandbox; the program is appended to this shell command"),
            FLAG(as_prober, PROBER_FLAG, 0, NULL, NULL)), .details =
      "With no folder, harmless built-in probes ask which doors are open. With one, each executable file in it runs in a\n"
      "fresh sandbox. `--runner env` is no sandbox at all. The exit status is 1 if any door is open." },

    { "install", command_install, { "docker" }, "add the runtime to Docker's daemon.json",
      FLAGS(FLAG(config, "config", 0, "FILE", "the file to edit (default: /etc/docker/daemon.json)")),
      .heading = "This host and this program" },
    { "doctor", command_doctor, { 0 }, "show what this host offers, and which layers are in force" },
    { "syscalls", command_syscalls, { 0 }, "list Linux's syscalls, and how well each is supported", FLAGS(JSON_FLAG) },
    { "surface", command_surface, { 0 }, "list the host syscalls that each of our processes can make", FLAGS(JSON_FLAG) },
    { "schema", command_schema, { 0 }, "print the JSON Schema of policy files" },
    { 0 },
};

static const struct command_habit habits[] = {
    { "ps", "ls" }, { "inspect", "ls --json" }, { "rm", "discard NAME" }, { "kill", "stop -t 0 NAME" },
    { "start", "run -d --name NAME -- COMMAND" }, { "restart", "stop NAME`, and then `agentsentry run -d --name NAME -- COMMAND" },
    { "top", "exec NAME -- ps -ef" }, { "events", "watch NAME" }, { 0 },
};

static const struct command_table table = {
    "agentsentry", "run programs on a Linux kernel in user space",
    "Runs programs on a Linux kernel in user space, and holds their changes for your review.\n\n"
    "  agentsentry run -- make test\n  agentsentry diff\n  agentsentry apply",
    "agentsentry " AGENTSENTRY_VERSION, commands, FLAGS(FLAG(version, "version", 0, NULL, "show the version")),
    print_names, .habits = habits,
};
// clang-format on

int main(int argc, char **argv)
{
    CLEANUP(invocation_free) struct invocation call = { 0 };
    struct error error;

    confined_enter(argv);
    fill_closed_streams();
    git_use_sandbox(run_git_sandbox);
    crash_handler_install(table.name);
    if (invocation_parse(&call, &table, argv + MIN(argc, 1), &error) < 0)
        return say_failure(&error);
    /* With no command, the overview is an error message. */
    if (argc < 2)
        dup2(STDERR_FILENO, STDOUT_FILENO);

    int status = call.command->main(&call, &error);
    return status < 0 ? say_failure(&error) : argc < 2 ? EXIT_OUR_FAILURE : status;
}
