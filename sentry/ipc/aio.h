/*
 * Linux's asynchronous I/O. As with buffered files there, a read, write or sync is done by the time that it has been
 * submitted; only a poll stays pending. A context is named by the address of a page that holds no ring of events, so
 * libaio asks for them by syscall.
 */
#pragma once

#include <linux/aio_abi.h>

#include "sentry/task/guest.h"

struct aio_context;
struct process;

/* fs.aio-max-nr */
#define AIO_EVENTS_MAX 65536

/* Both park, to map and unmap the page. */
int aio_create(struct task *task, uint32_t events, uint64_t *id);
int aio_destroy(struct task *task, uint64_t id);

/* A new reference, or NULL. */
struct aio_context *aio_find(const struct task *task, uint64_t id);
void aio_put_at_exit(struct aio_context **context);
#define AUTO_AIO CLEANUP(aio_put_at_exit)

/* Starts the request that is at `address`. May wait. */
int aio_submit(struct task *task, struct aio_context *context, guest_addr address);
/* -EINPROGRESS if the request was pending, and will now show as an event; otherwise -EINVAL. */
int aio_cancel(struct aio_context *context, guest_addr address);
/* Waits for `least` events, and writes at most `most`. Returns how many, or -EINTR if a signal came before any. */
long aio_collect(struct task *task, struct aio_context *context, long least, long most, guest_addr to,
                 int64_t deadline);

void aio_forget_process(struct process *process);
