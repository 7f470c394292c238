/*
 * System V shared memory. A segment is a memory file, and attaching it is a shared mapping. Since munmap runs on the
 * host, an attachment counts until shmdt, exec or exit, or until another is made in its place.
 */
#pragma once

#include <sys/shm.h>

#include "platform/platform.h"

struct kernel;
struct mm;
struct task;

#define SHM_MAX_SEGMENTS 4096
#define SHM_MAX_BYTES (UINT64_MAX - (1 << 24))

/* As the syscalls. The last two park. */
int shm_get(struct task *task, key_t key, uint64_t size, int flags);
int shm_control(struct task *task, int id, int command, guest_addr buffer);
long shm_attach(struct task *task, int id, guest_addr address, int flags);
int shm_detach(struct task *task, guest_addr address);

/* For fork, which may give -ENOMEM, and for the end of an address space. */
int shm_copy_attachments(struct mm *to, const struct mm *from);
void shm_drop_attachments(struct mm *mm);
void shm_destroy_all(struct kernel *kernel);
