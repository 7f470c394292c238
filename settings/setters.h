/* The functions that the option table names. */
#pragma once

#include "settings/options.h"

/* values.c: those that store into `option->field`, and the simple ones. */
option_setter set_switch, set_inverse_switch, set_nothing, set_host_path, set_size, set_duration;
option_setter set_workspace_mode, set_name, set_directory, set_user, set_hostname, set_platform;
option_setter set_memory, set_cpus, set_task_limit, add_ulimit;
option_setter set_network, add_net_grant, add_host_entry, add_name_server, add_publication;

/* mounts.c */
option_setter add_volume, add_tmpfs, add_hide, add_show;

/* variables.c */
option_setter add_variable, add_variable_file;

/* security.c */
option_setter add_capability, drop_capability, add_security_option;
/* The FILE of seccomp=FILE, or NULL for another option. */
const char *seccomp_profile_of(const char *security_option);

/* policy_file.c */
option_setter add_policy_file;

/* Replaces an owned string. */
int store_text(char **field, const char *text, struct error *error);
