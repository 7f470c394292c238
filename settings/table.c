#include <string.h>

#include "base/memory.h"
#include "settings/setters.h"
#include "settings/testbed.h"
#include "support/spelling.h"

#define FIELD(member) .field = offsetof(struct settings, member)
#define LIMIT(member) FIELD(policy.limits.member)

// clang-format off
const struct option option_table[] = {
    { "workspace", 0, OPTION_TEXT, "DIR", "the project's folder (default: here, or the git repository around it)",
      set_host_path, FIELD(workspace), .heading = "Files" },
    { "workspace-mode", 0, OPTION_TEXT, "MODE", "hold changes for review (default), write, read or none",
      set_workspace_mode },
    { "name", 0, OPTION_TEXT, "NAME", "a separate sandbox, which later runs of that name go on from", set_name },
    { "rm", 0, OPTION_SWITCH, NULL, "drop this run's changes at exit", set_switch, FIELD(drop_changes) },
    { "rootfs", 0, OPTION_TEXT, "DIR", "another root tree in place of the host's", set_host_path, FIELD(rootfs) },
    { "read-only", 0, OPTION_SWITCH, NULL, "no writes outside the workspace, volumes and tmpfs",
      set_switch, FIELD(read_only) },
    { "volume", 'v', OPTION_LIST, "HOST:GUEST[:ro]", "grant a file, folder or Unix socket; writes reach the host",
      add_volume },
    { "tmpfs", 0, OPTION_LIST, "PATH[:size=100m]", "an empty folder in memory", add_tmpfs },
    { "hide", 0, OPTION_LIST, "GLOB", "keep files of the workspace and volumes out of sight: 'data/**'", add_hide },
    { "show", 0, OPTION_LIST, "GLOB", "show these files as they are, secrets and all: .env", add_show },

    { "env", 'e', OPTION_LIST, "NAME[=VALUE]", "set a variable, or pass yours on", add_variable,
      .heading = "The command", .for_exec = true, .is_secret = true },
    { "env-file", 0, OPTION_LIST, "FILE", "read variables from a file, one a line", add_variable_file,
      .for_exec = true },
    { "workdir", 'w', OPTION_TEXT, "DIR", "where the command starts", set_directory, .for_exec = true },
    { "user", 'u', OPTION_AMOUNT, "UID[:GID]", "who it is in the sandbox; 0 has no power on the host", set_user },
    { "hostname", 0, OPTION_TEXT, "NAME", "the sandbox's host name", set_hostname },
    { "interactive", 'i', OPTION_SWITCH, NULL, "as in Docker; standard input is always attached", set_nothing,
      .for_exec = true },
    { "tty", 't', OPTION_SWITCH, NULL, "give it a terminal even if you have none", set_switch, FIELD(force_terminal),
      .for_exec = true },

    { "network", 0, OPTION_TEXT, "none|host", "no way out (default), or all TCP and UDP", set_network,
      .heading = "Network" },
    { "allow-net", 0, OPTION_LIST, "HOST[:PORT]", "grant a name, *.name, an address, a block or localhost:PORT",
      add_net_grant },
    { "add-host", 0, OPTION_LIST, "NAME:ADDRESS", "resolve a name to this address; grants nothing", add_host_entry },
    { "dns", 0, OPTION_LIST, "ADDRESS[:PORT]", "the name server to ask for granted names", add_name_server },
    { "publish", 'p', OPTION_LIST, "[ADDRESS:]HOSTPORT:PORT", "publish a guest's port, on 127.0.0.1 unless told",
      add_publication },

    { "memory", 'm', OPTION_AMOUNT, "SIZE", "resident memory, memory files included (default: half the host's)",
      set_memory, .heading = "Limits" },
    { "cpus", 0, OPTION_AMOUNT, "NUMBER", "CPU time, in CPUs", set_cpus },
    { "pids-limit", 0, OPTION_AMOUNT, "N", "processes and threads (default: 4096)", set_task_limit },
    { "ulimit", 0, OPTION_LIST, "NAME=SOFT[:HARD]", "a resource limit, such as nofile=64:64", add_ulimit },
    { "timeout", 0, OPTION_AMOUNT, "DURATION", "end every guest after this long, with status 124",
      set_duration, LIMIT(timeout_ns) },
    { "disk-limit", 0, OPTION_AMOUNT, "SIZE", "bytes written to disk, then ENOSPC", set_size, LIMIT(disk_bytes) },
    { "disk-rate", 0, OPTION_AMOUNT, "SIZE", "bytes written to disk per second",
      set_size, LIMIT(disk_bytes_per_second) },
    { "net-rate", 0, OPTION_AMOUNT, "SIZE", "network bytes per second, each way",
      set_size, FIELD(policy.net.bytes_per_second) },
    { "output-limit", 0, OPTION_AMOUNT, "SIZE", "bytes of output, then the run ends", set_size, LIMIT(output_bytes) },

    { "cap-add", 0, OPTION_LIST, "CAP", "give the guest a capability within the sandbox, or ALL", add_capability,
      .heading = "Privileges" },
    { "cap-drop", 0, OPTION_LIST, "CAP", "take a capability away, or ALL", drop_capability },
    { "security-opt", 0, OPTION_LIST, "OPTION", "no-new-privileges, seccomp=FILE in Docker's format, or outer-layers=none",
      add_security_option },

    { "policy", 0, OPTION_LIST, "FILE", "these settings as JSON; flags add to them", add_policy_file,
      .heading = "Policies and records", .flag_only = true },
    { "learn", 0, OPTION_TEXT, "FILE", "write the smallest policy that covers this run",
      set_host_path, FIELD(learn_file), .flag_only = true },
    { "result", 0, OPTION_TEXT, "FILE", "write how the run ended, as JSON", set_host_path, FIELD(result_file) },
    { "audit", 0, OPTION_TEXT, "FILE", "log what the guests do, as JSON Lines", set_host_path, FIELD(audit_file) },
    { "quiet", 'q', OPTION_SWITCH, NULL, "print nothing of our own but errors", set_switch, FIELD(quiet) },

    { "trace", 0, OPTION_OPTIONAL, "SET", "show syscalls as strace does: all, or a set such as openat,%network",
      add_trace, .heading = "Testbed" },
    { "trace-file", 0, OPTION_TEXT, "FILE", "write the trace there; as JSON Lines if the name ends in .jsonl",
      set_trace_file, FIELD(trace_file) },
    { "inject", 0, OPTION_LIST, "SPEC", "make calls fail or lag, as in mkdir:error=ENOSPC:when=3", add_injection },
    { "decoy", 0, OPTION_LIST, "PATH", "plant a fake credential there, and report who opens it", add_decoy },
    { "on-finding", 0, OPTION_TEXT, "log|kill", "go on after a finding (default), or end the run with status 137",
      set_on_finding },

    { "platform", 0, OPTION_TEXT, "notify|ptrace", "how calls are trapped (default: the best that the host offers)",
      set_platform, .heading = "Engine" },
    { "no-fast-path", 0, OPTION_SWITCH, NULL, "answer every call in the sentry",
      set_inverse_switch, FIELD(policy.fast_path) },
    { 0 },
};
// clang-format on

static bool has_name(const struct option *option, const char *name, size_t length)
{
    for (size_t index = 0; index < length; index++)
        if (!option->name[index] || option->name[index] != (name[index] == '_' ? '-' : name[index]))
            return false;
    return !option->name[length];
}

const struct option *option_find(const char *name, size_t length)
{
    for (const struct option *option = option_table; option->name; option++)
        if (has_name(option, name, length))
            return option;
    return NULL;
}

const struct option *option_suggest(const char *name)
{
    struct spelling spelling = { .word = name };

    for (const struct option *option = option_table; option->name; option++)
        spelling_consider(&spelling, option->name);
    return spelling.best ? option_find(spelling.best, strlen(spelling.best)) : NULL;
}

static char *portable_value(const struct settings *settings, const struct option *option, const char *value)
{
    bool is_path = option->set == set_host_path || option->set == add_variable_file || option->set == set_trace_file ||
                   option->set == add_decoy;
    const char *profile = option->set == add_security_option ? seccomp_profile_of(value) : NULL;
    const char *named = is_path ? value : profile;
    char path[PATH_MAX];
    struct error ignored;

    if (!named || strcmp(named, "unconfined") == 0 || settings_host_path(settings, named, path, &ignored) < 0)
        return mem_strdup(value);
    return mem_format("%.*s%s", (int)(named - value), value, path);
}

int option_apply(struct settings *settings, const struct option *option, const char *value, struct error *error)
{
    if (option->set(settings, option, value, error) < 0)
        return -1;

    struct given_option *given = mem_resize(settings->given, (settings->given_count + 1) * sizeof(*given));
    if (!given)
        return error_set(error, "out of memory");
    settings->given = given;
    given += settings->given_count++;
    *given = (struct given_option){ option, portable_value(settings, option, value) };
    return given->value ? 0 : error_set(error, "out of memory");
}
