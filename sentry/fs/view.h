/* The guest's whole mount tree, built from the policy's mount list. */
#pragma once

#include "base/macros.h"

struct error;
struct kernel;
struct superblock;

/* Mounts every entry of kernel->policy->mounts, reaching the host through kernel->config->file_gofer_fd. */
int view_init(struct kernel *kernel, struct error *error);

/* Unmounts everything. Held changes need no flush: each reached the disk as it was made. */
void view_destroy(struct kernel *kernel);

/* Makes every edit that the host has made so far visible, as it must be before a later `exec`. Cheap. */
void view_refresh(struct kernel *kernel);

/* Which of the policy's mounts a filesystem is. False for one that a guest mounted. */
bool view_find_mount(const struct kernel *kernel, const struct superblock *filesystem, uint32_t *index);
