#include "gofer/net/dns_client.h"

#include <string.h>

#include "base/host.h"
#include "gofer/net/state.h"

#define ROUNDS 2
#define SERVER_PATIENCE (2 * NS_PER_SECOND)
/* Some servers never answer for AAAA, which must not delay an answer for A by much. */
#define STRAGGLER_PATIENCE (300 * NS_PER_MS)

static bool is_settled(const struct dns_exchange *exchange)
{
    return exchange->verdict == DNS_ANSWERED || exchange->verdict == DNS_NO_SUCH_NAME;
}

static size_t count_where(const struct dns_exchange *exchanges, size_t count, enum dns_verdict verdict)
{
    size_t found = 0;

    for (size_t i = 0; i < count; i++)
        found += exchanges[i].verdict == verdict;
    return found;
}

/* Whether the first question, which matters most, has been answered with records or with "no such name". */
static bool is_good_enough(const struct dns_exchange *exchanges)
{
    const uint8_t *answer_count = exchanges[0].response + 3 * NS_INT16SZ;

    return exchanges[0].verdict == DNS_NO_SUCH_NAME ||
           (exchanges[0].verdict == DNS_ANSWERED && (answer_count[0] || answer_count[1]));
}

void dns_exchange_init(struct dns_exchange *exchange, const char *name, uint16_t type)
{
    uint16_t id;

    host_random(&id, sizeof(id));
    dns_question_init(&exchange->question, id, name, type);
    exchange->verdict = DNS_UNRELATED;
}

static void ask_over_tcp(struct job *job, const struct net_endpoint *server, struct dns_exchange *exchange)
{
    const struct dns_question *question = &exchange->question;
    int64_t deadline = deadline_after(SERVER_PATIENCE);
    AUTO_CLOSE int fd = dial_tcp(job, &(struct address_list){ { server->address }, 1 }, server->port, deadline);
    uint8_t framed[NS_INT16SZ + sizeof(question->bytes)] = { question->size >> 8, question->size };
    uint16_t size;

    memcpy(framed + NS_INT16SZ, question->bytes, question->size);
    if (fd < 0 || job_send_all(job, fd, framed, NS_INT16SZ + question->size, deadline) < 0 ||
        job_receive_all(job, fd, &size, sizeof(size), deadline) < 0)
        return;
    exchange->size = ntohs(size);
    if (exchange->size <= sizeof(exchange->response) &&
        job_receive_all(job, fd, exchange->response, exchange->size, deadline) == 0)
        exchange->verdict = dns_judge(question, exchange->response, exchange->size);
}

static int take_response(int fd, struct dns_exchange *exchanges, size_t count)
{
    uint8_t response[NET_PAYLOAD_MAX];
    long size = host_result(recv(fd, response, sizeof(response), 0));

    for (size_t i = 0; i < count && size > 0; i++) {
        if (exchanges[i].verdict != DNS_UNRELATED)
            continue;
        exchanges[i].verdict = dns_judge(&exchanges[i].question, response, size);
        exchanges[i].size = size;
        memcpy(exchanges[i].response, response, size);
    }
    return size < 0 && size != -EAGAIN ? size : 0;
}

/* A fresh socket gives each attempt a random port, and hears only this server. */
static void ask_server(struct job *job, const struct net_endpoint *server, struct dns_exchange *exchanges, size_t count)
{
    AUTO_CLOSE int fd = dial_begin(server, SOCK_DGRAM);
    int64_t deadline = deadline_after(SERVER_PATIENCE);
    int result = MIN(fd, 0);

    for (size_t i = 0; i < count && result == 0; i++) {
        if (!is_settled(&exchanges[i])) {
            exchanges[i].verdict = DNS_UNRELATED;
            result = job_send_all(job, fd, exchanges[i].question.bytes, exchanges[i].question.size, deadline);
        }
    }
    while (result == 0 && count_where(exchanges, count, DNS_UNRELATED) > 0 && monotonic_now() < deadline) {
        result = job_wait(job, fd, POLLIN, deadline);
        if (result == 0)
            result = take_response(fd, exchanges, count);
        if (is_good_enough(exchanges))
            deadline = MIN(deadline, deadline_after(STRAGGLER_PATIENCE));
    }
    for (size_t i = 0; i < count; i++)
        if (exchanges[i].verdict == DNS_TRUNCATED)
            ask_over_tcp(job, server, &exchanges[i]);
}

int dns_ask(struct job *job, struct dns_exchange *exchanges, size_t count)
{
    const struct net_policy *policy = &job->gofer->policy->net;
    const struct host_names *names = &job->gofer->names;
    const struct net_endpoint *servers = policy->name_server_count > 0 ? policy->name_servers : names->servers;
    size_t server_count = policy->name_server_count > 0 ? policy->name_server_count : names->server_count;

    for (size_t attempt = 0; attempt < ROUNDS * server_count && !job->is_cancelled; attempt++) {
        ask_server(job, &servers[attempt % server_count], exchanges, count);
        if (is_good_enough(exchanges) ||
            count_where(exchanges, count, DNS_ANSWERED) + count_where(exchanges, count, DNS_NO_SUCH_NAME) == count)
            break;
    }
    return job->is_cancelled ? -ECANCELED : 0;
}
