#include "gofer/net/proxy.h"

#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "gofer/net/http.h"
#include "gofer/net/lookup.h"
#include "gofer/net/relay.h"
#include "gofer/net/state.h"

#define PROXY_PATIENCE (60 * NS_PER_SECOND)
#define HEAD_MAX (32 * KIB)
#define STATUS_NEEDS_PASSWORD 407

static int dial_proxy(struct job *job, const struct proxy *proxy, int64_t deadline)
{
    struct address_list list = { { proxy->endpoint.address }, 1 };

    if (proxy->name[0] && !job->request.name[0])
        host_names_refresh(job);
    if (proxy->name[0] && lookup_addresses(job, proxy->name, &list) < 0)
        return -EHOSTUNREACH;
    return dial_tcp(job, &list, proxy->endpoint.port, deadline);
}

/* A byte at a time, since whatever follows the empty line is not ours. */
static int receive_head(struct job *job, int fd, struct buffer *head, int64_t deadline)
{
    while (head->size < 4 || memcmp(head->data + head->size - 4, "\r\n\r\n", 4) != 0) {
        char byte;
        int result = job_receive_all(job, fd, &byte, 1, deadline);
        if (result < 0)
            return result;
        buffer_append_char(head, byte);
        if (head->failed || head->size > HEAD_MAX)
            return -EPROTO;
    }
    return 0;
}

/* Returns the proxy's HTTP status, or -errno. */
static int ask_for_tunnel(struct job *job, int fd, const struct proxy *proxy, const char *target, int64_t deadline)
{
    AUTO_BUFFER struct buffer text = { 0 };

    buffer_format(&text, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", target, target, proxy->authorization);
    int result = text.failed ? -ENOMEM : job_send_all(job, fd, text.data, text.size, deadline);
    buffer_truncate(&text, 0);
    if (result == 0)
        result = receive_head(job, fd, &text, deadline);
    if (result < 0)
        return result;
    const char *space = strchr(text.data, ' ');
    long status = space && strncmp(text.data, "HTTP/1.", 7) == 0 ? strtol(space, NULL, 10) : 0;
    return status >= 100 && status <= 599 ? status : -EPROTO;
}

static int relay_request(struct job *job, int guest, const struct proxy *proxy, const char *target)
{
    static const char refusal[] = "HTTP/1.1 501 Not Implemented\r\nConnection: close\r\n\r\n"
                                  "agentsentry: this request cannot be sent through the proxy; use HTTPS\n";
    AUTO_BUFFER struct buffer head = { 0 };
    AUTO_BUFFER struct buffer request = { 0 };
    uint64_t body_size;
    int result = receive_head(job, guest, &head, NO_DEADLINE);

    if (result < 0)
        return result;
    int64_t deadline = deadline_after(PROXY_PATIENCE);
    if (!http_rewrite_request(head.data, target, proxy->authorization, &request, &body_size))
        return job_send_all(job, guest, refusal, strlen(refusal), deadline);
    AUTO_CLOSE int fd = dial_proxy(job, proxy, deadline);
    result = fd < 0 ? fd : job_send_all(job, fd, request.data, request.size, deadline);
    return result < 0 ? result : relay_stream(job, guest, fd, body_size);
}

/* Many proxies tunnel only to port 443, and take plain HTTP as requests that name the whole URL. */
static int forward_one_request(struct job *job, const struct proxy *proxy, const char *target)
{
    AUTO_CLOSE int guest = relay_reply_with_pair(job, SOCK_STREAM, NULL, 0);
    int result = guest < 0 ? guest : relay_request(job, guest, proxy, target);

    if (result < 0)
        return result;

    /* Closing with bytes unread would end the response with a reset. */
    int64_t deadline = deadline_after(PROXY_PATIENCE);
    uint8_t *unwanted = job->gofer->datagram;
    shutdown(guest, SHUT_WR);
    while (job_wait(job, guest, POLLIN, deadline) == 0 && recv(guest, unwanted, NET_FLOW_MESSAGE_MAX, 0) > 0)
        continue;
    return 0;
}

/* `status` is the proxy's, or -errno. The guest gets only the errno, and the user is told why. */
static int reply_with_failure(struct job *job, int status)
{
    int error = status < 0 && status != -EPROTO ? status : -ECONNREFUSED;
    uint8_t payload[sizeof(uint32_t)];
    struct wire_writer writer = wire_writer_on(payload, sizeof(payload));

    write_u32(&writer, MAX(status, 0));
    job_reply(job, error, payload, writer.size, -1);
    return error;
}

int proxy_connect(struct job *job, const struct proxy *proxy)
{
    int64_t deadline = deadline_after(PROXY_PATIENCE);
    AUTO_CLOSE int fd = dial_proxy(job, proxy, deadline);
    char target[NET_TARGET_TEXT_SIZE];

    net_target_format(job->request.name, &job->request.endpoint, target);
    int status = fd < 0 ? fd : ask_for_tunnel(job, fd, proxy, target, deadline);
    if (status / 100 == 2) {
        job_reply(job, 0, NULL, 0, fd);
        return 0;
    }
    close_variable(&fd);
    if (status > 0 && job->request.endpoint.port == HTTP_PORT && status != STATUS_NEEDS_PASSWORD)
        return forward_one_request(job, proxy, target);
    return reply_with_failure(job, status);
}
