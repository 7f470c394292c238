/* What the user asked of a sandbox, by flags and policy files. launcher/view/ turns it into a complete policy. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "policy/policy.h"
#include "support/strings.h"

/* In the order of the choices of --workspace-mode. */
enum workspace_mode {
    WORKSPACE_HOLD,
    WORKSPACE_WRITE,
    WORKSPACE_READ,
    WORKSPACE_NONE,
};

struct flag;

/* One setting as it was given, but with an absolute path for a relative one. */
struct given_flag {
    const struct flag *flag;
    char *value;
};

/* Strings are owned, and NULL unless they were given. Host paths are absolute. */
struct settings {
    /* Limits, the network, capabilities and the platform are final here. So far its mounts are -v and --tmpfs alone. */
    struct policy policy;

    char *workspace;
    enum workspace_mode workspace_mode;
    char *name;
    bool drop_changes;
    enum on_conflict on_conflict;
    char *rootfs;
    bool read_only;
    struct strings hides, shows;

    struct strings file_variables;    /* NAME=VALUE, from --env-file */
    struct strings variables;         /* from -e, which wins */
    struct strings callers_variables; /* our own, once a bare NAME has needed them */
    char *directory;
    char *user;
    bool force_terminal;

    uint64_t dropped_capabilities;
    char *seccomp_profile;

    struct strings policy_files;
    char *result_file, *audit_file, *learn_file, *trace_file;
    bool quiet;
    bool is_detached, keeps_input; /* -d, and -i beside it */
    bool is_lasting;               /* the sandbox serves one command after another, and outlives each */

    struct given_flag *given; /* in order, for --learn */
    size_t given_count;

    struct strings doubts; /* settings that may not mean what the user thinks, for invocation_apply() to say */
    char *base_folder;     /* while a policy file is read: where its relative paths start */
};

/* Sets the defaults. */
void settings_init(struct settings *settings);
void settings_free(struct settings *settings);

/* Makes a host path absolute: from $HOME after "~/", or else from the policy file's folder or the current directory. */
int settings_host_path(const struct settings *settings, const char *text, char path[static PATH_MAX],
                       struct error *error);
