#include "gofer/net/confine.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#define SOCKET_OF(family, type)                                                        \
    {                                                                                  \
        ARG_INT_IS(0, family), ARG_INT_IS(1, (type) | SOCK_NONBLOCK), ARG_INT_IS(2, 0) \
    }

const struct host_call net_gofer_host_calls[] = {
    { SCMP_SYS(socket), .why = "TCP over IPv4", .only = SOCKET_OF(AF_INET, SOCK_STREAM) },
    { SCMP_SYS(socket), .why = "TCP over IPv6", .only = SOCKET_OF(AF_INET6, SOCK_STREAM) },
    { SCMP_SYS(socket), .why = "UDP and DNS over IPv4", .only = SOCKET_OF(AF_INET, SOCK_DGRAM) },
    { SCMP_SYS(socket), .why = "UDP and DNS over IPv6", .only = SOCKET_OF(AF_INET6, SOCK_DGRAM) },
    { SCMP_SYS(socketpair), .why = "relay datagrams to the sentry", .only = SOCKET_OF(AF_UNIX, SOCK_SEQPACKET) },
    { SCMP_SYS(socketpair), .why = "relay a Unix socket's bytes", .only = SOCKET_OF(AF_UNIX, SOCK_STREAM) },
    { SCMP_SYS(connect), .why = "reach what is granted" },
    { SCMP_SYS(bind), .why = "publish a guest's port under --network host; mark a Unix socket as a guest's" },
    { SCMP_SYS(listen), .why = "publish a guest's port under --network host" },
    { SCMP_SYS(accept4), .why = "take a connection to a published port" },
    { SCMP_SYS(setsockopt), .why = "publish a port that was in use a moment ago",
      .only = { ARG_INT_IS(1, SOL_SOCKET), ARG_INT_IS(2, SO_REUSEADDR) } },
    { SCMP_SYS(setsockopt), .why = "publish a port for IPv6 alone",
      .only = { ARG_INT_IS(1, IPPROTO_IPV6), ARG_INT_IS(2, IPV6_V6ONLY) } },
    { SCMP_SYS(getsockname), .why = "show a container its real addresses" },
    { SCMP_SYS(sendto), .why = "ask name servers and proxies, and relay" },
    { SCMP_SYS(recvfrom), .why = "hear name servers and proxies, and relay" },
    { SCMP_SYS(shutdown), .why = "relay the end of a stream" },
    { SCMP_SYS(sendmsg), .why = "hand sockets to the sentry" },
    { SCMP_SYS(recvmsg), .why = "take the sentry's requests" },
    { SCMP_SYS(epoll_ctl), .why = "watch sockets" },
    { SCMP_SYS(epoll_wait), .why = "wait for sockets" },
    { SCMP_SYS(ppoll), .why = "wait for sockets and time-outs" },
    { SCMP_SYS(timerfd_settime), .why = "give up on a silent name server or proxy" },
    { 0 },
};

const struct host_call unix_net_gofer_host_calls[] = {
    { SCMP_SYS(socket), .why = "reach a Unix socket that -v grants", .only = SOCKET_OF(AF_UNIX, SOCK_STREAM) },
    { 0 },
};

const struct host_call container_net_gofer_host_calls[] = {
    { SCMP_SYS(openat), .why = "find a Unix socket in a volume, opening nothing",
      .only = { ARG_INT_IS(2, O_PATH | O_NOFOLLOW) } },
    { SCMP_SYS(socket), .why = "Unix datagrams in a volume", .only = SOCKET_OF(AF_UNIX, SOCK_DGRAM) },
    { SCMP_SYS(umask), .why = "give a new Unix socket its mode" },
    { SCMP_SYS(setresuid), .why = "show a Unix socket's peer the guest's user, and not root" },
    { SCMP_SYS(setresgid), .why = "show it the guest's group" },
    { SCMP_SYS(getsockopt), .why = "learn who that peer is",
      .only = { ARG_INT_IS(1, SOL_SOCKET), ARG_INT_IS(2, SO_PEERCRED) } },
    { 0 },
};
