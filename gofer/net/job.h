/*
 * A job serves one request, as straight-line code on a fiber of its own, so a peer that stalls holds up nothing else.
 * Errors are negative errnos. Whatever waits gives -ECANCELED once the sentry has cancelled the job.
 */
#pragma once

#include <poll.h>

#include "base/fiber.h"
#include "base/hash.h"
#include "gofer/protocol/net.h"

struct net_gofer;

struct job_request {
    enum net_request kind;
    uint64_t id;
    enum net_transport transport;
    char name[NET_NAME_SIZE]; /* normalised, or empty */
    struct net_endpoint endpoint;
    struct net_unix_request local;
    uint32_t number;    /* a publication's index, or a DNS type */
    uint64_t source_id; /* the job that holds the port to send UDP from, or the socket to accept on; or 0 */
    bool ipv6_only;
};

struct job {
    struct net_gofer *gofer;
    struct job_request request;
    MAY_WAIT int (*serve)(struct job *job);
    struct publication *publication; /* of a job that publishes a port */
    const int *unix_listener;        /* of a job that holds a Unix socket's name */
    struct fiber *fiber;
    struct hash_node node;
    bool is_cancelled, has_replied;
    bool holds_guest_bytes; /* it relays, and ends by itself once the guest's side has closed */
};

/* What `serve` returns is the reply, unless it has replied itself. */
MUST_USE int job_start(struct net_gofer *gofer, const struct job_request *request,
                       MAY_WAIT int (*serve)(struct job *job));
/* NULL if none has this id. */
struct job *job_find(const struct net_gofer *gofer, uint64_t id);
void job_cancel(struct net_gofer *gofer, uint64_t id);
/* The sentry has gone. Stops the loop as soon as the relays have passed on what the guests sent last. */
void jobs_wind_down(struct net_gofer *gofer);

/* `fd` may be -1, and stays the caller's. */
void send_reply(struct net_gofer *gofer, uint64_t id, int result, const void *payload, size_t size, int fd);
void job_reply(struct job *job, int result, const void *payload, size_t size, int fd);

#define JOB_POLL_MAX 16

/* As poll, negative descriptors too. Returns 0 once any `revents` is set, or -ETIMEDOUT. */
MUST_USE int job_poll(struct job *job, struct pollfd *fds, size_t count, int64_t deadline);
MUST_USE int job_wait(struct job *job, int fd, short events, int64_t deadline);
/* A short rest, for when there is no event to wait on. Returns 0 afterwards. */
MUST_USE int job_pause(struct job *job);

MUST_USE int job_send_all(struct job *job, int fd, const void *bytes, size_t size, int64_t deadline);
/* -ECONNRESET if the stream ends first. */
MUST_USE int job_receive_all(struct job *job, int fd, void *bytes, size_t size, int64_t deadline);
