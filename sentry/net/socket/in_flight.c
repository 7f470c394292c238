#include "sentry/net/socket/in_flight.h"

#include <string.h>

#include "base/memory.h"
#include "sentry/net/socket/socket.h"
#include "sentry/net/socket/state.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

#define FILES_IN_FLIGHT_MAX 65536
/* Long enough that a guest cannot keep the kernel thread collecting. */
#define COLLECTION_DELAY (20 * NS_PER_MS)

static size_t size_for(size_t count)
{
    return sizeof(struct passed_files) + count * sizeof(struct file *);
}

int passed_files_add(struct task *task, struct passed_files **files, const void *fds, size_t count)
{
    struct net *net = task->kernel->net;
    size_t before = *files ? (*files)->count : 0;

    if (count == 0)
        return 0;
    if (before + count > PASSED_FILES_MAX)
        return -EINVAL;
    if (net->files_in_flight + before + count > FILES_IN_FLIGHT_MAX)
        return -ETOOMANYREFS;
    struct passed_files *grown = mem_resize(*files, size_for(before + count));
    if (!grown)
        return -ENOMEM;
    *grown = (struct passed_files){ .net = net, .count = before };
    *files = grown;

    for (size_t i = 0; i < count; i++) {
        int fd;
        memcpy(&fd, (const char *)fds + i * sizeof(fd), sizeof(fd));
        struct file *file = fd_table_get_any(task->fds, fd);
        if (!file)
            return -EBADF;
        grown->files[grown->count++] = file;
    }
    return 0;
}

struct passed_files *passed_files_copy(const struct passed_files *files)
{
    struct passed_files *copy = mem_alloc(size_for(files->count));

    if (!copy)
        return NULL;
    copy->net = files->net;
    for (; copy->count < files->count; copy->count++)
        copy->files[copy->count] = file_get(files->files[copy->count]);
    return copy;
}

static struct socket *unix_from_file(struct file *file)
{
    struct socket *socket = socket_from_file(file);

    return socket && socket->family == AF_UNIX ? socket : NULL;
}

void passed_files_take_off(struct passed_files *files)
{
    files->is_in_flight = true;
    files->net->files_in_flight += files->count;
    for (size_t i = 0; i < files->count; i++) {
        struct socket *socket = unix_from_file(files->files[i]);
        if (socket && socket->flight.count++ == 0)
            list_append(&files->net->sockets_in_flight, &socket->flight.link);
    }
    if (files->net->files_in_flight > FILES_IN_FLIGHT_MAX / 4)
        in_flight_schedule_collection(files->net);
}

static void land(struct passed_files *files)
{
    files->net->files_in_flight -= files->count;
    for (size_t i = 0; i < files->count; i++) {
        struct socket *socket = unix_from_file(files->files[i]);
        if (socket && --socket->flight.count == 0)
            list_remove(&socket->flight.link);
    }
}

void passed_files_drop(struct passed_files *files)
{
    struct net *net = files->net;

    if (files->is_in_flight)
        land(files);
    list_append(&net->dropped_files, &files->link);
    if (net->is_dropping_files)
        return;

    net->is_dropping_files = true;
    while ((files = list_first(&net->dropped_files, struct passed_files, link))) {
        list_remove(&files->link);
        for (size_t i = 0; i < files->count; i++)
            file_put(files->files[i]);
        mem_free(files);
    }
    net->is_dropping_files = false;
}

typedef void socket_visitor(struct socket *socket, struct list *reachable);

/* Visits the sockets that wait in this one's queue, or in the queue of a connection that it has yet to accept. */
static void for_each_carried(struct socket *carrier, socket_visitor *visit, struct list *reachable)
{
    list_for_each(packet, &carrier->received.packets, struct packet, link) {
        const struct passed_files *files = packet->ancillary.files;
        for (size_t i = 0; files && i < files->count; i++) {
            struct socket *socket = unix_from_file(files->files[i]);
            if (socket)
                visit(socket, reachable);
        }
    }
    list_for_each(arrival, &carrier->arrivals, struct socket, arrival_link)
        for_each_carried(arrival, visit, reachable);
}

static void discount_reference(struct socket *socket, struct list *reachable)
{
    socket->flight.outside_references--;
}

static void mark_reachable(struct socket *socket, struct list *reachable)
{
    if (socket->flight.is_reachable)
        return;
    socket->flight.is_reachable = true;
    list_move_to_end(reachable, &socket->flight.link);
}

static void take_packets(struct socket *socket, struct packet_queue *garbage)
{
    while (socket->received.count > 0)
        packet_queue_append(garbage, packet_queue_pop(&socket->received));
    list_for_each(arrival, &socket->arrivals, struct socket, arrival_link)
        take_packets(arrival, garbage);
}

void in_flight_collect(struct net *net)
{
    struct list *suspects = &net->sockets_in_flight, reachable = { 0 };
    struct packet_queue garbage = { 0 };

    list_for_each(socket, suspects, struct socket, flight.link) {
        socket->flight.outside_references = socket->file.references;
        socket->flight.is_reachable = false;
    }
    list_for_each(socket, suspects, struct socket, flight.link)
        for_each_carried(socket, discount_reference, NULL);
    list_for_each_safe(socket, suspects, struct socket, flight.link)
        if (socket->flight.outside_references > 0)
            mark_reachable(socket, &reachable);
    /* The list grows as it is walked. */
    list_for_each(socket, &reachable, struct socket, flight.link)
        for_each_carried(socket, mark_reachable, &reachable);

    list_for_each(socket, suspects, struct socket, flight.link)
        take_packets(socket, &garbage);
    list_splice(suspects, &reachable);
    packet_queue_clear(&garbage);
}

static void collection_is_due(struct loop_timer *timer)
{
    in_flight_collect(container_of(timer, struct net, collection));
}

void in_flight_schedule_collection(struct net *net)
{
    if (list_is_empty(&net->sockets_in_flight) || net->collection.armed)
        return;
    net->collection.expired = collection_is_due;
    loop_timer_set(net->kernel->loop, &net->collection, deadline_after(COLLECTION_DELAY));
}
