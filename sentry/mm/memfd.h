/* The files of memfd_create: memory files that are in no folder, and can be sealed. */
#pragma once

#include <sys/mman.h>

struct file;
struct task;

#ifndef MFD_EXEC
#define MFD_NOEXEC_SEAL 0x8
#define MFD_EXEC 0x10
#endif

#define MEMFD_NAME_SIZE 250

/* `flags` are MFD_* that the caller has checked. Hands back a reference. 0 or -ENOMEM. */
int memfd_new(struct task *task, const char *name, unsigned flags, struct file **result);
