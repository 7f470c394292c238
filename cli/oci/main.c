/* agentsentry-oci: the entry point, and the table of commands. It is runc's, with a few flags of our own. */
#include <fcntl.h>
#include <string.h>

#include "base/crash.h"
#include "base/host.h"
#include "cli/oci/container.h"
#include "launcher/confined.h"
#include "settings/setters.h"
#include "support/files.h"
#include "support/say.h"

static int print_names(const struct invocation *call, struct error *error)
{
    return oci_list(&(struct invocation){ .root = call->root, .quiet = true }, error);
}

// clang-format off
#define BUNDLE_FLAG FLAG(bundle, "bundle", 'b', "DIR", "the folder with config.json; default: the current one")
#define DETACH_FLAG FLAG(detach, "detach", 'd', NULL, "do not wait for it to end")
#define FORMAT_FLAG FLAG(format, "format", 'f', "table|json", "how to print")
#define PROCESS_FLAGS \
    FLAG(pid_file, "pid-file", 0, "FILE", "write the host process's id here"), \
    FLAG(console_socket, "console-socket", 0, "SOCKET", "send the terminal's master here"), \
    FLAG(preserve_fds, "preserve-fds", 0, "0", "only the standard streams can be passed")
#define CREATE_FLAGS BUNDLE_FLAG, PROCESS_FLAGS, \
    { "no-pivot", 0, FLAG_SWITCH, NULL, "always so: nothing is mounted on the host" }, \
    { "no-new-keyring", 0, FLAG_SWITCH, NULL, "always so: guests have no keyring" }

static const struct command_row commands[] = {
    { "create", oci_create, { "ID" }, "make a container from a bundle, with its program loaded", FLAGS(CREATE_FLAGS),
      .heading = "Commands" },
    { "start", oci_start, { "ID" }, "let a created container run" },
    { "run", oci_run, { "ID" }, "create, start, wait and delete",
      FLAGS(CREATE_FLAGS, DETACH_FLAG, FLAG(keep, "keep", 0, NULL, "do not delete the container when it ends")) },
    { "exec", oci_exec, { "ID", "[COMMAND [ARG...]]" }, "run one more process in a container",
      FLAGS(PROCESS_FLAGS, DETACH_FLAG,
            FLAG(process, "process", 'p', "FILE", "the process, as in config.json"),
            FLAG(tty, "tty", 't', NULL, "give it a terminal"),
            FLAG(cwd, "cwd", 0, "DIR", "where it starts"),
            FLAG(variables, "env", 'e', "NAME=VALUE", "set a variable; repeatable"),
            FLAG(user, "user", 'u', "UID[:GID]", "who it runs as"),
            FLAG(groups, "additional-gids", 'g', "GID", "one more group; repeatable"),
            FLAG(capabilities, "cap", 'c', "CAP_NAME", "one more capability; repeatable"),
            FLAG(no_new_privs, "no-new-privs", 0, NULL, "set-user-id programs gain it nothing")) },
    { "kill", oci_kill, { "ID", "[SIGNAL]" }, "send process 1 a signal; default: TERM",
      FLAGS(FLAG(all, "all", 'a', NULL, "signal every process of the container")) },
    { "pause", oci_pause, { "ID" }, "hold every process still" },
    { "resume", oci_resume, { "ID" }, "let a paused container go on" },
    { "update", oci_update, { "ID" }, "change a container's limits",
      FLAGS(FLAG(resources, "resources", 'r', "FILE", "linux.resources, as in config.json; - is standard input"),
            FLAG(memory, "memory", 0, "SIZE", "the memory limit, or -1"),
            FLAG(memory_swap, "memory-swap", 0, "SIZE", "the limit on memory and swap together, or -1"),
            FLAG(memory_reservation, "memory-reservation", 0, "SIZE", "the soft limit on memory, or -1"),
            FLAG(cpu_share, "cpu-share", 0, "N", "its weight beside other containers; 1024 is usual"),
            FLAG(cpuset_cpus, "cpuset-cpus", 0, "LIST", "the CPUs that it may use, as 0-3,6"),
            FLAG(cpuset_mems, "cpuset-mems", 0, "LIST", "the memory nodes that it may use"),
            FLAG(cpu_quota, "cpu-quota", 0, "MICROSECONDS", "CPU time in each period, or -1"),
            FLAG(cpu_period, "cpu-period", 0, "MICROSECONDS", "the length of a period"),
            FLAG(pids_limit, "pids-limit", 0, "N", "the most tasks, or -1")) },
    { "delete", oci_delete, { "ID" }, "remove a container that has stopped",
      FLAGS(FLAG(force, "force", 'f', NULL, "kill it first if it is running")) },
    { "state", oci_state, { "ID" }, "print a container's state" },
    { "list", oci_list, { 0 }, "list the containers", FLAGS(FORMAT_FLAG, FLAG(quiet, "quiet", 'q', NULL, "print only ids")) },
    { "ps", oci_ps, { "ID" }, "list a container's processes, by their host ids", FLAGS(FORMAT_FLAG) },
    { "events", oci_events, { "ID" }, "print what a container uses",
      FLAGS(FLAG(stats, "stats", 0, NULL, "print the figures once"),
            FLAG(interval, "interval", 0, "DURATION", "between figures; default: 5s")) },
    { "spec", oci_spec, { 0 }, "write a config.json to start from", FLAGS(BUNDLE_FLAG) },
    { "features", oci_features, { 0 }, "print what this runtime supports" },
    { 0 },
};

static const struct command_table table = {
    "agentsentry-oci", "run containers on a Linux kernel in user space",
    "An OCI runtime that runs each container on a Linux kernel in user space.\n"
    "`agentsentry install docker` adds it to Docker.",
    "agentsentry-oci version " AGENTSENTRY_VERSION "\nspec: " OCI_VERSION, commands,
    FLAGS(FLAG(root, "root", 0, "DIR", "where containers' state is kept"),
          FLAG(log, "log", 0, "FILE", "also write errors here"),
          FLAG(log_format, "log-format", 0, "text|json", "the format of that log"),
          { "debug", 0, FLAG_SWITCH, NULL, "taken for runc's sake; there is no more to say" },
          FLAG(systemd_cgroup, "systemd-cgroup", 0, NULL, "cgroupsPath is SLICE:PREFIX:NAME, and systemd makes it"),
          { "rootless", 0, FLAG_TEXT, "auto|true|false", "taken for runc's sake; cgroups are used where they can be" },
          FLAG(audit_dir, "audit-dir", 0, "DIR", "log what each container does, in DIR/ID.jsonl"),
          { "allow-net", 0, FLAG_LIST, "HOST[:PORT]", "let containers connect only to what is granted; repeatable",
            set_net, .read_net = net_policy_add_grant },
          { "policy", 0, FLAG_LIST, "FILE", "a policy file with network settings, a time-out or a platform",
            add_policy_file },
          { "on-finding", 0, FLAG_TEXT, "log|kill", "go on after hostile behaviour (default), or end the container",
            set_on_finding },
          { "platform", 0, FLAG_TEXT, "notify|ptrace", "how syscalls are trapped", set_platform },
          { "security-opt", 0, FLAG_LIST, "OPTION", "outer-layers=none: run with neither namespaces nor Landlock",
            add_security_option },
          FLAG(version, "version", 'v', NULL, "show the version")),
    print_names, .is_like_runc = true,
};
// clang-format on

/* Engines take their message from the log. */
static void log_failure(const struct invocation *call, const struct error *error)
{
    AUTO_CLOSE int log = call->log ? open(call->log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
    AUTO_BUFFER struct buffer line = { 0 };

    if (log < 0)
        return;
    if (call->log_format && strcmp(call->log_format, "json") == 0) {
        AUTO_JSON json_t *entry =
            json_pack("{ss so so}", "level", "error", "msg", json_from_text(error->message), "time", json_time_now(9));
        json_append_line(&line, entry, JSON_COMPACT);
    } else {
        buffer_append_text(&line, "error: ");
        buffer_append_printable(&line, error->message, strlen(error->message));
        buffer_append_char(&line, '\n');
    }
    host_write_all(log, line.data, line.size);
}

int main(int argc, char **argv)
{
    CLEANUP(invocation_free) struct invocation call = { 0 };
    struct error error;

    confined_enter(argv);
    fill_closed_streams();
    crash_handler_install(table.name);

    int status = invocation_parse(&call, &table, argv + MIN(argc, 1), &error);
    if (status == 0 && call.preserve_fds && strcmp(call.preserve_fds, "0") != 0)
        status = error_set(&error, "--preserve-fds is not supported: a guest gets only the standard streams");
    if (status == 0)
        status = call.command->main(&call, &error);
    if (status >= 0)
        return finish_output(status);
    say("%s", error.message);
    log_failure(&call, &error);
    return 1;
}
