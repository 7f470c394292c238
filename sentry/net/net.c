#include "sentry/net/net.h"

#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/core/config.h"
#include "sentry/net/inet/resolver.h"
#include "sentry/net/state.h"
#include "sentry/net/unix/host.h"
#include "sentry/net/unix/in_flight.h"

int net_init(struct kernel *kernel, struct error *error)
{
    struct net *net = NEW(struct net);

    if (!net)
        return error_set_errno(error, ENOMEM, "cannot set up the network");
    kernel->net = net;
    net->kernel = kernel;
    net->policy = &kernel->policy->net;
    net->upload.bytes_per_second = net->download.bytes_per_second = net->policy->bytes_per_second;
    interfaces_init(&net->interfaces, net_policy_has_way_out(net->policy));
    host_random(&net->port_cursor, sizeof(net->port_cursor));

    int result = gofer_link_open(net, kernel->config->net_gofer_fd);
    return result < 0 ? error_set_errno(error, result, "cannot reach the net gofer") : 0;
}

void net_destroy(struct kernel *kernel)
{
    struct net *net = kernel->net;

    if (!net)
        return;
    in_flight_collect(net);
    loop_timer_cancel(kernel->loop, &net->collection);
    unix_detach_host_sockets(net);
    resolver_free(net->resolver);
    gofer_link_close(net);
    hash_destroy(&net->unix_names);
    hash_destroy(&net->ports);
    hash_destroy(&net->netlink_ports);
    mem_free(net->scratch);
    mem_free(net);
    kernel->net = NULL;
}

uint8_t *net_scratch(struct net *net)
{
    if (!net->scratch)
        net->scratch = mem_alloc_raw(NET_SCRATCH_BYTES);
    return net->scratch;
}
