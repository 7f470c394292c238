/*
 * What config.json asks of the host process. Engines reach a container's network, IPC and UTS namespaces through its
 * pid, so the launcher enters those. Its mounts and processes exist only in the sentry.
 */
#pragma once

#include "cli/oci/config.h"

/* Refuses by name the namespaces and sysctls that cannot be honoured. */
int isolation_check(const json_t *config, struct error *error);

/* Enters the namespaces, and sets the host name, the sysctls and the out-of-memory score. */
int isolation_enter(const json_t *config, struct error *error);

/* Puts this process, and so the sentry, the gofers and the guests, under the AppArmor profile or SELinux label. */
int isolation_take_label(const json_t *config, struct error *error);
