#include "gofer/net/relay.h"

#include "base/host.h"
#include "base/memory.h"
#include "gofer/net/state.h"

#define RELAY_BUFFER (64 * KIB)
#define DATAGRAMS_PER_TURN 64

struct direction {
    uint8_t bytes[RELAY_BUFFER];
    size_t start, end;
    uint64_t allowance;
    bool has_ended;
};

int relay_reply_with_pair(struct job *job, int type, const void *payload, size_t size)
{
    int ends[2];

    if (socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends) < 0)
        return -errno;
    job_reply(job, 0, payload, size, ends[1]);
    close_variable(&ends[1]);
    return ends[0];
}

static bool wants_input(const struct direction *direction)
{
    return !direction->has_ended && direction->start == direction->end;
}

static bool has_output(const struct direction *direction)
{
    return !direction->has_ended && direction->start < direction->end;
}

/* Plain recv() drops any descriptor that came with the bytes. */
static void advance(struct direction *direction, int from, int to)
{
    if (wants_input(direction)) {
        long size = host_result(recv(from, direction->bytes, MIN(RELAY_BUFFER, direction->allowance), 0));
        direction->start = 0;
        direction->end = MAX(size, 0);
        direction->allowance -= direction->end;
        direction->has_ended = size <= 0 && size != -EAGAIN;
        if (direction->has_ended)
            shutdown(to, SHUT_WR);
    }
    if (has_output(direction)) {
        size_t left = direction->end - direction->start;
        long sent = host_result(send(to, direction->bytes + direction->start, left, MSG_NOSIGNAL));
        direction->start += MAX(sent, 0);
        direction->has_ended = sent < 0 && sent != -EAGAIN;
    }
    direction->has_ended |= direction->allowance == 0 && !has_output(direction);
}

int relay_stream(struct job *job, int guest, int host, uint64_t upload_limit)
{
    AUTO_FREE struct direction *from = mem_alloc_array(2, sizeof(*from));
    const int fds[2] = { guest, host };
    bool has_hung_up[2] = { false, false };
    int result = 0;

    if (!from)
        return -ENOMEM;
    job->holds_guest_bytes = true;
    from[0].allowance = upload_limit;
    from[0].has_ended = upload_limit == 0;
    from[1].allowance = UINT64_MAX;
    while (result == 0 && !(from[0].has_ended && from[1].has_ended)) {
        struct pollfd polled[2];
        for (int side = 0; side < 2; side++) {
            short events = (wants_input(&from[side]) ? POLLIN : 0) | (has_output(&from[!side]) ? POLLOUT : 0);
            polled[side] = (struct pollfd){ .fd = events || !has_hung_up[side] ? fds[side] : -1, .events = events };
        }
        result = job_poll(job, polled, 2, NO_DEADLINE);
        for (int side = 0; side < 2; side++) {
            has_hung_up[side] |= (polled[side].revents & (POLLHUP | POLLERR)) != 0;
            from[!side].has_ended |= has_hung_up[side];
            advance(&from[side], fds[side], fds[!side]);
        }
    }
    return result;
}

static void report_refusal(int flow)
{
    const uint8_t tag = NET_FLOW_REFUSED;

    send(flow, &tag, sizeof(tag), MSG_NOSIGNAL);
}

/* Returns false once the flow has closed. */
static bool pass_outward(int flow, int host, uint8_t *message)
{
    for (int passed = 0; passed < DATAGRAMS_PER_TURN; passed++) {
        long size = host_result(recv(flow, message, NET_FLOW_MESSAGE_MAX, 0));
        if (size <= 0)
            return size == -EAGAIN;
        if (send(host, message + 1, size - 1, 0) < 0 && errno == ECONNREFUSED)
            report_refusal(flow);
    }
    return true;
}

static void pass_inward(int flow, int host, uint8_t *message)
{
    message[0] = NET_FLOW_DATA;
    for (int passed = 0; passed < DATAGRAMS_PER_TURN; passed++) {
        long size = host_result(recv(host, message + 1, NET_FLOW_MESSAGE_MAX - 1, 0));
        if (size == -ECONNREFUSED)
            report_refusal(flow);
        if (size < 0)
            return;
        send(flow, message, size + 1, MSG_NOSIGNAL);
    }
}

int relay_datagrams(struct job *job, int flow, int host)
{
    struct pollfd polled[] = { { .fd = flow, .events = POLLIN }, { .fd = host, .events = POLLIN } };
    uint8_t *message = job->gofer->datagram;
    int result;

    while ((result = job_poll(job, polled, ARRAY_SIZE(polled), NO_DEADLINE)) == 0) {
        if (polled[0].revents && !pass_outward(flow, host, message))
            break;
        if (polled[1].revents)
            pass_inward(flow, host, message);
    }
    return result;
}
