/* The "process" of config.json, or of `exec --process`, as a command for the sentry. */
#pragma once

#include "cli/oci/config.h"
#include "gofer/protocol/launcher.h"

/* Starts zeroed. The command borrows from the JSON. */
struct oci_process {
    struct command command;
    struct strings arguments, environment;
    bool wants_terminal;
    unsigned short rows, columns;
};

int oci_process_read(struct oci_process *process, const json_t *given, const char *rootfs, struct error *error);
void oci_process_free(struct oci_process *process);

/*
 * Gives this process, which leads a session, a new pty as its terminal and its standard streams, and sends the
 * master to the engine that listens on `socket_path`.
 */
int oci_process_take_console(const struct oci_process *process, const char *socket_path, struct error *error);

/* Does nothing without a path. */
int write_pid_file(const char *path, pid_t pid, struct error *error);
