/* The commands of agentsentry-oci, which cli/oci/main.c has the table of. */
#pragma once

#include "cli/options/invocation.h"

command_main oci_create, oci_run, oci_start, oci_exec, oci_kill, oci_pause, oci_resume, oci_update, oci_delete;
command_main oci_state, oci_list, oci_ps, oci_events, oci_spec, oci_features;
