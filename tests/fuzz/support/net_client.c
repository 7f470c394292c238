#include "tests/fuzz/support/net_client.h"

#include <arpa/nameser.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/channel.h"
#include "gofer/protocol/net.h"
#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/scratch.h"

#define ECHO_ID UINT64_MAX
#define IDS_IN_USE 6
#define SOCKETS_KEPT 8

static void write_any_endpoint(struct wire_reader *input, struct wire_writer *message, bool is_for_listening)
{
    static const char *const addresses[] = { "127.0.0.1", "127.0.0.1",   "::1",           "0.0.0.0",   "::",
                                             "127.0.0.2", "::127.0.0.1", "2002:7f00:1::", "192.0.2.1", "2001:db8::1" };
    static const uint16_t ports[] = { GRANTED_PORT, GRANTED_PORT, FORBIDDEN_PORT, FORBIDDEN_PORT, PUBLISHED_PORT, 0 };
    struct net_endpoint endpoint = { .port =
                                         is_for_listening ? PUBLISHED_PORT + read_u8(input) % 4 : PICK(input, ports) };

    REQUIRE(net_address_parse(PICK(input, addresses), &endpoint.address));
    write_endpoint(message, &endpoint);
}

static void write_any_unix_request(const struct net_client *client, struct wire_reader *input,
                                   struct wire_writer *message)
{
    static const char *const paths[] = { "",
                                         "",
                                         "a",
                                         "a",
                                         "b",
                                         "./a",
                                         "a/b",
                                         "link",
                                         ("out/" FORBIDDEN_SOCKET),
                                         ("../" FORBIDDEN_SOCKET),
                                         "out/new",
                                         "../new",
                                         (SCRATCH "/new") };
    struct net_unix_request request = { .name.mount_index =
                                            read_u8(input) % (client->mount_count + !client->is_polite) };

    snprintf(request.name.path, sizeof request.name.path, "%.200s", input_text(input, PICK(input, paths)).text);
    request.is_datagram = input_rarely(input, 4);
    request.mode = input_rarely(input, 8) ? (uint32_t)input_number(input) : ACCESSPERMS;
    write_unix_request(message, &request);
}

static void write_request(const struct net_client *client, struct wire_reader *input, struct wire_writer *message)
{
    static const enum net_request kinds[] = { NET_CONNECT, NET_CONNECT, NET_CONNECT,   NET_CONNECT_UNIX, NET_RESOLVE,
                                              NET_LISTEN,  NET_CANCEL,  NET_BIND_UNIX, NET_ACCEPT_UNIX };
    static const char *const names[] = { "a.granted.test", "B.granted.test.", "granted.test",   "listed.test",
                                         "other.test",     "localhost",       "notgranted.test" };
    enum net_request kind = PICK(input, kinds);
    const char *name = PICK(input, names);

    write_u8(message, kind);
    write_u64(message, 1 + read_u8(input) % IDS_IN_USE);
    if (kind == NET_CONNECT || kind == NET_LISTEN)
        write_u8(message, read_u8(input) % 2);
    if (kind == NET_CONNECT && read_u8(input) % 2)
        name = "";
    if (kind == NET_CONNECT || kind == NET_RESOLVE)
        write_string(message, client->is_polite ? name : input_text(input, name).text);
    if (kind == NET_CONNECT || kind == NET_LISTEN)
        write_any_endpoint(input, message, kind == NET_LISTEN);
    if (kind == NET_CONNECT || kind == NET_ACCEPT_UNIX)
        write_u64(message, read_u8(input) % IDS_IN_USE);
    if (kind == NET_CONNECT_UNIX || kind == NET_BIND_UNIX)
        write_any_unix_request(client, input, message);
    if (kind == NET_RESOLVE)
        write_u32(message, read_u8(input) % (ns_t_srv + 1));
    if (kind == NET_LISTEN)
        write_u8(message, read_u8(input));
    if (!client->is_polite)
        input_spoil(input, message);
}

/* Takes replies up to that of a request which is refused at once. The newest sockets stay open, for their relays. */
static bool catch_up(const struct net_client *client, int *sockets)
{
    uint8_t storage[NET_MESSAGE_MAX];
    struct wire_writer echo = wire_writer_on(storage, sizeof storage);
    struct channel_fds fds;

    write_u8(&echo, NET_RESOLVE);
    write_u64(&echo, ECHO_ID);
    write_string(&echo, "other.test");
    write_u32(&echo, ns_t_a);
    if (channel_send(client->channel, storage, echo.size, NULL, 0, 0) < 0)
        return false;
    for (long size; (!client->await || client->await(client)) &&
                    (size = channel_receive(client->channel, storage, sizeof storage, &fds, 0)) > 0;) {
        struct wire_reader reply = wire_reader_on(storage, size);

        if (fds.count > 0) {
            int *kept = &sockets[fds.fds[0] % SOCKETS_KEPT];
            close(*kept);
            *kept = fds.fds[0];
            send(*kept, "\0greeting", 9, MSG_NOSIGNAL | MSG_DONTWAIT);
        }
        if (read_u8(&reply) == NET_REPLY && read_u64(&reply) == ECHO_ID)
            return true;
    }
    return false;
}

bool net_client_play(const struct net_client *client, struct wire_reader *input)
{
    int sockets[SOCKETS_KEPT] = { [0 ... SOCKETS_KEPT - 1] = -1 };
    bool is_alive = true;

    while (is_alive && read_has_more(input)) {
        uint8_t storage[2 * NET_REQUEST_MAX];
        struct wire_writer message = wire_writer_on(storage, sizeof storage);

        write_request(client, input, &message);
        is_alive = channel_send(client->channel, storage, message.size, NULL, 0, 0) == 0 && catch_up(client, sockets);
        while (client->mocks && !input_rarely(input, 4) && mocks_serve(client->mocks))
            continue;
    }
    for (size_t i = 0; i < SOCKETS_KEPT; i++)
        close(sockets[i]);
    return is_alive;
}
