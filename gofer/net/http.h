/* Rewriting a guest's plain HTTP request for a proxy that opens no tunnel to port 80. */
#pragma once

#include "base/buffer.h"

/*
 * Appends the request that asks a proxy for the same path at `target` (HOST:PORT) and then to close, and gives the
 * length of the body that follows. `head` ends with its empty line.
 *
 * The proxy must see one request, for that target alone, and never echo `authorization`. So this fails on TRACE,
 * CONNECT, a target that is no path, a chunked body, and anything that two parsers might read differently.
 */
MUST_USE bool http_rewrite_request(const char *head, const char *target, const char *authorization,
                                   struct buffer *request, uint64_t *body_size);
