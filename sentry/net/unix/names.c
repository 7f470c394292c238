/* The names of Unix sockets: files and abstract names. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sentry/net/socket/state.h"
#include "sentry/net/unix/host.h"
#include "sentry/vfs/report.h"
#include "sentry/vfs/vfs.h"

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)
#define PATH_SIZE (sizeof(struct sockaddr_un) - PATH_OFFSET + 1)
#define AUTOMATIC_NAMES (1 << 20)

static bool is_well_formed(const struct socket_address *address)
{
    return address->length > PATH_OFFSET && address->length <= sizeof(struct sockaddr_un) &&
           address->generic.sa_family == AF_UNIX;
}

static bool is_abstract(const struct socket_address *address)
{
    return address->local.sun_path[0] == '\0';
}

/* The guest need not have ended the path with a NUL. */
static void path_of(const struct socket_address *address, char path[PATH_SIZE])
{
    memcpy(path, address->local.sun_path, address->length - PATH_OFFSET);
    path[address->length - PATH_OFFSET] = '\0';
}

static uint64_t hash_of_abstract(const struct net *net, const struct socket_address *name)
{
    return hash_bytes(&name->storage, name->length, net->kernel->hash_seed);
}

/* Each type of socket has abstract names of its own. */
static struct unix_socket *find_abstract(struct net *net, const struct socket_address *name, int type)
{
    hash_for_each_match(socket, &net->unix_names, hash_of_abstract(net, name), struct unix_socket, name_node)
        if (socket->base.type == type && socket->name.length == name->length &&
            memcmp(&socket->name.storage, &name->storage, name->length) == 0)
            return socket;
    return NULL;
}

static void take_name(struct unix_socket *socket, const struct socket_address *name, uint64_t hash)
{
    socket->name = *name;
    socket->is_findable = true;
    hash_insert(&socket->base.net->unix_names, &socket->name_node, hash);
}

static int bind_abstract(struct unix_socket *socket, const struct socket_address *name)
{
    if (find_abstract(socket->base.net, name, socket->base.type))
        return -EADDRINUSE;
    take_name(socket, name, hash_of_abstract(socket->base.net, name));
    return 0;
}

static int bind_automatically(struct unix_socket *socket)
{
    struct socket_address name = { .local.sun_family = AF_UNIX };

    for (unsigned tries = 0; tries < AUTOMATIC_NAMES; tries++) {
        unsigned number = ++socket->base.net->last_automatic_name % AUTOMATIC_NAMES;
        name.length = PATH_OFFSET + 1 + snprintf(name.local.sun_path + 1, PATH_SIZE - 2, "%05x", number);
        if (bind_abstract(socket, &name) == 0)
            return 0;
    }
    return -ENOSPC;
}

/* In a container's volume the file is a real socket of the host's. */
static int make_file(struct task *task, struct unix_socket *socket, const char *path, struct path *made)
{
    struct new_node node = { .mode = socket->base.file.inode->attributes.mode };
    AUTO_PATH struct path place = { 0 };
    struct net_unix_name on_host;

    if (vfs_prepare_create(task, path, &node, &place) < 0 || !unix_host_names(&socket->base, &place, &on_host))
        return vfs_create(task, AT_FDCWD, path, &node, made);
    int result = unix_host_bind(task, socket, &on_host, &node);
    if (result == 0)
        result = path_resolve(task, AT_FDCWD, path, 0, made);
    if (result == 0)
        report_path(task, EVENT_WRITE, made, NULL);
    return result;
}

static int bind_file(struct task *task, struct unix_socket *socket, const struct socket_address *address)
{
    struct socket_address name = { .local.sun_family = AF_UNIX };
    AUTO_PATH struct path made = { 0 };
    char path[PATH_SIZE];

    path_of(address, path);
    int result = make_file(task, socket, path, &made);
    if (result < 0)
        return result == -EEXIST ? -EADDRINUSE : result;
    name.length = PATH_OFFSET + strlen(path) + 1;
    memcpy(name.local.sun_path, path, strlen(path));
    socket->inode = inode_get(path_inode(&made));
    take_name(socket, &name, hash_integer((uintptr_t)socket->inode));
    return 0;
}

int unix_bind(struct task *task, struct socket *base, const struct socket_address *address)
{
    struct unix_socket *socket = unix_of(base);

    if (address->length == PATH_OFFSET && address->generic.sa_family == AF_UNIX)
        return socket->name.length > 0 ? 0 : bind_automatically(socket);
    if (!is_well_formed(address) || socket->name.length > 0)
        return -EINVAL;
    return is_abstract(address) ? bind_abstract(socket, address) : bind_file(task, socket, address);
}

int unix_bind_for_credentials(struct unix_socket *socket)
{
    bool needs_name = socket->name.length == 0 && socket_option(&socket->base, OPTION_PASS_CREDENTIALS);

    return needs_name ? bind_automatically(socket) : 0;
}

void unix_unbind(struct unix_socket *socket)
{
    if (socket->is_findable)
        hash_remove(&socket->base.net->unix_names, &socket->name_node);
    inode_put(socket->inode);
}

static int find_by_file(const struct socket *seeker, const struct path *place, struct unix_destination *destination)
{
    const struct inode *inode = path_inode(place);
    struct net *net = seeker->net;

    hash_for_each_match(socket, &net->unix_names, hash_integer((uintptr_t)inode), struct unix_socket, name_node) {
        if (socket->inode == inode) {
            destination->socket = socket;
            return socket->base.type == seeker->type ? 0 : -EPROTOTYPE;
        }
    }
    return unix_host_names(seeker, place, &destination->on_host) ? 0 : -ECONNREFUSED;
}

int unix_find(struct task *task, const struct unix_socket *seeker, const struct socket_address *address,
              struct unix_destination *destination)
{
    AUTO_PATH struct path found = { 0 };
    char path[PATH_SIZE];

    *destination = (struct unix_destination){ 0 };
    if (!is_well_formed(address))
        return -EINVAL;
    if (is_abstract(address)) {
        destination->socket = find_abstract(seeker->base.net, address, seeker->base.type);
        return destination->socket ? 0 : -ECONNREFUSED;
    }
    path_of(address, path);
    int result = path_resolve(task, AT_FDCWD, path, WALK_FOLLOW, &found);
    if (result == 0)
        result = inode_permit(task, path_inode(&found), W_OK);
    return result < 0 ? result : find_by_file(&seeker->base, &found, destination);
}
