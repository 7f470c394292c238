#include "sentry/net/inet/outside.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "sentry/net/inet/resolver.h"
#include "sentry/net/socket/state.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"

bool outside_takes(const struct net *net, const struct net_endpoint *destination, bool is_served)
{
    if (!net_address_is_loopback(&destination->address))
        return !interfaces_own(&net->interfaces, &destination->address) || (net->policy->container && !is_served);
    if (is_served)
        return net_policy_lends_port(net->policy, destination);
    return destination->port != 0 && net_policy_allows_address(net->policy, destination);
}

int outside_refuse(struct task *task, const struct net_endpoint *destination)
{
    const struct net *net = task->kernel->net;
    char target[NET_TARGET_TEXT_SIZE];

    net_target_format(resolver_name_of(net->resolver, &destination->address), destination, target);
    observe_denial(task, DENIAL_NETWORK, "connect", target, NULL);
    return net_policy_has_way_out(net->policy) ? -EACCES : -ENETUNREACH;
}

static void report(const struct outside_attempt *attempt, const struct gofer_reply *reply)
{
    bool is_localhost = !attempt->name && net_address_is_loopback(&attempt->endpoint.address);
    char target[NET_TARGET_TEXT_SIZE], address[NET_ADDRESS_TEXT_SIZE], text[64];
    struct net_address inward;

    net_target_format(is_localhost ? "localhost" : attempt->name, &attempt->endpoint, target);
    if (reply->result == 0) {
        observe_event(attempt->task, &(struct event){ .kind = EVENT_CONNECT,
                                                      .target = target,
                                                      .detail = attempt->transport == NET_TCP ? "tcp" : "udp" });
    } else if (reply->result == -EACCES && reply->payload_size == sizeof(inward.bytes)) {
        memcpy(inward.bytes, reply->payload, sizeof(inward.bytes));
        net_address_format(&inward, address);
        observe_denial(attempt->task, DENIAL_PRIVATE_ADDRESS, "connect", target, address);
    } else if (reply->result < 0 && reply->payload_size == sizeof(uint32_t)) {
        struct wire_reader reader = wire_reader_on(reply->payload, reply->payload_size);
        char status[16];

        snprintf(status, sizeof(status), "%u", read_u32(&reader));
        observe_denial(attempt->task, DENIAL_PROXY, "connect", target, status);
    } else {
        const char *cause = reply->result == -ECANCELED ? "given up" : errno_text(reply->result, text);

        observe_event(attempt->task, &(struct event){ .kind = EVENT_UNREACHED, .target = target, .detail = cause });
    }
}

static void gofer_has_replied(struct gofer_call *call, struct gofer_reply *reply)
{
    struct outside_attempt *attempt = container_of(call, struct outside_attempt, call);

    report(attempt, reply);
    if (reply->result == 0 && reply->payload_size > 0) {
        struct wire_reader reader = wire_reader_on(reply->payload, reply->payload_size);
        attempt->source = read_endpoint(&reader);
    }
    task_put(TAKE(attempt->task));
    attempt->done(attempt, reply->result < 0 ? reply->result : take_fd(&reply->fd));
}

int outside_connect(struct task *task, struct outside_attempt *attempt, enum net_transport transport,
                    const struct net_endpoint *destination)
{
    struct net *net = task->kernel->net;
    const char *name = resolver_name_of(net->resolver, &destination->address);

    if (destination->port == 0)
        return -ECONNREFUSED;
    if (name ? !net_policy_allows_name(net->policy, name, destination->port)
             : !net_policy_allows_address(net->policy, destination))
        return outside_refuse(task, destination);

    attempt->call.done = gofer_has_replied;
    int result = gofer_connect(net, &attempt->call, transport, name, destination, attempt->publication);
    if (result < 0)
        return result;
    attempt->task = task_get(task);
    attempt->transport = transport;
    attempt->name = name;
    attempt->endpoint = *destination;
    return 0;
}

void outside_cancel(struct net *net, struct outside_attempt *attempt)
{
    if (attempt->task)
        report(attempt, &(struct gofer_reply){ .result = -ECANCELED });
    gofer_cancel(net, &attempt->call);
    task_put(TAKE(attempt->task));
}
