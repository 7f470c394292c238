#include "sentry/net/unix/host.h"

#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/net/socket/connection.h"
#include "sentry/net/socket/state.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"
#include "sentry/vfs/dentry.h"
#include "sentry/vfs/path.h"

struct granted_socket {
    struct list link;
    struct inode *inode;
    size_t mount_index;
};

/* What only a datagram socket that sends to the host, or a socket that is bound there, needs. */
struct unix_host_end {
    struct unix_socket *socket;
    uint64_t binding; /* the id of its NET_BIND_UNIX, or 0 */
    struct gofer_call arrival;
    bool has_peer;
    struct net_unix_name peer;
    struct net_unix_name relayed; /* where socket->base.host leads */
};

int unix_attach_host_socket(struct kernel *kernel, struct inode *inode, size_t mount_index)
{
    struct granted_socket *granted = NEW(struct granted_socket);

    if (!granted)
        return -ENOMEM;
    granted->inode = inode_get(inode);
    granted->mount_index = mount_index;
    list_append(&kernel->net->host_sockets, &granted->link);
    return 0;
}

void unix_detach_host_sockets(struct net *net)
{
    list_for_each_safe(granted, &net->host_sockets, struct granted_socket, link) {
        inode_put(granted->inode);
        mem_free(granted);
    }
}

/* The path from the top of the filesystem, if it fits. It is put together from its end. */
static bool spell_path(const struct dentry *dentry, char path[static NET_UNIX_PATH_SIZE])
{
    size_t start = NET_UNIX_PATH_SIZE;

    for (char separator = '\0'; dentry->parent; dentry = dentry->parent, separator = '/') {
        size_t length = strlen(dentry->name);
        if (length >= start)
            return false;
        path[--start] = separator;
        start -= length;
        memcpy(path + start, dentry->name, length);
    }
    memmove(path, path + start, NET_UNIX_PATH_SIZE - start);
    return start < NET_UNIX_PATH_SIZE;
}

bool unix_host_names(const struct socket *seeker, const struct path *place, struct net_unix_name *name)
{
    struct kernel *kernel = seeker->net->kernel;
    const struct dentry *dentry = place->dentry;

    *name = (struct net_unix_name){ 0 };
    list_for_each(granted, &seeker->net->host_sockets, struct granted_socket, link) {
        name->mount_index = granted->mount_index;
        if (granted->inode == dentry->inode)
            return true;
    }
    if (!dentry->parent || seeker->type == SOCK_SEQPACKET ||
        (dentry->inode ? !S_ISSOCK(dentry->inode->attributes.mode) : strlen(dentry->name) > NET_UNIX_NEW_NAME_MAX))
        return false;
    const struct policy_mount *mount = dentry->parent->inode->superblock->origin;
    if (!mount || !mount->shares_sockets)
        return false;
    name->mount_index = (uint32_t)(mount - kernel->policy->mounts);
    return spell_path(dentry, name->path);
}

static struct unix_host_end *ensure_host_end(struct unix_socket *socket)
{
    if (!socket->host_end && (socket->host_end = NEW(struct unix_host_end)))
        socket->host_end->socket = socket;
    return socket->host_end;
}

static void host_has_ended(struct socket *socket, int error)
{
    if (socket->type == SOCK_STREAM) {
        socket->read_shut = true;
        socket->write_shut |= error != 0;
        if (error)
            socket->error = error == EPIPE ? 0 : error;
    }
    socket_wake(socket, WAIT_ANY);
}

/* Takes over `fd`. The peer is in no process namespace of the guest's, so its pid is 0. */
static int join_stream(struct unix_socket *socket, int fd, const struct net_unix_peer *ids)
{
    struct cred *peer = cred_new(&(struct policy_identity){ .uid = ids->uid, .gid = ids->gid });
    int result = host_connection_open(&socket->base, fd, host_has_ended);

    if (result == 0 && peer) {
        socket->is_connected = true;
        unix_set_identity(&socket->peer_identity, 0, peer);
    } else if (result == 0) {
        host_connection_close(&socket->base);
        result = -ENOMEM;
    }
    cred_put(peer);
    return result;
}

static struct net_unix_request request_for(const struct task *task, const struct unix_socket *socket,
                                           const struct net_unix_name *name)
{
    return (struct net_unix_request){ .name = *name,
                                      .is_datagram = socket->base.type == SOCK_DGRAM,
                                      .uid = task->cred->uid.effective,
                                      .gid = task->cred->gid.effective };
}

static int dial(struct task *task, struct unix_socket *socket, const struct net_unix_name *name,
                struct net_unix_peer *peer)
{
    const struct net_unix_request request = request_for(task, socket, name);
    int fd = socket->base.type == SOCK_SEQPACKET ? -EPROTOTYPE : gofer_connect_unix(task, &request, peer);
    AUTO_FREE char *target = mem_format("%s%s%s", task->kernel->policy->mounts[name->mount_index].host_path,
                                        *name->path ? "/" : "", name->path);

    if (fd >= 0)
        observe_event(task, &(struct event){ .kind = EVENT_CONNECT, .target = target, .detail = "unix" });
    return fd;
}

/* Its one relay runs one way, so a socket that is bound on the host cannot also send there. */
static int relay_datagrams_to(struct task *task, struct unix_socket *socket, const struct net_unix_name *name)
{
    struct unix_host_end *end = ensure_host_end(socket);

    if (!end)
        return -ENOMEM;
    if (socket->base.host && !end->binding && end->relayed.mount_index == name->mount_index &&
        strcmp(end->relayed.path, name->path) == 0)
        return 0;
    AUTO_CLOSE int fd = dial(task, socket, name, &(struct net_unix_peer){ 0 });
    if (fd < 0 || end->binding)
        return fd < 0 ? fd : -EOPNOTSUPP;
    host_connection_close(&socket->base);
    end->relayed = *name;
    return host_connection_open(&socket->base, take_fd(&fd), host_has_ended);
}

static int connect_stream(struct task *task, struct unix_socket *socket, const struct net_unix_name *name)
{
    struct net_unix_peer peer = { task->cred->uid.effective, task->cred->gid.effective };
    AUTO_CLOSE int fd = dial(task, socket, name, &peer);

    if (fd < 0)
        return fd;
    /* Another thread may have used the socket while this one waited. */
    return socket->is_connected || socket->base.is_listening ? -EISCONN : join_stream(socket, take_fd(&fd), &peer);
}

int unix_host_connect(struct task *task, struct unix_socket *socket, const struct socket_address *address,
                      const struct net_unix_name *name)
{
    bool is_datagram = socket->base.type == SOCK_DGRAM;
    int result = is_datagram ? relay_datagrams_to(task, socket, name) : connect_stream(task, socket, name);

    if (result < 0)
        return result;
    if (is_datagram) {
        unix_set_peer(socket, NULL);
        socket->is_connected = socket->host_end->has_peer = true;
        socket->host_end->peer = *name;
    }
    socket->peer_name = *address;
    return 0;
}

bool unix_host_is_peer(const struct unix_socket *socket)
{
    return socket->host_end && socket->host_end->has_peer;
}

void unix_host_disconnect(struct unix_socket *socket)
{
    if (socket->host_end)
        socket->host_end->has_peer = false;
}

long unix_host_send(struct task *task, struct unix_socket *socket, const struct net_unix_name *name,
                    struct message *message)
{
    const struct net_unix_name destination = name ? *name : socket->host_end->peer;
    size_t size = guest_io_left(message->io);

    if (socket->base.write_shut)
        return -EPIPE;
    if (message->ancillary.files)
        return -EPERM;
    /* To the relay, an empty datagram would be the end. */
    if (size == 0 || size > NET_UNIX_DATAGRAM_MAX)
        return -EMSGSIZE;
    long result = relay_datagrams_to(task, socket, &destination);
    if (result == 0)
        result = host_connection_send(socket->base.host, message);
    if (result != -EPIPE && result != -ECONNRESET)
        return result;
    host_connection_close(&socket->base);
    return -ECONNREFUSED;
}

int unix_host_bind(struct task *task, struct unix_socket *socket, const struct net_unix_name *name,
                   const struct new_node *node)
{
    struct net_unix_request request = request_for(task, socket, name);
    struct unix_host_end *end = ensure_host_end(socket);
    AUTO_CLOSE int relay = -1;
    uint64_t binding;

    request.mode = node->mode;
    int result = end ? gofer_bind_unix(task, &request, &binding, &relay) : -ENOMEM;
    if (result < 0)
        return result;
    kernel_refresh_host_files(task->kernel);
    if (end->binding || socket->name.length > 0)
        result = -EINVAL;
    else if (request.is_datagram)
        result = socket->base.host ? -EOPNOTSUPP : host_connection_open(&socket->base, take_fd(&relay), host_has_ended);
    if (result < 0)
        gofer_withdraw(socket->base.net, &binding);
    else
        end->binding = binding;
    return result;
}

static void host_has_connected(struct gofer_call *call, struct gofer_reply *reply)
{
    struct unix_socket *listener = container_of(call, struct unix_host_end, arrival)->socket;
    struct net_unix_peer peer;

    if (reply->fd < 0 || reply->payload_size != sizeof(peer))
        return;
    memcpy(&peer, reply->payload, sizeof(peer));

    struct unix_socket *server = unix_new_server(listener);
    if (server && join_stream(server, take_fd(&reply->fd), &peer) == 0)
        socket_add_arrival(&listener->base, &server->base);
    else if (server)
        socket_put(&server->base);
    unix_host_await_arrival(listener);
}

void unix_host_await_arrival(struct unix_socket *listener)
{
    struct unix_host_end *end = listener->host_end;

    if (!end || !end->binding || end->arrival.id || socket_backlog_is_full(&listener->base))
        return;
    end->arrival.done = host_has_connected;
    if (gofer_accept_unix(listener->base.net, &end->arrival, end->binding) < 0) {
        listener->base.error = ENOBUFS;
        socket_wake(&listener->base, WAIT_ANY);
    }
}

void unix_host_close(struct unix_socket *socket)
{
    AUTO_FREE struct unix_host_end *end = TAKE(socket->host_end);

    if (!end)
        return;
    gofer_cancel(socket->base.net, &end->arrival);
    gofer_withdraw(socket->base.net, &end->binding);
}
