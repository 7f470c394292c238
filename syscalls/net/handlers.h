/* The socket calls, and the copying of addresses that they share. */
#pragma once

#include "sentry/net/socket/socket.h"
#include "syscalls/table.h"

#include "syscalls/net/rows.def"

MUST_USE int copy_address_from_guest(struct task *task, struct socket_address *address, guest_addr from, int length);
/* Writes as much as fits the socklen_t at `length`, and then the whole length there. */
MUST_USE int copy_address_to_guest(struct task *task, guest_addr to, guest_addr length,
                                   const struct socket_address *address);
