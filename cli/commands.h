/* The commands of agentsentry, which cli/main.c has the table of. */
#pragma once

#include "cli/options/invocation.h"

command_main command_run, command_exec, command_mcp, command_report, command_testbed;
command_main command_ls, command_diff, command_apply, command_discard, command_log, command_undo, command_prune;
command_main command_attach, command_logs, command_stop, command_wait, command_order;
command_main command_stats, command_watch, command_port, command_copy;
command_main command_install;
command_main command_doctor, command_syscalls, command_surface;
