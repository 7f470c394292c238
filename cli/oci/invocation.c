#include "cli/oci/invocation.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "cli/oci/container.h"
#include "support/json.h"
#include "support/say.h"

struct flag_row {
    enum oci_flag flag;
    char letter;
    const char *name;
    const char *value_name; /* NULL for a switch */
    const char *help;
};

// clang-format off
static const struct flag_row flag_rows[] = {
    { FLAG_ROOT, 0, "root", "DIR", "where containers' state is kept" },
    { FLAG_LOG, 0, "log", "FILE", "also write errors here" },
    { FLAG_LOG_FORMAT, 0, "log-format", "text|json", "the format of that log" },
    { FLAG_DEBUG, 0, "debug", NULL, "taken for runc's sake; there is no more to say" },
    { FLAG_SYSTEMD_CGROUP, 0, "systemd-cgroup", NULL, "cgroupsPath is SLICE:PREFIX:NAME, and systemd makes it" },
    { FLAG_ROOTLESS, 0, "rootless", "auto|true|false", "taken for runc's sake; cgroups are used where they can be" },
    { FLAG_AUDIT_DIR, 0, "audit-dir", "DIR", "log what each container does, in DIR/ID.jsonl" },
    { FLAG_RUN_OPTION, 0, "allow-net", "HOST[:PORT]", "let containers connect only to what is granted; repeatable" },
    { FLAG_RUN_OPTION, 0, "policy", "FILE", "a policy file with network settings, a time-out or a platform" },
    { FLAG_RUN_OPTION, 0, "on-finding", "log|kill", "go on after hostile behaviour (default), or end the container" },
    { FLAG_RUN_OPTION, 0, "platform", "notify|ptrace", "how syscalls are trapped" },
    { FLAG_RUN_OPTION, 0, "security-opt", "OPTION", "outer-layers=none: run with neither namespaces nor Landlock" },
    { FLAG_HELP, 'h', "help", NULL, "show this" },
    { FLAG_VERSION, 'v', "version", NULL, "show the version" },
    { FLAG_BUNDLE, 'b', "bundle", "DIR", "the folder with config.json; default: the current one" },
    { FLAG_PID_FILE, 0, "pid-file", "FILE", "write the host process's id here" },
    { FLAG_CONSOLE_SOCKET, 0, "console-socket", "SOCKET", "send the terminal's master here" },
    { FLAG_PRESERVE_FDS, 0, "preserve-fds", "0", "only the standard streams can be passed" },
    { FLAG_NO_PIVOT, 0, "no-pivot", NULL, "always so: nothing is mounted on the host" },
    { FLAG_NO_NEW_KEYRING, 0, "no-new-keyring", NULL, "always so: guests have no keyring" },
    { FLAG_DETACH, 'd', "detach", NULL, "do not wait for it to end" },
    { FLAG_KEEP, 0, "keep", NULL, "do not delete the container when it ends" },
    { FLAG_ALL, 'a', "all", NULL, "signal every process of the container" },
    { FLAG_FORCE, 'f', "force", NULL, "kill it first if it is running" },
    { FLAG_FORMAT, 'f', "format", "table|json", "how to print" },
    { FLAG_QUIET, 'q', "quiet", NULL, "print only ids" },
    { FLAG_PROCESS, 'p', "process", "FILE", "the process, as in config.json" },
    { FLAG_TTY, 't', "tty", NULL, "give it a terminal" },
    { FLAG_CWD, 0, "cwd", "DIR", "where it starts" },
    { FLAG_ENV, 'e', "env", "NAME=VALUE", "set a variable; repeatable" },
    { FLAG_USER, 'u', "user", "UID[:GID]", "who it runs as" },
    { FLAG_ADDITIONAL_GIDS, 'g', "additional-gids", "GID", "one more group; repeatable" },
    { FLAG_CAP, 'c', "cap", "CAP_NAME", "one more capability; repeatable" },
    { FLAG_NO_NEW_PRIVS, 0, "no-new-privs", NULL, "set-user-id programs gain it nothing" },
    { FLAG_RESOURCES, 'r', "resources", "FILE", "linux.resources, as in config.json; - is standard input" },
    { FLAG_MEMORY, 0, "memory", "SIZE", "the memory limit, or -1" },
    { FLAG_MEMORY_SWAP, 0, "memory-swap", "SIZE", "the limit on memory and swap together, or -1" },
    { FLAG_MEMORY_RESERVATION, 0, "memory-reservation", "SIZE", "the soft limit on memory, or -1" },
    { FLAG_CPU_SHARE, 0, "cpu-share", "N", "its weight beside other containers; 1024 is usual" },
    { FLAG_CPUSET_CPUS, 0, "cpuset-cpus", "LIST", "the CPUs that it may use, as 0-3,6" },
    { FLAG_CPUSET_MEMS, 0, "cpuset-mems", "LIST", "the memory nodes that it may use" },
    { FLAG_CPU_QUOTA, 0, "cpu-quota", "MICROSECONDS", "CPU time in each period, or -1" },
    { FLAG_CPU_PERIOD, 0, "cpu-period", "MICROSECONDS", "the length of a period" },
    { FLAG_PIDS_LIMIT, 0, "pids-limit", "N", "the most tasks, or -1" },
    { FLAG_STATS, 0, "stats", NULL, "print the figures once" },
    { FLAG_INTERVAL, 0, "interval", "DURATION", "between figures; default: 5s" },
};
// clang-format on

/* As with runc, one dash does as well as two. */
static const struct flag_row *find_flag(const char *word, uint64_t allowed)
{
    const char *name = word + (word[1] == '-' ? 2 : 1);
    size_t length = strcspn(name, "=");

    for (const struct flag_row *row = flag_rows; row < flag_rows + ARRAY_SIZE(flag_rows); row++) {
        bool matches =
            length == 1 ? *name == row->letter : strlen(row->name) == length && !memcmp(name, row->name, length);
        if (matches && allowed & FLAG_BIT(row->flag))
            return row;
    }
    return NULL;
}

static void set_flag(struct invocation *call, const struct flag_row *row, const char *value)
{
    call->flags[row->flag] = row->value_name || !value || strcmp(value, "false") != 0 ? (value ? value : "") : NULL;
    if (row->flag == FLAG_ENV)
        strings_add(&call->variables, value);
    if (row->flag == FLAG_ADDITIONAL_GIDS)
        strings_add(&call->groups, value);
    if (row->flag == FLAG_CAP)
        strings_add(&call->capabilities, value);
    if (row->flag == FLAG_RUN_OPTION)
        strings_adopt(&call->run_options, mem_format("--%s=%s", row->name, value));
}

int invocation_parse(struct invocation *call, char ***words, uint64_t allowed, struct error *error)
{
    while (**words && (**words)[0] == '-' && (**words)[1]) {
        const char *word = *(*words)++;
        if (strcmp(word, "--") == 0)
            break;
        const struct flag_row *row = find_flag(word, allowed);
        if (!row)
            return error_set(error, "unknown flag %s; `agentsentry-oci --help` lists the commands and flags", word);
        const char *equals = strchr(word, '=');
        if (row->value_name && !equals && !**words)
            return error_set(error, "%s needs a value: %s", word, row->value_name);
        set_flag(call, row, equals ? equals + 1 : row->value_name ? *(*words)++ : NULL);
    }
    bool is_short =
        call->variables.failed || call->groups.failed || call->capabilities.failed || call->run_options.failed;
    return is_short ? error_set(error, "out of memory") : 0;
}

void invocation_free(struct invocation *call)
{
    strings_free(&call->run_options);
    strings_free(&call->variables);
    strings_free(&call->groups);
    strings_free(&call->capabilities);
}

void invocation_print_flags(uint64_t flags)
{
    const int column = 36;

    for (const struct flag_row *row = flag_rows; row < flag_rows + ARRAY_SIZE(flag_rows); row++) {
        if (!(flags & FLAG_BIT(row->flag)))
            continue;
        int width = row->letter ? printf("  -%c, ", row->letter) : printf("      ");
        width += printf("--%s %s", row->name, row->value_name ? row->value_name : "");
        printf("%*s%s\n", MAX(column - width, 1), "", row->help);
    }
}

void invocation_report(const struct invocation *call, const struct error *error)
{
    const char *format = call->flags[FLAG_LOG_FORMAT];
    AUTO_BUFFER struct buffer line = { 0 };

    say("%s", error->message);
    AUTO_CLOSE int log =
        call->flags[FLAG_LOG] ? open(call->flags[FLAG_LOG], O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
    if (log < 0)
        return;
    if (format && strcmp(format, "json") == 0) {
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
