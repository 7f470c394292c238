#include "gofer/net/dial.h"

#include "base/host.h"

#define HEAD_START (250 * NS_PER_MS)

struct race {
    struct pollfd attempts[JOB_POLL_MAX];
    size_t started, running;
    int error; /* the most telling one so far */
};

void address_list_add(struct address_list *list, const struct net_address *address)
{
    for (size_t i = 0; i < list->count; i++)
        if (net_address_equal(&list->addresses[i], address))
            return;
    if (list->count < ARRAY_SIZE(list->addresses))
        list->addresses[list->count++] = *address;
}

int dial_begin(const struct net_endpoint *endpoint, uint32_t zone, int type)
{
    int family = net_address_is_ipv4(&endpoint->address) ? AF_INET : AF_INET6;
    union net_sockaddr address;
    socklen_t length = net_endpoint_to_sockaddr(endpoint, family, &address);
    AUTO_CLOSE int fd = host_result(socket(family, type | SOCK_NONBLOCK, 0));

    if (fd < 0)
        return fd == -EAFNOSUPPORT ? -ENETUNREACH : fd;
    if (family == AF_INET6)
        address.ipv6.sin6_scope_id = zone;
    if (connect(fd, &address.generic, length) < 0 && errno != EINPROGRESS)
        return -errno;
    return take_fd(&fd);
}

/* A refusal says more than the lack of a route for the other family. */
static void note_failure(struct race *race, int error)
{
    if (race->error != -ECONNREFUSED)
        race->error = error;
}

/* Returns the winner, or -EINPROGRESS. */
static int collect(struct race *race)
{
    for (size_t i = 0; i < race->started; i++) {
        struct pollfd *attempt = &race->attempts[i];
        int error = 0;

        if (!attempt->revents)
            continue;
        /* A peer that has accepted and then reset still counts: what it sent first is the guest's to read. */
        if (attempt->revents & (POLLERR | POLLHUP) && recv(attempt->fd, &(char){ 0 }, 1, MSG_PEEK) < 0)
            error = errno;
        if (error == 0)
            return take_fd(&attempt->fd);
        note_failure(race, -error);
        close_variable(&attempt->fd);
        race->running--;
    }
    return -EINPROGRESS;
}

static void start_next(struct race *race, const struct address_list *list, uint16_t port)
{
    while (race->started < list->count) {
        int fd = dial_begin(&(struct net_endpoint){ list->addresses[race->started], port }, 0, SOCK_STREAM);
        race->attempts[race->started++] = (struct pollfd){ .fd = fd, .events = POLLOUT };
        if (fd >= 0) {
            race->running++;
            return;
        }
        note_failure(race, fd);
    }
}

int dial_tcp(struct job *job, const struct address_list *list, uint16_t port, int64_t deadline)
{
    struct race race = { .error = -EHOSTUNREACH };
    int result = -EINPROGRESS;

    while (result == -EINPROGRESS) {
        start_next(&race, list, port);
        if (race.running == 0) {
            result = race.error;
            break;
        }
        int64_t until = race.started < list->count ? MIN(deadline, deadline_after(HEAD_START)) : deadline;
        result = job_poll(job, race.attempts, race.started, until);
        if (result == 0 || (result == -ETIMEDOUT && until < deadline))
            result = collect(&race);
    }
    for (size_t i = 0; i < race.started; i++)
        close_variable(&race.attempts[i].fd);
    return result;
}

int dial_udp(const struct address_list *list, uint16_t port)
{
    int result = -EHOSTUNREACH;

    for (size_t i = 0; i < list->count && result < 0; i++)
        result = dial_begin(&(struct net_endpoint){ list->addresses[i], port }, 0, SOCK_DGRAM);
    return result;
}

struct net_endpoint dial_own_endpoint(int fd)
{
    union net_sockaddr address = { 0 };

    getsockname(fd, &address.generic, &(socklen_t){ sizeof(address) });
    return net_endpoint_from_sockaddr(&address);
}
