/* The commands of the program. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

typedef int command_main(int argc, char **argv);

/* In place of a status: have the help printed. */
#define COMMAND_WANTS_HELP (-1)

command_main command_run, command_exec, command_mcp, command_report, command_testbed;
command_main command_ls, command_diff, command_apply, command_discard;
command_main command_install;
command_main command_doctor, command_syscalls, command_surface, command_schema;
