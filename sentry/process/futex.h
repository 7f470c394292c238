/*
 * The futexes whose words hold thread ids. Those are the sentry's ids, which the host cannot interpret, so their rules
 * are applied here, while the sleeping and waking stay plain host futex calls. All of these park, on the task's fiber.
 */
#pragma once

#include "platform/platform.h"

struct task;

/* As a task leaves its address space: marks the robust mutexes that it holds, and clears its thread id word. */
void futex_release_all(struct task *task);

/* Priority-inheritance mutexes, without the inheritance. `deadline` is on `clock`. Each returns 0 or Linux's error. */
int futex_lock_pi(struct task *task, guest_addr word, clockid_t clock, int64_t deadline);
int futex_trylock_pi(struct task *task, guest_addr word);
int futex_unlock_pi(struct task *task, guest_addr word);
