/* The functions that the table of settings names. */
#pragma once

#include "settings/table.h"

/* values.c: those that store into `flag->field`, and the simple ones. */
flag_setter set_switch, set_inverse_switch, set_nothing, set_host_path, set_size, set_duration;
flag_setter set_workspace_mode, set_name, set_directory, set_user, set_hostname, set_platform;
flag_setter set_memory, set_cpus, set_task_limit, add_ulimit;
flag_setter set_network, add_net_grant, add_host_entry, add_name_server, add_publication;

/* mounts.c */
flag_setter add_volume, add_tmpfs, add_hide, add_show;

/* variables.c */
flag_setter add_variable, add_variable_file;

/* security.c */
flag_setter add_capability, drop_capability, add_security_option;
/* The FILE of seccomp=FILE, or NULL for another option. */
const char *seccomp_profile_of(const char *security_option);

/* policy_file.c */
flag_setter add_policy_file;

/* Replaces an owned string. */
int store_text(char **field, const char *text, struct error *error);
