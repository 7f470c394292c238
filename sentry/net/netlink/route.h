/* Answers to netlink requests. Nothing here knows of sockets or tasks. */
#pragma once

#include "base/buffer.h"

struct interface_table;

struct netlink_asker {
    const struct interface_table *interfaces;
    int protocol;
    uint32_t port;
    bool caps_errors; /* NETLINK_CAP_ACK: an error does not quote the request's body */
};

/*
 * Answers the first request in `bytes`, by appending one datagram's worth of messages to `answer`, or nothing. Returns
 * the bytes that the request took, or 0 if no whole request is there.
 */
size_t netlink_answer(const struct netlink_asker *asker, const uint8_t *bytes, size_t size, struct buffer *answer);
