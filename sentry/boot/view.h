/* The guest's whole mount tree, built from the policy's mount list. */
#pragma once

#include "base/macros.h"

struct error;
struct kernel;

/* Mounts every entry of kernel->policy->mounts, reaching the host through kernel->config->file_gofer_fd. */
int view_init(struct kernel *kernel, struct error *error);

/* Unmounts everything. Held changes need no flush: each reached the disk as it was made. */
void view_destroy(struct kernel *kernel);
