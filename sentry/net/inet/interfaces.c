#include "sentry/net/inet/interfaces.h"

#include <net/if_arp.h>
#include <string.h>
#include <sys/ioctl.h>

#include "sentry/core/guest.h"
#include "sentry/net/state.h"

#define IPV4(a, b, c, d)                  \
    {                                     \
        {                                 \
            [10] = 0xff, 0xff, a, b, c, d \
        }                                 \
    }
#define UNIQUE_LOCAL(host)                        \
    {                                             \
        {                                         \
            0xfd, 0xa6, 0xe5, 0x17, [15] = (host) \
        }                                         \
    }

static const struct interface interfaces[] = {
    {
        .index = INTERFACE_LOOPBACK,
        .name = "lo",
        .flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING,
        .mtu = 65536,
        .hardware_type = ARPHRD_LOOPBACK,
        .ipv4 = { IPV4(127, 0, 0, 1), 8, IPV4(127, 0, 0, 1) },
        .ipv6 = { { { [15] = 1 } }, 128, { { [15] = 1 } } },
    },
    {
        .index = INTERFACE_ETHERNET,
        .name = "eth0",
        .flags = IFF_UP | IFF_RUNNING,
        .mtu = 1500,
        .hardware_type = ARPHRD_ETHER,
        .hardware_address = { 0x02, 0, 198, 18, 0, 2 },
        .ipv4 = { IPV4(198, 18, 0, 2), 30, IPV4(198, 18, 0, 1) },
        .ipv6 = { UNIQUE_LOCAL(2), 126, UNIQUE_LOCAL(1) },
    },
};

const struct interface *interface_by_index(const struct net *net, int index)
{
    if (index == INTERFACE_LOOPBACK || (index == INTERFACE_ETHERNET && net_policy_has_way_out(net->policy)))
        return &interfaces[index - 1];
    return NULL;
}

const struct interface *interface_by_name(const struct net *net, const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++)
        if (strncmp(interfaces[i].name, name, IFNAMSIZ) == 0)
            return interface_by_index(net, interfaces[i].index);
    return NULL;
}

bool interface_owns(const struct net *net, const struct net_address *address)
{
    const struct interface *ethernet = interface_by_index(net, INTERFACE_ETHERNET);

    return net_address_is_loopback(address) ||
           (ethernet && net_address_equal(address, &interface_towards(address)->address));
}

const struct interface_address *interface_towards(const struct net_address *remote)
{
    enum interface_index index = net_address_is_loopback(remote) ? INTERFACE_LOOPBACK : INTERFACE_ETHERNET;

    return interface_address(&interfaces[index - 1], net_address_is_ipv4(remote));
}

static void set_ipv4(struct ifreq *request, uint32_t value)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(value) };

    memcpy(&request->ifr_addr, &address, sizeof(address));
}

static long list_addresses(struct task *task, const struct net *net, guest_addr argument)
{
    struct ifreq entries[ARRAY_SIZE(interfaces)] = { 0 };
    const struct interface *interface;
    struct ifconf list;
    size_t count = 0;

    if (copy_from_guest(task, &list, argument, sizeof(list)) < 0)
        return -EFAULT;
    for (; (interface = interface_by_index(net, count + 1)); count++) {
        memcpy(entries[count].ifr_name, interface->name, IFNAMSIZ);
        set_ipv4(&entries[count], net_address_to_ipv4(&interface->ipv4.address));
    }
    if (list.ifc_buf) {
        count = MIN(count, MAX(list.ifc_len, 0) / sizeof(entries[0]));
        if (copy_to_guest(task, GUEST_ADDR(list.ifc_buf), entries, count * sizeof(entries[0])) < 0)
            return -EFAULT;
    }
    list.ifc_len = count * sizeof(entries[0]);
    return copy_to_guest(task, argument, &list, sizeof(list));
}

static int describe(const struct interface *interface, unsigned request, struct ifreq *answer)
{
    switch (request) {
    case SIOCGIFNAME:
        memcpy(answer->ifr_name, interface->name, IFNAMSIZ);
        return 0;
    case SIOCGIFINDEX:
        answer->ifr_ifindex = interface->index;
        return 0;
    case SIOCGIFFLAGS:
        answer->ifr_flags = interface->flags;
        return 0;
    case SIOCGIFMTU:
        answer->ifr_mtu = interface->mtu;
        return 0;
    case SIOCGIFTXQLEN:
        answer->ifr_qlen = INTERFACE_QUEUE_LENGTH;
        return 0;
    case SIOCGIFMETRIC:
    case SIOCGIFMAP:
        memset(&answer->ifr_ifru, 0, sizeof(answer->ifr_ifru));
        return 0;
    case SIOCGIFHWADDR:
        answer->ifr_hwaddr = (struct sockaddr){ .sa_family = interface->hardware_type };
        memcpy(answer->ifr_hwaddr.sa_data, interface->hardware_address, sizeof(interface->hardware_address));
        return 0;
    case SIOCGIFADDR:
    case SIOCGIFDSTADDR:
        set_ipv4(answer, net_address_to_ipv4(&interface->ipv4.address));
        return 0;
    case SIOCGIFNETMASK:
        set_ipv4(answer, UINT32_MAX << (32 - interface->ipv4.prefix));
        return 0;
    case SIOCGIFBRDADDR:
        set_ipv4(answer, INADDR_ANY);
        return 0;
    default:
        return -EPERM;
    }
}

long interface_ioctl(struct task *task, const struct net *net, unsigned request, guest_addr argument)
{
    struct ifreq answer;

    if (request == SIOCGIFCONF)
        return list_addresses(task, net, argument);
    if (request < SIOCGIFNAME || request > SIOCSIFMAP)
        return -ENOTTY;
    if (copy_from_guest(task, &answer, argument, sizeof(answer)) < 0)
        return -EFAULT;

    const struct interface *interface =
        request == SIOCGIFNAME ? interface_by_index(net, answer.ifr_ifindex) : interface_by_name(net, answer.ifr_name);
    int result = interface ? describe(interface, request, &answer) : -ENODEV;
    return result < 0 ? result : copy_to_guest(task, argument, &answer, sizeof(answer));
}
