#include "gofer/net/interfaces.h"

#include <string.h>

#include "base/channel.h"
#include "base/host.h"
#include "base/memory.h"
#include "gofer/net/state.h"
#include "gofer/protocol/net_interface.h"

/* After <net/if.h>, which it would otherwise clash with. */
#include <linux/rtnetlink.h>

#define CHANGES (RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE)
#define BATCH_SIZE (32 * KIB)

struct survey {
    int netlink;
    struct interface_table table;
    bool is_stale;
};

int interfaces_open(void)
{
    struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = CHANGES };
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    return fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -errno : take_fd(&fd);
}

/* Copies the attribute, if the message has it and it fits. */
static bool get_attribute(const struct nlmsghdr *message, size_t fixed_size, int type, void *value, size_t capacity)
{
    const struct rtattr *attribute = (const void *)((const char *)NLMSG_DATA(message) + NLMSG_ALIGN(fixed_size));

    for (int left = NLMSG_PAYLOAD(message, fixed_size); RTA_OK(attribute, left);
         attribute = RTA_NEXT(attribute, left)) {
        if (attribute->rta_type == type && RTA_PAYLOAD(attribute) <= capacity) {
            memcpy(value, RTA_DATA(attribute), RTA_PAYLOAD(attribute));
            return true;
        }
    }
    return false;
}

static bool get_address(const struct nlmsghdr *message, size_t fixed_size, int type, int family,
                        struct net_address *address)
{
    size_t skipped = family == AF_INET ? NET_IPV4_PREFIX / 8 : 0;

    *address = net_address_any(family == AF_INET);
    return get_attribute(message, fixed_size, type, address->bytes + skipped, sizeof(address->bytes) - skipped);
}

static struct interface_address *find_slot(struct interface_table *table, int index, int family)
{
    for (size_t i = 0; i < table->count && (family == AF_INET || family == AF_INET6); i++)
        if (table->interfaces[i].index == index)
            return family == AF_INET ? &table->interfaces[i].ipv4 : &table->interfaces[i].ipv6;
    return NULL;
}

static void note_link(struct interface_table *table, const struct nlmsghdr *message)
{
    const struct ifinfomsg *link = NLMSG_DATA(message);
    struct interface found = { .index = link->ifi_index, .flags = link->ifi_flags, .hardware_type = link->ifi_type };

    get_attribute(message, sizeof(*link), IFLA_IFNAME, found.name, sizeof(found.name));
    get_attribute(message, sizeof(*link), IFLA_MTU, &found.mtu, sizeof(found.mtu));
    get_attribute(message, sizeof(*link), IFLA_ADDRESS, found.hardware_address, sizeof(found.hardware_address));
    if (table->count < INTERFACES_MAX)
        table->interfaces[table->count++] = found;
}

/* Keeps each interface's first address of each family. The host lists those of the widest scope first. */
static void note_address(struct interface_table *table, const struct nlmsghdr *message)
{
    const struct ifaddrmsg *address = NLMSG_DATA(message);
    struct interface_address *slot = find_slot(table, address->ifa_index, address->ifa_family);

    if (slot && slot->prefix == 0 &&
        (get_address(message, sizeof(*address), IFA_LOCAL, address->ifa_family, &slot->address) ||
         get_address(message, sizeof(*address), IFA_ADDRESS, address->ifa_family, &slot->address)))
        slot->prefix = address->ifa_prefixlen;
}

static void note_route(struct interface_table *table, const struct nlmsghdr *message)
{
    const struct rtmsg *route = NLMSG_DATA(message);
    int index = 0;

    get_attribute(message, sizeof(*route), RTA_OIF, &index, sizeof(index));
    struct interface_address *slot = find_slot(table, index, route->rtm_family);
    if (slot && route->rtm_dst_len == 0 && route->rtm_table == RT_TABLE_MAIN)
        get_address(message, sizeof(*route), RTA_GATEWAY, route->rtm_family, &slot->gateway);
}

/* Returns true at the end of the dump. News of a change may come in between. */
static bool note(struct survey *survey, const struct nlmsghdr *message)
{
    if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
        return true;
    if (!(message->nlmsg_flags & NLM_F_MULTI))
        survey->is_stale = true;
    else if (message->nlmsg_type == RTM_NEWLINK)
        note_link(&survey->table, message);
    else if (message->nlmsg_type == RTM_NEWADDR)
        note_address(&survey->table, message);
    else if (message->nlmsg_type == RTM_NEWROUTE)
        note_route(&survey->table, message);
    return false;
}

/* The kernel answers a dump at once, so this does not wait. */
static void dump(struct survey *survey, uint16_t type, struct nlmsghdr *batch)
{
    const struct {
        struct nlmsghdr header;
        struct ifinfomsg every;
    } request = { .header = { sizeof(request), type, NLM_F_REQUEST | NLM_F_DUMP } };
    bool has_ended = send(survey->netlink, &request, sizeof(request), 0) < 0;

    while (!has_ended) {
        long left = host_result(recv(survey->netlink, batch, BATCH_SIZE, MSG_DONTWAIT));
        survey->is_stale |= left == -ENOBUFS;
        has_ended = left <= 0 && left != -ENOBUFS;
        for (const struct nlmsghdr *message = batch; NLMSG_OK(message, left); message = NLMSG_NEXT(message, left))
            has_ended |= note(survey, message);
    }
}

static int report(struct net_gofer *gofer, const struct interface_table *table)
{
    struct wire_writer writer = wire_writer_on(gofer->message, sizeof(gofer->message));

    write_u8(&writer, NET_INTERFACES);
    write_bytes(&writer, table->interfaces, table->count * sizeof(table->interfaces[0]));
    return channel_send(gofer->channel, gofer->message, writer.size, NULL, 0, 0);
}

int interfaces_serve(struct job *job, int netlink)
{
    AUTO_FREE struct nlmsghdr *batch = mem_alloc_raw(BATCH_SIZE);
    int result = batch ? 0 : -ENOMEM;

    while (result == 0) {
        struct survey survey = { .netlink = netlink };
        dump(&survey, RTM_GETLINK, batch);
        dump(&survey, RTM_GETADDR, batch);
        dump(&survey, RTM_GETROUTE, batch);
        if (survey.is_stale)
            continue;
        result = report(job->gofer, &survey.table);
        if (result == 0)
            result = job_wait(job, netlink, POLLIN, NO_DEADLINE);
    }
    return result;
}
