#include "gofer/net/unix.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "gofer/net/relay.h"
#include "gofer/net/state.h"

bool unix_reaches_into(const struct policy *policy, size_t mount_index)
{
    return policy->mounts[mount_index].kind == POLICY_MOUNT_SOCKET || policy->mounts[mount_index].shares_sockets;
}

static int check_request(const struct policy *policy, const struct net_unix_request *request)
{
    if (request->name.mount_index >= policy->mount_count || !unix_reaches_into(policy, request->name.mount_index))
        return -EACCES;
    if ((policy->mounts[request->name.mount_index].kind == POLICY_MOUNT_SOCKET) != (request->name.path[0] == '\0'))
        return -EACCES;
    return request->is_datagram && !policy->net.container ? -EPROTOTYPE : 0;
}

/* A place is named by a descriptor, since a guest could put a link in the way of its path. */
struct place {
    int fd;
    bool is_borrowed;
    struct sockaddr_un address;
};

static void place_close(struct place *place)
{
    if (!place->is_borrowed)
        close_variable(&place->fd);
}

static int place_enter(struct place *place, const char *name)
{
    if (!*name || strcmp(name, "..") == 0)
        return -EACCES;
    int fd = (int)host_result(openat(place->fd, name, O_PATH | O_NOFOLLOW));
    place_close(place);
    *place = (struct place){ .fd = fd };
    return MIN(fd, 0);
}

/* Follows no link. The last name of a socket that `is_new` is left for bind. */
static int place_find(struct place *place, const struct job *job, bool is_new)
{
    const struct net_gofer *gofer = job->gofer;
    struct net_unix_name name = job->request.local.name;
    char *rest = name.path[0] ? name.path : NULL;

    *place = (struct place){ .fd = gofer->fds[gofer->policy->net.publication_count + name.mount_index],
                             .is_borrowed = true };
    while (rest && (!is_new || strchr(rest, '/'))) {
        int result = place_enter(place, strsep(&rest, "/"));
        if (result < 0)
            return result;
    }
    place->address.sun_family = AF_UNIX;
    size_t length = (size_t)snprintf(place->address.sun_path, sizeof(place->address.sun_path), "/proc/self/fd/%d%s%s",
                                     place->fd, rest ? "/" : "", rest ? rest : "");
    return length < sizeof(place->address.sun_path) ? 0 : -ENAMETOOLONG;
}

/* A host peer trusts SO_PEERCRED, so it must find the guest's user there, and not root. */
static int act_as(const struct net_gofer *gofer, uint32_t uid, uint32_t gid)
{
    if (!gofer->takes_ids)
        return 0;
    return syscall(SYS_setresgid, -1, gid, -1) < 0 || syscall(SYS_setresuid, -1, uid, -1) < 0 ? -errno : 0;
}

static int connect_socket(int fd, const struct net_unix_request *request, const struct sockaddr_un *address)
{
    return (int)host_result(connect(fd, (const struct sockaddr *)address, sizeof(*address)));
}

static int bind_socket(int fd, const struct net_unix_request *request, const struct sockaddr_un *address)
{
    umask(~request->mode & ACCESSPERMS);
    if (bind(fd, (const struct sockaddr *)address, sizeof(*address)) < 0)
        return -errno;
    return request->is_datagram ? 0 : (int)host_result(listen(fd, SOMAXCONN));
}

static int attach(const struct job *job, int fd, bool binds)
{
    const struct net_unix_request *request = &job->request.local;
    CLEANUP(place_close) struct place place;
    int result = place_find(&place, job, binds);

    if (result < 0)
        return result;
    result = act_as(job->gofer, request->uid, request->gid);
    if (result == 0)
        result = (binds ? bind_socket : connect_socket)(fd, request, &place.address);
    INVARIANT(act_as(job->gofer, 0, job->gofer->own_gid) == 0);
    return result;
}

/* A launcher's control socket refuses every peer that has an address, so no grant can lead a guest to one. */
static int take_any_address(int fd)
{
    return (int)host_result(bind(fd, &(struct sockaddr){ .sa_family = AF_UNIX }, sizeof(sa_family_t)));
}

static int open_socket(struct job *job, bool binds)
{
    const struct net_unix_request *request = &job->request.local;
    int result = check_request(job->gofer->policy, request);

    if (result < 0)
        return result;
    if (binds && (!request->name.path[0] ||
                  job->gofer->policy->mounts[request->name.mount_index].writes != POLICY_WRITES_THROUGH))
        return -EACCES;
    AUTO_CLOSE int fd =
        (int)host_result(socket(AF_UNIX, (request->is_datagram ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK, 0));
    result = fd < 0 || binds ? MIN(fd, 0) : take_any_address(fd);
    while (result == 0 && (result = attach(job, fd, binds)) < 0)
        result = result == -EAGAIN ? job_pause(job) : result;
    return result < 0 ? result : take_fd(&fd);
}

/* Unlike UDP's, these datagrams wait for room. A server that has bound the name anew gets them from then on. */
static int send_datagram(struct job *job, int fd, const uint8_t *bytes, size_t size, bool may_reconnect)
{
    int result = job_send_all(job, fd, bytes, size, NO_DEADLINE);

    if (result == -ECONNREFUSED && may_reconnect && attach(job, fd, false) == 0)
        result = job_send_all(job, fd, bytes, size, NO_DEADLINE);
    return result;
}

static int relay_one_way(struct job *job, int host, bool is_outward)
{
    AUTO_FREE uint8_t *bytes = mem_alloc_raw(NET_UNIX_DATAGRAM_MAX);
    AUTO_CLOSE int guest = bytes ? relay_reply_with_pair(job, SOCK_SEQPACKET, NULL, 0) : -ENOMEM;
    int from = is_outward ? guest : host;
    int result = MIN(guest, 0);

    job->holds_guest_bytes = is_outward;
    while (result == 0 && (result = job_wait(job, from, POLLIN, NO_DEADLINE)) == 0) {
        long size = host_result(recv(from, bytes, NET_UNIX_DATAGRAM_MAX, MSG_TRUNC));
        if (size == 0 && is_outward)
            break;
        if (size > 0 && size <= (long)NET_UNIX_DATAGRAM_MAX)
            result = send_datagram(job, is_outward ? host : guest, bytes, (size_t)size, is_outward);
        else if (size < 0 && size != -EAGAIN)
            result = (int)size;
    }
    return result;
}

/* Only a container's gofer may ask who the peer is. */
static int relay_connection(struct job *job, int host)
{
    struct ucred peer = { 0 };
    bool names_peer = job->gofer->policy->net.container &&
                      getsockopt(host, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0;
    const struct net_unix_peer ids = { peer.uid, peer.gid };
    AUTO_CLOSE int guest = relay_reply_with_pair(job, SOCK_STREAM, &ids, names_peer ? sizeof(ids) : 0);

    return guest < 0 ? guest : relay_stream(job, guest, host, UINT64_MAX);
}

int unix_serve_connect(struct job *job)
{
    AUTO_CLOSE int fd = open_socket(job, false);

    if (fd < 0)
        return fd;
    return job->request.local.is_datagram ? relay_one_way(job, fd, true) : relay_connection(job, fd);
}

int unix_serve_bind(struct job *job)
{
    AUTO_CLOSE int fd = open_socket(job, true);

    if (fd < 0)
        return fd;
    if (job->request.local.is_datagram)
        return relay_one_way(job, fd, false);
    job->unix_listener = &fd;
    job_reply(job, 0, NULL, 0, -1);
    int result = job_wait(job, -1, 0, NO_DEADLINE);
    job->unix_listener = NULL;
    return result;
}

static int accept_connection(struct job *job)
{
    for (int result = 0; result == 0;) {
        const struct job *source = job_find(job->gofer, job->request.source_id);
        if (!source || !source->unix_listener)
            return -EINVAL;
        // cppcheck-suppress nullPointer ; the peer's address is optional
        int fd = (int)host_result(accept4(*source->unix_listener, NULL, NULL, SOCK_NONBLOCK));
        if (fd >= 0)
            return fd;
        /* Without descriptors to spare, the socket stays ready, and waiting on it would spin. */
        result = fd == -EAGAIN ? job_wait(job, *source->unix_listener, POLLIN, NO_DEADLINE) : job_pause(job);
    }
    return -ECANCELED;
}

int unix_serve_accept(struct job *job)
{
    AUTO_CLOSE int fd = accept_connection(job);

    return fd < 0 ? fd : relay_connection(job, fd);
}
