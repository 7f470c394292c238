/* One call of agentsentry-oci: runc's command line, with a few flags of our own. */
#pragma once

#include "base/error.h"
#include "support/strings.h"

enum oci_flag {
    /* Before the command. */
    FLAG_ROOT,
    FLAG_LOG,
    FLAG_LOG_FORMAT,
    FLAG_DEBUG,
    FLAG_SYSTEMD_CGROUP,
    FLAG_ROOTLESS,
    FLAG_AUDIT_DIR,
    FLAG_RUN_OPTION, /* any of those that `agentsentry run` has too; they collect in `run_options` */
    FLAG_HELP,
    FLAG_VERSION,
    /* After it. */
    FLAG_BUNDLE,
    FLAG_PID_FILE,
    FLAG_CONSOLE_SOCKET,
    FLAG_PRESERVE_FDS,
    FLAG_NO_PIVOT,
    FLAG_NO_NEW_KEYRING,
    FLAG_DETACH,
    FLAG_KEEP,
    FLAG_ALL,
    FLAG_FORCE,
    FLAG_FORMAT,
    FLAG_QUIET,
    FLAG_PROCESS,
    FLAG_TTY,
    FLAG_CWD,
    FLAG_ENV, /* collects in `variables` */
    FLAG_USER,
    FLAG_ADDITIONAL_GIDS, /* collects in `groups` */
    FLAG_CAP,             /* collects in `capabilities` */
    FLAG_NO_NEW_PRIVS,
    FLAG_RESOURCES,
    FLAG_MEMORY,
    FLAG_MEMORY_SWAP,
    FLAG_MEMORY_RESERVATION,
    FLAG_CPU_SHARE,
    FLAG_CPUSET_CPUS,
    FLAG_CPUSET_MEMS,
    FLAG_CPU_QUOTA,
    FLAG_CPU_PERIOD,
    FLAG_PIDS_LIMIT,
    FLAG_STATS,
    FLAG_INTERVAL,
    FLAG_COUNT,
};

#define FLAG_BIT(flag) (UINT64_C(1) << (flag))
#define GLOBAL_FLAGS (FLAG_BIT(FLAG_BUNDLE) - 1)

struct invocation {
    const char *flags[FLAG_COUNT]; /* NULL unless given; "" for a switch */
    struct strings run_options, variables, groups, capabilities;
    const char *id;
    char **operands; /* what follows the id; NULL-terminated */
};

/* Takes the flags at `*words` and moves past them. `allowed` is a set of FLAG_BIT(). Returns 0 or -1. */
int invocation_parse(struct invocation *call, char ***words, uint64_t allowed, struct error *error);
void invocation_free(struct invocation *call);

/* Prints the flags of a set, for --help. */
void invocation_print_flags(uint64_t flags);

/* Tells of a failure on standard error, and in the log from which engines take their message. */
void invocation_report(const struct invocation *call, const struct error *error);

/* A command returns its exit status, or -1 with `error` filled in. */
typedef int oci_command(const struct invocation *call, struct error *error);

oci_command oci_create, oci_run, oci_start, oci_exec, oci_kill, oci_pause, oci_resume, oci_update, oci_delete;
oci_command oci_state, oci_list, oci_ps, oci_events, oci_spec, oci_features;
