#include "sentry/net/socket/interfaces.h"

#include <linux/sockios.h>
#include <net/if_arp.h>
#include <string.h>
#include <sys/ioctl.h>

#include "sentry/task/guest.h"

#define FLAG_LOWER_UP 0x10000 /* IFF_LOWER_UP, which <net/if.h> lacks */

static struct net_address unique_local(uint8_t host)
{
    return (struct net_address){ { 0xfd, 0xa6, 0xe5, 0x17, [15] = host } };
}

void interfaces_init(struct interface_table *table, bool has_way_out)
{
    table->interfaces[0] = (struct interface){
        .index = 1,
        .name = "lo",
        .flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING | FLAG_LOWER_UP,
        .mtu = 65536,
        .hardware_type = ARPHRD_LOOPBACK,
        .ipv4 = { .address = net_address_loopback(true), .prefix = 8 },
        .ipv6 = { .address = net_address_loopback(false), .prefix = 128 },
    };
    table->interfaces[1] = (struct interface){
        .index = 2,
        .name = "eth0",
        .flags = IFF_UP | IFF_RUNNING | FLAG_LOWER_UP,
        .mtu = 1500,
        .hardware_type = ARPHRD_ETHER,
        .hardware_address = { 0x02, 0, 198, 18, 0, 2 },
        .ipv4 = { net_address_from_ipv4(NET_IPV4(198, 18, 0, 2)), net_address_from_ipv4(NET_IPV4(198, 18, 0, 1)), 30 },
        .ipv6 = { unique_local(2), unique_local(1), 126 },
    };
    table->count = has_way_out ? 2 : 1;
}

const struct interface *interface_by_index(const struct interface_table *table, int index)
{
    interface_for_each(interface, table)
    {
        if (interface->index == index)
            return interface;
    }
    return NULL;
}

const struct interface *interface_by_name(const struct interface_table *table, const char *name)
{
    interface_for_each(interface, table)
    {
        if (strncmp(interface->name, name, IFNAMSIZ) == 0)
            return interface;
    }
    return NULL;
}

const struct interface *interface_towards(const struct interface_table *table, const struct net_address *remote)
{
    bool is_ipv4 = net_address_is_ipv4(remote);
    const struct interface *by_default = NULL;

    interface_for_each(interface, table)
    {
        const struct interface_address *own = interface_address(interface, is_ipv4);
        if (own->prefix == 0)
            continue;
        if (net_address_in_block(remote, &own->address, own->prefix + (is_ipv4 ? NET_IPV4_PREFIX : 0)))
            return interface;
        if (!by_default && interface_has_gateway(own))
            by_default = interface;
    }
    return by_default;
}

bool interfaces_own(const struct interface_table *table, const struct net_address *address)
{
    struct net_address source = interfaces_source_for(table, address);

    return net_address_is_loopback(address) || net_address_equal(address, &source);
}

struct net_address interfaces_source_for(const struct interface_table *table, const struct net_address *remote)
{
    const struct interface *interface = interface_towards(table, remote);
    bool is_ipv4 = net_address_is_ipv4(remote);

    return interface ? interface_address(interface, is_ipv4)->address : net_address_loopback(is_ipv4);
}

static void set_ipv4(struct ifreq *request, uint32_t value)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(value) };

    memcpy(&request->ifr_addr, &address, sizeof(address));
}

static long list_addresses(struct task *task, const struct interface_table *table, guest_addr argument)
{
    struct ifreq entries[INTERFACES_MAX] = { 0 };
    struct ifconf list;
    size_t count = 0;

    if (copy_from_guest(task, &list, argument, sizeof(list)) < 0)
        return -EFAULT;
    interface_for_each(interface, table)
    {
        if (interface->ipv4.prefix == 0)
            continue;
        memcpy(entries[count].ifr_name, interface->name, IFNAMSIZ);
        set_ipv4(&entries[count++], net_address_to_ipv4(&interface->ipv4.address));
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
    uint32_t address = net_address_to_ipv4(&interface->ipv4.address);
    uint32_t mask = UINT64_MAX << (32 - interface->ipv4.prefix);
    int address_result = interface->ipv4.prefix > 0 ? 0 : -EADDRNOTAVAIL;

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
        set_ipv4(answer, address);
        return address_result;
    case SIOCGIFNETMASK:
        set_ipv4(answer, mask);
        return address_result;
    case SIOCGIFBRDADDR:
        set_ipv4(answer, interface->flags & IFF_BROADCAST ? address | ~mask : INADDR_ANY);
        return address_result;
    case SIOCETHTOOL: /* anyone may ask, but there is no hardware to describe */
        return -EOPNOTSUPP;
    default:
        return -EPERM;
    }
}

long interfaces_ioctl(struct task *task, const struct interface_table *table, unsigned request, guest_addr argument)
{
    struct ifreq answer;

    if (request == SIOCGIFCONF)
        return list_addresses(task, table, argument);
    if (request < SIOCGIFNAME || request > SIOCSIFMAP)
        return -ENOTTY;
    if (copy_from_guest(task, &answer, argument, sizeof(answer)) < 0)
        return -EFAULT;

    const struct interface *interface = request == SIOCGIFNAME ? interface_by_index(table, answer.ifr_ifindex)
                                                               : interface_by_name(table, answer.ifr_name);
    int result = interface ? describe(interface, request, &answer) : -ENODEV;
    return result < 0 ? result : copy_to_guest(task, argument, &answer, sizeof(answer));
}
