#include "sentry/net/netlink/route.h"

#include <string.h>

#include "sentry/net/socket/interfaces.h"

/* After <net/if.h>, which they would otherwise clash with. */
#include <linux/if.h>
#include <linux/rtnetlink.h>

/* Each family of requests has four types: new, delete, get and set. */
#define KIND_OF(type) ((type)&3)

struct exchange {
    const struct netlink_asker *asker;
    struct nlmsghdr header;
    const uint8_t *body;
    size_t body_size;
    bool is_dump;
    struct buffer *answer;
    size_t message_start;
};

static void append_padded(struct buffer *answer, const void *bytes, size_t size)
{
    static const uint8_t padding[NLMSG_ALIGNTO];

    buffer_append(answer, bytes, size);
    buffer_append(answer, padding, NLMSG_ALIGN(size) - size);
}

/* Appends to the message that was begun last. */
static void extend(struct exchange *exchange, const void *bytes, size_t size)
{
    struct buffer *answer = exchange->answer;

    append_padded(answer, bytes, size);
    uint32_t length = answer->size - exchange->message_start;
    if (!answer->failed)
        memcpy(answer->data + exchange->message_start, &length, sizeof(length));
}

static void begin(struct exchange *exchange, uint16_t type, uint16_t flags, const void *body, size_t size)
{
    struct nlmsghdr header = {
        .nlmsg_type = type,
        .nlmsg_flags = flags | (exchange->is_dump && type != NLMSG_ERROR ? NLM_F_MULTI : 0),
        .nlmsg_seq = exchange->header.nlmsg_seq,
        .nlmsg_pid = exchange->asker->port,
    };

    exchange->message_start = exchange->answer->size;
    buffer_append(exchange->answer, &header, sizeof(header));
    extend(exchange, body, size);
}

static void put(struct exchange *exchange, uint16_t type, const void *value, size_t size)
{
    struct rtattr header = { RTA_LENGTH(size), type };

    extend(exchange, &header, sizeof(header));
    extend(exchange, value, size);
}

static void put_u32(struct exchange *exchange, uint16_t type, uint32_t value)
{
    put(exchange, type, &value, sizeof(value));
}

static void put_text(struct exchange *exchange, uint16_t type, const char *text)
{
    put(exchange, type, text, strlen(text) + 1);
}

static void put_address(struct exchange *exchange, uint16_t type, const struct net_address *address)
{
    size_t skipped = net_address_is_ipv4(address) ? NET_IPV4_PREFIX / 8 : 0;

    put(exchange, type, address->bytes + skipped, sizeof(address->bytes) - skipped);
}

/* Copies the request's attribute of this type, if it has one that fits. Returns its size, or 0. */
static size_t find_attribute(const struct exchange *exchange, size_t fixed_size, uint16_t type, void *value,
                             size_t capacity)
{
    struct rtattr header;

    for (size_t at = NLMSG_ALIGN(fixed_size); at + sizeof(header) <= exchange->body_size;
         at += RTA_ALIGN(header.rta_len)) {
        memcpy(&header, exchange->body + at, sizeof(header));
        if (header.rta_len < sizeof(header) || header.rta_len > exchange->body_size - at)
            break;
        size_t size = header.rta_len - sizeof(header);
        if (header.rta_type == type && size <= capacity) {
            memcpy(value, exchange->body + at + sizeof(header), size);
            return size;
        }
    }
    return 0;
}

static void describe_link(struct exchange *exchange, const struct interface *interface)
{
    bool is_loopback = interface->flags & IFF_LOOPBACK;
    const struct ifinfomsg link = {
        .ifi_type = interface->hardware_type,
        .ifi_index = interface->index,
        .ifi_flags = interface->flags,
    };
    const uint8_t state = !(interface->flags & IFF_RUNNING) ? IF_OPER_DOWN : is_loopback ? IF_OPER_UNKNOWN : IF_OPER_UP;
    const uint8_t mode = IF_LINK_MODE_DEFAULT;
    uint8_t broadcast[sizeof(interface->hardware_address)];

    memset(broadcast, is_loopback ? 0 : UINT8_MAX, sizeof(broadcast));
    begin(exchange, RTM_NEWLINK, 0, &link, sizeof(link));
    put_text(exchange, IFLA_IFNAME, interface->name);
    put_u32(exchange, IFLA_TXQLEN, INTERFACE_QUEUE_LENGTH);
    put(exchange, IFLA_OPERSTATE, &state, sizeof(state));
    put(exchange, IFLA_LINKMODE, &mode, sizeof(mode));
    put_u32(exchange, IFLA_MTU, interface->mtu);
    put_u32(exchange, IFLA_GROUP, 0);
    put_text(exchange, IFLA_QDISC, "noqueue");
    put(exchange, IFLA_ADDRESS, interface->hardware_address, sizeof(interface->hardware_address));
    put(exchange, IFLA_BROADCAST, broadcast, sizeof(broadcast));
}

static uint8_t scope_of(const struct net_address *address)
{
    if (net_address_is_loopback(address))
        return RT_SCOPE_HOST;
    return net_address_scope(address) == NET_SCOPE_LINK_LOCAL ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE;
}

static void describe_address(struct exchange *exchange, const struct interface *interface, bool ipv4)
{
    const struct interface_address *own = interface_address(interface, ipv4);
    const struct ifa_cacheinfo forever = { .ifa_prefered = UINT32_MAX, .ifa_valid = UINT32_MAX };
    const struct ifaddrmsg address = {
        .ifa_family = ipv4 ? AF_INET : AF_INET6,
        .ifa_prefixlen = own->prefix,
        .ifa_flags = IFA_F_PERMANENT,
        .ifa_scope = scope_of(&own->address),
        .ifa_index = interface->index,
    };

    begin(exchange, RTM_NEWADDR, 0, &address, sizeof(address));
    put_address(exchange, IFA_ADDRESS, &own->address);
    if (ipv4) {
        put_address(exchange, IFA_LOCAL, &own->address);
        put_text(exchange, IFA_LABEL, interface->name);
    }
    put(exchange, IFA_CACHEINFO, &forever, sizeof(forever));
}

/* The route to `destination`, or the default route if that is NULL. */
static void describe_route(struct exchange *exchange, const struct interface *interface, bool ipv4,
                           const struct net_address *destination)
{
    const struct interface_address *own = interface_address(interface, ipv4);
    bool is_local = interface->flags & IFF_LOOPBACK;
    const struct rtmsg route = {
        .rtm_family = ipv4 ? AF_INET : AF_INET6,
        .rtm_dst_len = destination ? 128 - ipv4 * NET_IPV4_PREFIX : 0,
        .rtm_table = RT_TABLE_MAIN,
        .rtm_protocol = RTPROT_BOOT,
        .rtm_type = is_local ? RTN_LOCAL : RTN_UNICAST,
    };

    begin(exchange, RTM_NEWROUTE, 0, &route, sizeof(route));
    put_u32(exchange, RTA_TABLE, RT_TABLE_MAIN);
    if (destination)
        put_address(exchange, RTA_DST, destination);
    if (interface_has_gateway(own))
        put_address(exchange, RTA_GATEWAY, &own->gateway);
    put_address(exchange, RTA_PREFSRC, &own->address);
    put_u32(exchange, RTA_OIF, interface->index);
}

/* Neighbours, rules and the other tables are empty. */
static void dump_family(struct exchange *exchange, bool ipv4)
{
    interface_for_each(interface, exchange->asker->interfaces)
    {
        const struct interface_address *own = interface_address(interface, ipv4);
        if (exchange->header.nlmsg_type == RTM_GETADDR && own->prefix > 0)
            describe_address(exchange, interface, ipv4);
        else if (exchange->header.nlmsg_type == RTM_GETROUTE && own->prefix > 0 && interface_has_gateway(own))
            describe_route(exchange, interface, ipv4, NULL);
        else if (exchange->header.nlmsg_type == RTM_GETLINK)
            describe_link(exchange, interface);
    }
}

static void dump(struct exchange *exchange)
{
    int family = exchange->header.nlmsg_type == RTM_GETLINK ? AF_INET : exchange->body[0];
    const int status = 0;

    if (family != AF_INET6)
        dump_family(exchange, true);
    if (family != AF_INET)
        dump_family(exchange, false);
    begin(exchange, NLMSG_DONE, 0, &status, sizeof(status));
}

static int get_link(struct exchange *exchange)
{
    const struct interface *interface;
    char name[IFNAMSIZ + 1] = "";
    struct ifinfomsg asked;

    if (exchange->body_size < sizeof(asked))
        return -EINVAL;
    memcpy(&asked, exchange->body, sizeof(asked));
    if (asked.ifi_index > 0)
        interface = interface_by_index(exchange->asker->interfaces, asked.ifi_index);
    else if (find_attribute(exchange, sizeof(asked), IFLA_IFNAME, name, IFNAMSIZ) > 0)
        interface = interface_by_name(exchange->asker->interfaces, name);
    else
        return -EINVAL;
    if (!interface)
        return -ENODEV;
    describe_link(exchange, interface);
    return 0;
}

static int get_route(struct exchange *exchange)
{
    bool ipv4 = exchange->body[0] == AF_INET;
    struct net_address destination = net_address_any(ipv4);
    size_t skipped = ipv4 ? NET_IPV4_PREFIX / 8 : 0, size = sizeof(destination.bytes) - skipped;

    if (find_attribute(exchange, sizeof(struct rtmsg), RTA_DST, destination.bytes + skipped, size) != size)
        return -EINVAL;
    const struct interface *interface = interface_towards(exchange->asker->interfaces, &destination);
    if (!interface)
        return -ENETUNREACH;
    describe_route(exchange, interface, ipv4, &destination);
    return 0;
}

static int serve(struct exchange *exchange)
{
    uint16_t type = exchange->header.nlmsg_type;

    /* So says a kernel without its socket-diagnosis modules, and `ss` then reads /proc/net. */
    if (exchange->asker->protocol != NETLINK_ROUTE)
        return -ENOENT;
    if (type > RTM_MAX)
        return -EOPNOTSUPP;
    if (exchange->body_size == 0)
        return -EINVAL;
    if (KIND_OF(type) != KIND_OF(RTM_GETLINK))
        return -EPERM;
    exchange->is_dump = exchange->header.nlmsg_flags & NLM_F_DUMP;
    if (exchange->is_dump) {
        dump(exchange);
        return 0;
    }
    if (type == RTM_GETLINK)
        return get_link(exchange);
    return type == RTM_GETROUTE ? get_route(exchange) : -EOPNOTSUPP;
}

static void acknowledge(struct exchange *exchange, int error)
{
    const struct nlmsgerr report = { .error = error, .msg = exchange->header };
    bool quotes = error != 0 && !exchange->asker->caps_errors;

    begin(exchange, NLMSG_ERROR, quotes ? 0 : NLM_F_CAPPED, &report, sizeof(report));
    if (quotes)
        extend(exchange, exchange->body, exchange->body_size);
}

size_t netlink_answer(const struct netlink_asker *asker, const uint8_t *bytes, size_t size, struct buffer *answer)
{
    struct exchange exchange = { .asker = asker, .answer = answer };
    const struct nlmsghdr *header = &exchange.header;

    if (size < sizeof(*header))
        return 0;
    memcpy(&exchange.header, bytes, sizeof(*header));
    if (header->nlmsg_len < sizeof(*header) || header->nlmsg_len > size)
        return 0;
    exchange.body = bytes + sizeof(*header);
    exchange.body_size = header->nlmsg_len - sizeof(*header);

    int error = header->nlmsg_flags & NLM_F_REQUEST && header->nlmsg_type >= NLMSG_MIN_TYPE ? serve(&exchange) : 0;
    if (error < 0 || (header->nlmsg_flags & NLM_F_ACK && !exchange.is_dump))
        acknowledge(&exchange, error);
    return MIN(NLMSG_ALIGN(header->nlmsg_len), size);
}
