/* System V semaphores. SEM_UNDO adjustments belong to a process, and all of its threads share them. */
#pragma once

#include <sys/sem.h>

#include "sentry/task/guest.h"

struct ipc;
struct process;

/* kernel.sem */
#define SEMAPHORES_PER_SET_MAX 32000
#define SEMAPHORE_OPERATIONS_MAX 500
#define SEMAPHORE_SETS_MAX 32000

/* semget and semctl. Neither waits. */
int semaphore_get(struct task *task, key_t key, int count, int flags);
long semaphore_control(struct task *task, int id, int number, int command, uint64_t argument);

/* Does all of the operations at once, waiting until that is possible. -EAGAIN at the deadline; -EINTR, never a restart.
 */
int semaphore_operate(struct task *task, int id, const struct sembuf *operations, size_t count, int64_t deadline);

/* Applies a process's adjustments. */
void semaphores_undo(struct process *process);
void semaphores_destroy(struct ipc *ipc);
