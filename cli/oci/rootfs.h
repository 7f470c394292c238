/* Looking into a container's root from the host. No link in it can lead out. */
#pragma once

#include "base/macros.h"

/* An O_PATH descriptor, or a negative errno. */
int rootfs_open(const char *rootfs, const char *guest_path);

/* Like mkdir -p, but the last name may be an empty file. Returns 0 or a negative errno. */
int rootfs_make(const char *rootfs, const char *guest_path, bool is_file);

/* The user's home folder from the image's /etc/passwd, or "/". For mem_free(); NULL when out of memory. */
char *rootfs_home_of(const char *rootfs, uint32_t uid);
