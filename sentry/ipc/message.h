/* System V message queues. In the guest a message is a long, its type, and then its text. */
#pragma once

#include <sys/msg.h>

#include "sentry/task/guest.h"

struct ipc;

/* kernel.msgmax, kernel.msgmnb and kernel.msgmni */
#define MESSAGE_BYTES_MAX 8192
#define MESSAGE_QUEUE_BYTES 16384
#define MESSAGE_QUEUES_MAX 32000

/* msgget and msgctl. Neither waits. */
int message_queue_get(struct task *task, key_t key, int flags);
long message_queue_control(struct task *task, int id, int command, guest_addr argument);

/* msgsnd and msgrcv. Both wait unless IPC_NOWAIT. */
long message_queue_send(struct task *task, int id, guest_addr from, size_t size, int flags);
long message_queue_receive(struct task *task, int id, guest_addr to, size_t size, long type, int flags);

void message_queues_destroy(struct ipc *ipc);
