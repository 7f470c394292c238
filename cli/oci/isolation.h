/*
 * What config.json asks of the host process. Engines reach a container's network, IPC and UTS namespaces through its
 * pid, so the stand-in enters those before it forks the launcher. Its processes exist only in the sentry, and for its
 * mounts see mirror.h.
 */
#pragma once

#include "cli/oci/config.h"

/* Refuses by name the namespaces and sysctls that cannot be honoured. */
int isolation_check(const json_t *config, struct error *error);

/* The entry of linux.namespaces with this type, or NULL. */
const json_t *isolation_find(const json_t *config, const char *type);

/* Enters the namespaces, and sets the host name, the sysctls and the out-of-memory score. */
int isolation_enter(const json_t *config, struct error *error);

/* Puts this process, and so the sentry, the gofers and the guests, under the AppArmor profile or SELinux label. */
int isolation_take_label(const json_t *config, struct error *error);
