/*
 * The folders above the workspace have the names of the user's own, but the sandbox only invents them. A file that was
 * moved there would leave the workspace and never reach the host. So they are frozen: read-only, in a mount that is
 * not.
 */
#pragma once

#include "sentry/vfs/mount.h"

/*
 * Freezes each invented folder above the mount, with the invented folders beneath those. It leaves out the folders of
 * $HOME whose names begin with a dot, and all in them, since tools keep their own files there.
 */
void freeze_folders_above(const struct mount *mount);
/* Whether it is such a folder, or a name in one. */
bool path_is_frozen(const struct path *path);
