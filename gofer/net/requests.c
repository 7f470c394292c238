#include "gofer/net/requests.h"

#include <arpa/nameser.h>
#include <string.h>

#include "base/host.h"
#include "gofer/net/lookup.h"
#include "gofer/net/proxy.h"
#include "gofer/net/publish.h"
#include "gofer/net/relay.h"
#include "gofer/net/state.h"
#include "gofer/net/unix.h"

/* A name that --add-host or /etc/hosts lists is one that the proxy would not know. */
static const struct proxy *choose_proxy(const struct job *job, const struct net_endpoint *endpoint)
{
    const struct proxy *proxy = proxy_for(&job->gofer->proxies, job->request.name, endpoint);
    struct address_list listed;

    return proxy && job->request.name[0] && lookup_listed(job->gofer, job->request.name, &listed) ? NULL : proxy;
}

/* The addresses that are checked are the very ones that are dialled, so a second DNS answer cannot slip past. */
static int find_allowed_addresses(struct job *job, struct address_list *allowed)
{
    const struct job_request *request = &job->request;
    struct address_list found;

    if (!request->name[0]) {
        address_list_add(allowed, &request->endpoint.address);
        return 0;
    }
    if (lookup_addresses(job, request->name, &found) < 0)
        return -EHOSTUNREACH;
    for (size_t i = 0; i < found.count; i++) {
        struct net_endpoint endpoint = { found.addresses[i], request->endpoint.port };
        if (net_policy_allows_resolved(&job->gofer->policy->net, request->name, &endpoint))
            address_list_add(allowed, &endpoint.address);
    }
    if (allowed->count > 0)
        return 0;
    job_reply(job, -EACCES, found.addresses[0].bytes, sizeof(found.addresses[0].bytes), -1);
    return -EACCES;
}

static int reply_with_connection(struct job *job, int fd)
{
    uint8_t payload[NET_REQUEST_MAX];
    struct wire_writer writer = wire_writer_on(payload, sizeof(payload));

    if (job->gofer->policy->net.container) {
        struct net_endpoint source = dial_own_endpoint(fd);
        write_endpoint(&writer, &source);
    }
    job_reply(job, 0, payload, writer.size, fd);
    return 0;
}

static int connect_directly(struct job *job)
{
    bool is_tcp = job->request.transport == NET_TCP;
    uint16_t port = job->request.endpoint.port;
    struct address_list list = { 0 };
    int result = find_allowed_addresses(job, &list);

    if (result < 0)
        return result;
    AUTO_CLOSE int fd = is_tcp ? dial_tcp(job, &list, port, NO_DEADLINE) : dial_udp(&list, port);
    if (fd < 0)
        return fd;
    if (is_tcp)
        return reply_with_connection(job, fd);
    AUTO_CLOSE int flow = relay_reply_with_pair(job, SOCK_SEQPACKET, NULL, 0);
    return flow < 0 ? flow : relay_datagrams(job, flow, fd);
}

static int serve_connect(struct job *job)
{
    const struct net_policy *policy = &job->gofer->policy->net;
    const struct job_request *request = &job->request;

    /* To the policy, port 0 would mean "any". */
    if (request->endpoint.port == 0)
        return -EINVAL;
    if (request->name[0] ? !net_policy_allows_name(policy, request->name, request->endpoint.port)
                         : !net_policy_allows_address(policy, &request->endpoint))
        return -EACCES;
    const struct job *source = job_find(job->gofer, request->source_id);
    if (source && source->publication && request->transport == NET_UDP && !request->name[0])
        return publish_open_flow(job, source->publication);
    if (request->name[0])
        host_names_refresh(job);
    const struct proxy *proxy = request->transport == NET_TCP ? choose_proxy(job, &request->endpoint) : NULL;
    return proxy ? proxy_connect(job, proxy) : connect_directly(job);
}

static int resolve_records(struct job *job)
{
    const struct buffer *response;
    int result = lookup_records(job, job->request.name, job->request.number, &response);

    if (result == 0)
        job_reply(job, 0, response->data, response->size, -1);
    return result;
}

static int serve_resolve(struct job *job)
{
    const struct job_request *request = &job->request;
    bool asks_for_address = request->number == ns_t_a || request->number == ns_t_aaaa;
    struct address_list list;

    if (!net_policy_allows_name(&job->gofer->policy->net, request->name, 0))
        return -EACCES;
    host_names_refresh(job);
    /* Behind a proxy the host's name servers often know no outside name. */
    if (choose_proxy(job, &(struct net_endpoint){ .port = HTTPS_PORT }) ||
        choose_proxy(job, &(struct net_endpoint){ .port = HTTP_PORT }) ||
        lookup_listed(job->gofer, request->name, &list))
        return asks_for_address ? 0 : -ENODATA;
    if (asks_for_address)
        return lookup_addresses(job, request->name, &list);
    /* These others would bring addresses that the guest cannot use. */
    bool is_relayed = request->number == ns_t_mx || request->number == ns_t_txt || request->number == ns_t_srv ||
                      request->number == ns_t_cname || request->number == ns_t_ns;
    return is_relayed ? resolve_records(job) : -ENODATA;
}

static int serve_listen(struct job *job)
{
    const struct job_request *request = &job->request;
    const struct net_address *address = &request->endpoint.address;

    if (!net_policy_allows_listening(&job->gofer->policy->net, address))
        return -EACCES;
    AUTO_CLOSE int fd = publish_open(request->transport, &request->endpoint, request->ipv6_only);
    if (fd < 0)
        return fd == -EAFNOSUPPORT || fd == -EADDRNOTAVAIL ? 0 : fd; /* a host without IPv6 has no peer to let in */
    job_reply(job, 0, NULL, 0, -1);
    return publish_serve(job, fd, request->transport, &request->endpoint);
}

static void read_host_name(struct wire_reader *reader, char name[NET_NAME_SIZE], bool may_be_empty)
{
    const char *text = read_string(reader, NET_NAME_SIZE - 1);

    if (*text || !may_be_empty)
        reader->failed |= !net_name_normalize(text, strlen(text), name);
}

bool request_parse(const struct policy *policy, const void *message, size_t size, struct job_request *request)
{
    struct wire_reader reader = wire_reader_on(message, size);

    *request = (struct job_request){ .kind = read_u8(&reader) };
    request->id = read_u64(&reader);
    switch (request->kind) {
    case NET_CONNECT:
        request->transport = read_transport(&reader);
        read_host_name(&reader, request->name, true);
        request->endpoint = read_endpoint(&reader);
        request->source_id = read_u64(&reader);
        break;
    case NET_CONNECT_UNIX:
    case NET_BIND_UNIX:
        read_unix_request(&reader, &request->local);
        reader.failed |= request->local.name.mount_index >= policy->mount_count;
        break;
    case NET_ACCEPT_UNIX:
        request->source_id = read_u64(&reader);
        break;
    case NET_RESOLVE:
        read_host_name(&reader, request->name, false);
        request->number = read_u32(&reader);
        break;
    case NET_LISTEN:
        request->transport = read_transport(&reader);
        request->endpoint = read_endpoint(&reader);
        request->ipv6_only = read_u8(&reader);
        break;
    case NET_CANCEL:
        break;
    default:
        return false;
    }
    return read_finished(&reader) && request->id != 0;
}

void request_take(struct net_gofer *gofer, const struct job_request *request)
{
    static MAY_WAIT int (*const servers[])(struct job *) = {
        [NET_CONNECT] = serve_connect, [NET_CONNECT_UNIX] = unix_serve_connect, [NET_RESOLVE] = serve_resolve,
        [NET_LISTEN] = serve_listen,   [NET_BIND_UNIX] = unix_serve_bind,       [NET_ACCEPT_UNIX] = unix_serve_accept,
    };

    if (request->kind == NET_CANCEL) {
        job_cancel(gofer, request->id);
        return;
    }
    int result = job_start(gofer, request, servers[request->kind]);
    if (result < 0)
        send_reply(gofer, request->id, result, "", 0, -1);
}
