#include "gofer/net/dns_client.h"

#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "gofer/net/state.h"

/* Some servers never answer for AAAA, which must not delay an answer for A by much. */
#define STRAGGLER_PATIENCE (300 * NS_PER_MS)

struct asked_server {
    struct name_server server;
    int64_t patience;
    int udp; /* has a random port, and lasts from one attempt to the next, so that a late response counts; or -1 */
};

void dns_inquiry_add(struct dns_inquiry *inquiry, const char *name, uint16_t type)
{
    uint16_t id;

    INVARIANT(inquiry->count < ARRAY_SIZE(inquiry->exchanges));
    struct dns_exchange *exchange = &inquiry->exchanges[inquiry->count++];
    host_random(&id, sizeof(id));
    *exchange = (struct dns_exchange){ .verdict = DNS_UNRELATED };
    dns_question_init(&exchange->question, id, name, type);
}

void dns_inquiry_free(struct dns_inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->count; i++)
        buffer_free(&inquiry->exchanges[i].response);
}

static bool is_settled(const struct dns_exchange *exchange)
{
    return exchange->verdict == DNS_ANSWERED || exchange->verdict == DNS_NO_SUCH_NAME;
}

/* Whether the first question has been answered with records or with "no such name". */
static bool is_good_enough(const struct dns_inquiry *inquiry)
{
    const struct dns_exchange *first = &inquiry->exchanges[0];

    return first->verdict == DNS_NO_SUCH_NAME ||
           (first->verdict == DNS_ANSWERED && dns_has_answers((const uint8_t *)first->response.data));
}

static bool is_finished(const struct dns_inquiry *inquiry)
{
    return is_good_enough(inquiry) ||
           (is_settled(&inquiry->exchanges[0]) && is_settled(&inquiry->exchanges[inquiry->count - 1]));
}

/* `*awaited` has a bit for each exchange. A response to none of those is ignored. */
static void take_response(struct dns_inquiry *inquiry, unsigned *awaited, const uint8_t *response, size_t size)
{
    for (size_t i = 0; i < inquiry->count; i++) {
        struct dns_exchange *exchange = &inquiry->exchanges[i];
        enum dns_verdict verdict = dns_judge(&exchange->question, response, size);

        if (verdict == DNS_UNRELATED || !(*awaited & 1U << i))
            continue;
        *awaited &= ~(1U << i);
        buffer_truncate(&exchange->response, 0);
        buffer_append(&exchange->response, response, size);
        exchange->verdict = exchange->response.failed ? DNS_FAILED : verdict;
    }
}

static int receive_datagram(struct job *job, int fd, struct dns_inquiry *inquiry, unsigned *awaited, int64_t deadline)
{
    uint8_t *response = job->gofer->datagram;
    long size = job_wait(job, fd, POLLIN, deadline);

    if (size == 0)
        size = host_result(recv(fd, response, NET_PAYLOAD_MAX, 0));
    if (size > 0)
        take_response(inquiry, awaited, response, size);
    return size < 0 && size != -EAGAIN ? size : 0;
}

static int receive_framed(struct job *job, int fd, struct dns_inquiry *inquiry, unsigned *awaited, int64_t deadline)
{
    uint16_t size;
    int result = job_receive_all(job, fd, &size, sizeof(size), deadline);

    if (result < 0)
        return result;
    AUTO_FREE uint8_t *response = mem_alloc_raw(ntohs(size));
    result = response ? job_receive_all(job, fd, response, ntohs(size), deadline) : -ENOMEM;
    if (result == 0)
        take_response(inquiry, awaited, response, ntohs(size));
    return result;
}

/* Asks the questions that have a bit in `awaited`, and returns the bits of those that got no response. */
static unsigned converse(struct job *job, int fd, bool is_tcp, struct dns_inquiry *inquiry, unsigned awaited,
                         int64_t deadline)
{
    int result = MIN(fd, 0);

    for (size_t i = 0; i < inquiry->count && result == 0; i++) {
        const struct dns_question *question = &inquiry->exchanges[i].question;
        uint8_t message[NS_INT16SZ + sizeof(question->bytes)] = { question->size >> 8, question->size };
        size_t prefix = is_tcp ? NS_INT16SZ : 0;

        memcpy(message + prefix, question->bytes, question->size);
        if (awaited & 1U << i)
            result = job_send_all(job, fd, message, prefix + question->size, deadline);
    }
    while (result == 0 && awaited && monotonic_now() < deadline) {
        result = (is_tcp ? receive_framed : receive_datagram)(job, fd, inquiry, &awaited, deadline);
        if (is_good_enough(inquiry))
            deadline = MIN(deadline, deadline_after(STRAGGLER_PATIENCE));
    }
    return awaited;
}

/* Some servers close the connection after one response, so any progress earns another. */
static void ask_over_tcp(struct job *job, const struct asked_server *asked, struct dns_inquiry *inquiry,
                         unsigned awaited)
{
    for (unsigned before = 0; awaited && awaited != before;) {
        AUTO_CLOSE int fd = dial_begin(&asked->server.endpoint, asked->server.zone, SOCK_STREAM);
        int64_t patience = before && is_good_enough(inquiry) ? STRAGGLER_PATIENCE : asked->patience;

        before = awaited;
        awaited = converse(job, fd, true, inquiry, awaited, deadline_after(patience));
    }
}

static void ask_server(struct job *job, struct asked_server *asked, bool uses_tcp, struct dns_inquiry *inquiry)
{
    unsigned unsettled = 0, truncated = 0;

    for (size_t i = 0; i < inquiry->count; i++)
        unsettled |= (unsigned)!is_settled(&inquiry->exchanges[i]) << i;
    if (uses_tcp) {
        ask_over_tcp(job, asked, inquiry, unsettled);
        return;
    }
    if (asked->udp < 0)
        asked->udp = dial_begin(&asked->server.endpoint, asked->server.zone, SOCK_DGRAM);
    unsigned unanswered = converse(job, asked->udp, false, inquiry, unsettled, deadline_after(asked->patience));
    for (size_t i = 0; i < inquiry->count; i++)
        truncated |= (unsigned)(inquiry->exchanges[i].verdict == DNS_TRUNCATED) << i;
    ask_over_tcp(job, asked, inquiry, truncated & ~unanswered);
}

/* glibc gives the first server the whole time-out, and each later one a share of it, which doubles. */
static int64_t patience_for(const struct resolv_conf *conf, size_t index, size_t count)
{
    size_t seconds = conf->timeout_seconds;

    if (index > 0 && count <= NAME_SERVERS_MAX)
        seconds = (seconds << index) / count;
    return (int64_t)MAX(seconds, 1) * NS_PER_SECOND;
}

int dns_ask(struct job *job, const struct resolv_conf *conf, struct dns_inquiry *inquiry)
{
    const struct net_policy *policy = &job->gofer->policy->net;
    size_t count = policy->name_server_count ?: conf->server_count;
    size_t first = conf->rotates ? job->gofer->rotation++ : 0;
    AUTO_FREE struct asked_server *servers = mem_alloc_array(count, sizeof(*servers));

    if (!servers)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        servers[i] = (struct asked_server){ .patience = patience_for(conf, i, count), .udp = -1 };
        if (policy->name_server_count > 0)
            servers[i].server.endpoint = policy->name_servers[i];
        else
            servers[i].server = conf->servers[i];
    }
    for (size_t turn = 0; turn < conf->attempts * count && !is_finished(inquiry) && !job->is_cancelled; turn++)
        ask_server(job, &servers[(first + turn) % count], conf->uses_tcp, inquiry);
    for (size_t i = 0; i < count; i++)
        close_variable(&servers[i].udp);
    return job->is_cancelled ? -ECANCELED : 0;
}
