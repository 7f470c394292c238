#include "gofer/net/publish.h"

#include "base/channel.h"
#include "base/host.h"
#include "base/memory.h"
#include "gofer/net/dial.h"
#include "gofer/net/state.h"

#define UDP_PEERS_MAX 256
#define ARRIVALS_PER_TURN 64

struct publication {
    struct net_gofer *gofer;
    int fd, family;
    enum net_transport transport;
    const struct net_endpoint *guest;
    struct list peers; /* UDP: the least recently heard comes first */
    size_t peer_count;
};

struct udp_peer {
    struct list link;
    struct publication *publication;
    struct net_endpoint endpoint;
    int flow;
    struct loop_watch watch;
};

int publish_open(enum net_transport transport, const struct net_endpoint *endpoint, bool ipv6_only)
{
    int family = net_address_is_ipv4(&endpoint->address) ? AF_INET : AF_INET6;
    bool is_tcp = transport == NET_TCP;
    union net_sockaddr address;
    socklen_t length = net_endpoint_to_sockaddr(endpoint, family, &address);
    AUTO_CLOSE int fd = socket(family, (is_tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK, 0);

    if (fd < 0 || (is_tcp && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0) ||
        (family == AF_INET6 && setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ ipv6_only }, sizeof(int)) < 0) ||
        bind(fd, &address.generic, length) < 0 || (is_tcp && listen(fd, SOMAXCONN) < 0))
        return -errno;
    return take_fd(&fd);
}

static int announce(const struct publication *publication, const struct net_endpoint *peer, int fd)
{
    uint8_t message[NET_REQUEST_MAX];
    struct wire_writer writer = wire_writer_on(message, sizeof(message));
    bool is_real = publication->gofer->policy->net.container && publication->transport == NET_TCP;
    struct net_endpoint guest = is_real ? dial_own_endpoint(fd) : *publication->guest;

    write_u8(&writer, NET_INBOUND);
    write_u8(&writer, publication->transport);
    write_endpoint(&writer, &guest);
    write_endpoint(&writer, peer);
    return channel_send(publication->gofer->channel, message, writer.size, &fd, 1, 0);
}

static int take_connection(struct publication *publication)
{
    union net_sockaddr address = { 0 };
    AUTO_CLOSE int fd = accept4(publication->fd, &address.generic, &(socklen_t){ sizeof(address) }, SOCK_NONBLOCK);

    if (fd < 0)
        return errno == ECONNABORTED ? 0 : -errno;
    struct net_endpoint peer = net_endpoint_from_sockaddr(&address);
    return announce(publication, &peer, fd);
}

static void peer_free(struct udp_peer *peer)
{
    loop_unwatch(peer->publication->gofer->loop, &peer->watch);
    close_variable(&peer->flow);
    list_remove(&peer->link);
    peer->publication->peer_count--;
    mem_free(peer);
}

static void guest_has_sent(struct loop_watch *watch, uint32_t events)
{
    struct udp_peer *peer = container_of(watch, struct udp_peer, watch);
    uint8_t *message = peer->publication->gofer->datagram;
    long size = host_result(recv(peer->flow, message, NET_FLOW_MESSAGE_MAX, 0));
    union net_sockaddr address;
    socklen_t length = net_endpoint_to_sockaddr(&peer->endpoint, peer->publication->family, &address);

    if (size > 0)
        sendto(peer->publication->fd, message + 1, size - 1, 0, &address.generic, length);
    else if (size != -EAGAIN)
        peer_free(peer);
}

/* Gives the sentry's end of the flow through `far_end`. */
static struct udp_peer *peer_new(struct publication *publication, const struct net_endpoint *endpoint, int *far_end)
{
    struct udp_peer *peer = NEW(struct udp_peer);
    int ends[2];

    if (!peer || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) < 0) {
        mem_free(peer);
        return NULL;
    }
    *far_end = ends[1];
    *peer = (struct udp_peer){ .publication = publication, .endpoint = *endpoint, .flow = ends[0] };
    peer->watch.ready = guest_has_sent;
    list_append(&publication->peers, &peer->link);
    if (++publication->peer_count > UDP_PEERS_MAX)
        peer_free(list_first(&publication->peers, struct udp_peer, link));
    if (loop_watch(publication->gofer->loop, &peer->watch, peer->flow, EPOLLIN) == 0)
        return peer;
    peer_free(peer);
    return NULL;
}

int publish_open_flow(struct job *job, struct publication *publication)
{
    AUTO_CLOSE int far_end = -1;

    if (publication->transport != NET_UDP ||
        (publication->family == AF_INET && !net_address_is_ipv4(&job->request.endpoint.address)))
        return -EAFNOSUPPORT;
    if (!peer_new(publication, &job->request.endpoint, &far_end))
        return -ENOBUFS;
    job_reply(job, 0, NULL, 0, far_end);
    return 0;
}

/* A flow that cannot be announced closes, and its peer then goes like any other. */
static struct udp_peer *find_peer(struct publication *publication, const union net_sockaddr *address)
{
    struct net_endpoint endpoint = net_endpoint_from_sockaddr(address);
    AUTO_CLOSE int far_end = -1;

    list_for_each(peer, &publication->peers, struct udp_peer, link)
        if (net_endpoint_equal(&peer->endpoint, &endpoint))
            return peer;
    struct udp_peer *added = peer_new(publication, &endpoint, &far_end);
    return added && announce(publication, &endpoint, far_end) == 0 ? added : NULL;
}

static int take_datagram(struct publication *publication)
{
    uint8_t *message = publication->gofer->datagram;
    union net_sockaddr address = { 0 };
    long size = recvfrom(publication->fd, message + 1, NET_FLOW_MESSAGE_MAX - 1, 0, &address.generic,
                         &(socklen_t){ sizeof(address) });

    if (size < 0)
        return -errno;
    struct udp_peer *peer = find_peer(publication, &address);
    if (!peer)
        return -ENOBUFS;
    list_move_to_end(&publication->peers, &peer->link);
    message[0] = NET_FLOW_DATA;
    send(peer->flow, message, size + 1, MSG_NOSIGNAL);
    return 0;
}

int publish_serve(struct job *job, int fd, enum net_transport transport, const struct net_endpoint *guest)
{
    struct publication publication = { .gofer = job->gofer, .fd = fd, .transport = transport, .guest = guest };
    union net_sockaddr address = { 0 };
    int waited = 0;

    getsockname(fd, &address.generic, &(socklen_t){ sizeof(address) });
    publication.family = address.generic.sa_family;
    job->publication = &publication;
    while (waited != -ECANCELED) {
        int result = 0;
        for (int taken = 0; taken < ARRIVALS_PER_TURN && result == 0; taken++)
            result = transport == NET_TCP ? take_connection(&publication) : take_datagram(&publication);
        /* Without descriptors to spare, the socket stays ready, and waiting on it would spin. */
        waited = result == 0 || result == -EAGAIN ? job_wait(job, fd, POLLIN, NO_DEADLINE) : job_pause(job);
    }
    job->publication = NULL;
    list_for_each_safe(peer, &publication.peers, struct udp_peer, link)
        peer_free(peer);
    return waited;
}
