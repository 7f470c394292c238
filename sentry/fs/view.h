/* The guest's whole mount tree, built from the policy's mount list. */
#pragma once

struct error;
struct kernel;

/* Mounts every entry of kernel->policy->mounts, reaching the host through kernel->config->file_gofer_fd. */
int view_init(struct kernel *kernel, struct error *error);

/* Unmounts everything. Held changes need no flush: each reached the disk as it was made. */
void view_destroy(struct kernel *kernel);

/* Makes every edit that the host has made so far visible, as it must be before a later `exec`. Cheap. */
void view_refresh(struct kernel *kernel);
