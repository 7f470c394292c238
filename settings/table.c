/* The settings of a sandbox: the flags of `run` and `mcp`, and the keys of a policy file. */
#include <string.h>

#include "base/memory.h"
#include "settings/policy_file.h"
#include "settings/setters.h"

#define FIELD(member) .field = offsetof(struct settings, member)
#define NET(reader) set_net, .read_net = net_policy_##reader
#define LIMIT(member) FIELD(policy.limits.member)

// clang-format off
const struct flag setting_table[] = {
    { "workspace", 0, FLAG_TEXT, "DIR", "the project's folder (default: here, or the git repository around it)",
      set_host_path, FIELD(workspace), .heading = "Files" },
    { "workspace-mode", 0, FLAG_TEXT, "hold|write|read|none", "what its writes do (default: hold them for review)",
      set_workspace_mode },
    { "name", 0, FLAG_TEXT, "NAME", "a separate sandbox, which later runs of that name go on from", set_name },
    { "rm", 0, FLAG_SWITCH, NULL, "drop this run's changes at exit", set_switch, FIELD(drop_changes) },
    { "on-conflict", 0, FLAG_TEXT, "host|held|markers", "start although a held file conflicts, with that version",
      set_on_conflict, .for_exec = true },
    { "rootfs", 0, FLAG_TEXT, "DIR", "another root tree in place of the host's", set_host_path, FIELD(rootfs) },
    { "read-only", 0, FLAG_SWITCH, NULL, "no writes outside the workspace, volumes and tmpfs",
      set_switch, FIELD(read_only) },
    { "volume", 'v', FLAG_LIST, "HOST:GUEST[:ro|:hold]", "grant a file, folder or socket; writes reach the host, unless held",
      add_volume },
    { "tmpfs", 0, FLAG_LIST, "PATH[:size=100m]", "an empty folder in memory", add_tmpfs },
    { "hide", 0, FLAG_LIST, "GLOB", "keep files of the workspace and volumes out of sight: 'data/**'",
      add_glob, FIELD(hides) },
    { "show", 0, FLAG_LIST, "GLOB", "show these files as they are, secrets and all: .env", add_glob, FIELD(shows) },

    { "env", 'e', FLAG_LIST, "NAME[=VALUE]", "set a variable, or pass yours on", add_variable,
      .heading = "The command", .for_exec = true, .is_secret = true },
    { "env-file", 0, FLAG_LIST, "FILE", "read variables from a file, one a line", add_variable_file,
      .for_exec = true },
    { "workdir", 'w', FLAG_TEXT, "DIR", "where the command starts", set_directory, .for_exec = true },
    { "user", 'u', FLAG_AMOUNT, "UID[:GID]", "who it is in the sandbox; 0 has no power on the host", set_user,
      .for_exec = true },
    { "hostname", 0, FLAG_TEXT, "HOST", "the sandbox's host name", set_hostname },
    { "interactive", 'i', FLAG_SWITCH, NULL, "keep standard input open, as it always is but under -d; `run -d` keeps it for `attach`", set_switch,
      FIELD(keeps_input),
      .for_exec = true },
    { "tty", 't', FLAG_SWITCH, NULL, "give it a terminal even if you have none", set_switch, FIELD(force_terminal),
      .for_exec = true },

    { "network", 0, FLAG_TEXT, "none|host", "no way out (default), or all TCP and UDP", NET(set_mode),
      .alias = "net", .heading = "Network" },
    { "allow-net", 0, FLAG_LIST, "HOST[:PORT]", "grant a name, *.name, an address, a block or localhost:PORT",
      NET(add_grant) },
    { "add-host", 0, FLAG_LIST, "NAME:ADDRESS", "resolve a name to this address; grants nothing", NET(add_host) },
    { "dns", 0, FLAG_LIST, "ADDRESS[:PORT]", "the name server to ask for granted names", NET(add_name_server) },
    { "publish", 'p', FLAG_LIST, "[[ADDRESS:][HOSTPORT]:]PORT", "publish a guest's port, on 127.0.0.1 unless told",
      NET(add_publication) },

    { "memory", 'm', FLAG_AMOUNT, "SIZE", "resident memory, memory files included (default: half the host's)",
      set_memory, .heading = "Limits" },
    { "cpus", 0, FLAG_AMOUNT, "NUMBER", "CPU time, in CPUs", set_cpus },
    { "pids-limit", 0, FLAG_AMOUNT, "N", "processes and threads (default: 4096)", set_task_limit },
    { "ulimit", 0, FLAG_LIST, "NAME=SOFT[:HARD]", "a resource limit, such as nofile=64:64", add_ulimit },
    { "timeout", 0, FLAG_AMOUNT, "DURATION", "end it after this long, with status 124",
      set_duration, LIMIT(timeout_ns), .for_exec = true },
    { "disk-limit", 0, FLAG_AMOUNT, "SIZE", "bytes written to disk, then ENOSPC", set_size, LIMIT(disk_bytes) },
    { "disk-rate", 0, FLAG_AMOUNT, "SIZE", "bytes written to disk per second",
      set_size, LIMIT(disk_bytes_per_second) },
    { "net-rate", 0, FLAG_AMOUNT, "SIZE", "network bytes per second, each way",
      set_size, FIELD(policy.net.bytes_per_second) },
    { "output-limit", 0, FLAG_AMOUNT, "SIZE", "bytes of output, then the run ends", set_size, LIMIT(output_bytes) },

    { "cap-add", 0, FLAG_LIST, "CAP", "give the guest a capability within the sandbox, or ALL",
      add_capability, FIELD(policy.identity.added_capabilities), .heading = "Privileges" },
    { "cap-drop", 0, FLAG_LIST, "CAP", "take a capability away, or ALL",
      add_capability, FIELD(dropped_capabilities) },
    { "security-opt", 0, FLAG_LIST, "OPTION", "no-new-privileges, seccomp=FILE in Docker's format, or outer-layers=none",
      add_security_option },

    { "policy", 0, FLAG_LIST, "FILE", "these settings as JSON; flags add to them", add_policy_file,
      .heading = "Policies and records", .flag_only = true },
    { "learn", 0, FLAG_TEXT, "FILE", "write the smallest policy that covers this run",
      set_host_path, FIELD(learn_file), .flag_only = true },
    { "result", 0, FLAG_TEXT, "FILE", "write how it ended, as JSON", set_host_path, FIELD(result_file),
      .for_exec = true },
    { "audit", 0, FLAG_TEXT, "FILE", "log what the guests do, as JSON Lines", set_host_path, FIELD(audit_file) },
    { "quiet", 'q', FLAG_SWITCH, NULL, "print nothing of our own but errors", set_switch, FIELD(quiet),
      .for_exec = true },

    { "trace", 0, FLAG_OPTIONAL, "SET", "show syscalls as strace does: all, or a set such as openat,%network",
      add_trace, .heading = "Testbed" },
    { "trace-file", 0, FLAG_TEXT, "FILE", "write the trace there; as JSON Lines if the name ends in .jsonl",
      set_trace_file, FIELD(trace_file) },
    { "inject", 0, FLAG_LIST, "SPEC", "make calls fail or lag, as in mkdir:error=ENOSPC:when=3", add_injection },
    { "decoy", 0, FLAG_LIST, "PATH", "plant a fake credential there, and report who opens it", add_decoy },
    { "on-finding", 0, FLAG_TEXT, "log|kill", "go on after a finding (default), or end the run with status 137",
      set_on_finding },

    { "platform", 0, FLAG_TEXT, "notify|ptrace", "how calls are trapped (default: the best that the host offers)",
      set_platform, .heading = "Engine" },
    { "no-fast-path", 0, FLAG_SWITCH, NULL, "answer every call in the sentry",
      set_inverse_switch, FIELD(policy.fast_path) },
    { 0 },
};
// clang-format on

const struct flag *setting_find(const char *name)
{
    char key[LONGEST_POLICY_KEY];

    for (const struct flag *flag = setting_table; flag->name; flag++)
        if (strcmp(name, flag->name) == 0 || strcmp(name, policy_file_key(flag, key)) == 0)
            return flag;
    return NULL;
}

static char *portable_value(const struct settings *settings, const struct flag *flag, const char *value)
{
    bool is_path = flag->set == set_host_path || flag->set == add_variable_file || flag->set == set_trace_file ||
                   flag->set == add_decoy;
    const char *profile = flag->set == add_security_option ? seccomp_profile_of(value) : NULL;
    const char *named = is_path ? value : profile;
    char path[PATH_MAX];
    struct error ignored;

    if (!named || strcmp(named, "unconfined") == 0 || settings_host_path(settings, named, path, &ignored) < 0)
        return mem_strdup(value);
    return mem_format("%.*s%s", (int)(named - value), value, path);
}

int setting_apply(struct settings *settings, const struct flag *flag, const char *value, struct error *error)
{
    AUTO_FREE char *copy = mem_strdup(value);

    if (!copy)
        return error_set(error, "out of memory");
    if (flag->set(settings, flag, copy, error) < 0)
        return -1;

    char *portable = MAKE_ROOM(settings->given, settings->given_count) ? portable_value(settings, flag, value) : NULL;
    if (!portable)
        return error_set(error, "out of memory");
    settings->given[settings->given_count++] = (struct given_flag){ flag, portable };
    return 0;
}
