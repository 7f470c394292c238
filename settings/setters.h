/* The functions that the table of settings names, and what they share. */
#pragma once

#include "base/buffer.h"
#include "settings/table.h"

/* values.c: those that store into `flag->field`, and the simple ones. */
flag_setter set_switch, set_inverse_switch, set_host_path, set_size, set_duration, set_net;
flag_setter set_workspace_mode, set_on_conflict, set_name, set_directory, set_user, set_hostname, set_platform,
    set_on_finding;
flag_setter set_memory, set_cpus, set_task_limit, add_ulimit;
/* mounts.c */
flag_setter add_volume, add_tmpfs, add_decoy, add_glob;
/* variables.c */
flag_setter add_variable, add_variable_file;
/* security.c */
flag_setter add_capability, add_security_option;
/* testbed.c */
flag_setter add_trace, set_trace_file, add_injection;
/* policy_file.c */
flag_setter add_policy_file;

static inline void *field_of(struct settings *settings, const struct flag *flag)
{
    return (char *)settings + flag->field;
}

/* Replaces an owned string. */
int store_text(char **field, const char *text, struct error *error);
/* The FILE of seccomp=FILE, or NULL for another option. */
const char *seccomp_profile_of(const char *security_option);
/* Adds to `set` what strace's syntax names: "openat,%network", or all else after a '!'. Cuts up `text`. */
int call_set_parse(struct syscall_set *set, char *text, struct error *error);
/* Makes up a credential, of the kind that the path suggests. */
void decoy_write(struct buffer *content, const char *path);
