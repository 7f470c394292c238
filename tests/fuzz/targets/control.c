/*
 * Bytes from the clients of a control socket. Whatever comes back is JSON-RPC, the sentry can load each command that it
 * is sent, and the launcher goes on answering.
 *
 * After the byte for stand_in_start() come pieces, which SEPARATOR divides. Each is one byte of choices and then text.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "launcher/control/connection.h"
#include "launcher/control/protocol.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/stand_in.h"

#define SEPARATOR 0xff /* UTF-8 never has it */
#define MOST_PIECES 8
#define LAST_ID 0x5eed5eed5eed /* of the request that follows a client's own */

enum choice {
    WHICH_PEER = 3, /* the first is the launcher's own */
    FD_COUNT = 7 << 2,
    SENTRY_WAITS = 1 << 5,
    HANGS_UP = 1 << 6,
};

struct peer {
    int socket; /* or -1 */
    struct buffer unread;
    bool has_last_answer;
};

static int connect_by_name(void)
{
    const struct sockaddr_un address = { AF_UNIX, STAND_IN_FOLDER "/" STATE_SOCKET };
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    REQUIRE(connect(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    return fd;
}

static void hang_up(struct peer *peer)
{
    close_variable(&peer->socket);
    buffer_free(&peer->unread);
}

static void check_line(struct peer *peer, const char *line, size_t size)
{
    AUTO_JSON json_t *message = json_loadb(line, size, 0, NULL);
    const json_t *id = json_object_get(message, "id"), *error = json_object_get(message, "error");

    REQUIRE(!strcmp(json_text_at(message, "jsonrpc", ""), "2.0"));
    REQUIRE(id ? !error != !json_object_get(message, "result") : json_text_at(message, "method", NULL) != NULL);
    REQUIRE(!error || (json_integer_value(json_object_get(error, "code")) && *json_text_at(error, "message", "")));
    peer->has_last_answer |= json_integer_value(id) == LAST_ID;
}

static void take_answers(struct peer *peer)
{
    struct channel_fds fds = { 0 };
    char bytes[4 * KIB];
    long size;

    while ((size = channel_receive(peer->socket, bytes, sizeof bytes, &fds, MSG_DONTWAIT)) > 0) {
        buffer_append(&peer->unread, bytes, size);
        channel_fds_close(&fds);
    }
    for (const char *line, *end; line = buffer_text(&peer->unread), (end = strchr(line, '\n'));) {
        check_line(peer, line, end - line);
        buffer_drop_front(&peer->unread, end + 1 - line);
    }
    if (size != -EAGAIN)
        hang_up(peer);
}

static void tell(struct stand_in *stand_in, const uint32_t *words, size_t size)
{
    REQUIRE(channel_send(stand_in->sentry.notices, words, size, NULL, 0, 0) == 0);
    stand_in_turn(stand_in);
}

/* Every command starts, and any signal ends it. */
static void be_sentry(struct stand_in *stand_in)
{
    struct channel_fds fds;
    uint32_t order[8];

    while (channel_receive(stand_in->sentry.notices, order, sizeof order, &fds, MSG_DONTWAIT) > 0) {
        if (order[0] == LAUNCHER_SPAWN) {
            CLEANUP(command_unload) struct command command = { 0 };

            REQUIRE(fds.count == SPAWN_FD_COUNT && command_load(&command, fds.fds[0]) == 0);
            tell(stand_in, (uint32_t[]){ SENTRY_LOADED, order[1] }, 2 * sizeof *order);
        } else if (order[0] == LAUNCHER_SIGNAL) {
            tell(stand_in, (uint32_t[7]){ SENTRY_EXITED, order[1], order[2] }, 7 * sizeof *order);
        } else if (order[0] == LAUNCHER_STATS) {
            const uint32_t stats[2 + sizeof(struct sandbox_stats) / sizeof *order] = { SENTRY_STATS, order[1] };
            tell(stand_in, stats, sizeof stats);
        }
        channel_fds_close(&fds);
    }
}

static void send_piece(struct stand_in *stand_in, struct peer *peers, uint8_t choices, const uint8_t *text, size_t size)
{
    static const int streams[8];
    struct peer *peer = &peers[choices & WHICH_PEER];

    if (peer->socket < 0) {
        peer->socket = peer == peers ? sandbox_connect(stand_in->sandbox) : connect_by_name();
        stand_in_turn(stand_in);
    }
    if (channel_send(peer->socket, text, size, streams, (choices & FD_COUNT) >> 2, MSG_DONTWAIT) == 0)
        stand_in_turn(stand_in);
    if (!(choices & SENTRY_WAITS))
        be_sentry(stand_in);
    take_answers(peer);
    if (choices & HANGS_UP)
        hang_up(peer);
}

/* The launcher takes a line a turn. It may have dropped the client, but must not leave it waiting. */
static void catch_up(struct stand_in *stand_in, struct peer *peer)
{
    AUTO_BUFFER struct buffer request = { 0 };

    buffer_format(&request, "\n{\"id\":%ld}\n", LAST_ID);
    peer->has_last_answer = false;
    send(peer->socket, request.data, request.size, MSG_NOSIGNAL);
    while (peer->socket >= 0 && !peer->has_last_answer) {
        stand_in_turn(stand_in);
        take_answers(peer);
    }
    hang_up(peer);
}

void fuzz_set_up(void)
{
    scratch_write_text("folder/file", "");
    stand_in_plan((char *[]){ "--workspace=folder", "--publish=127.0.0.1:5001:80", NULL });
}

void fuzz_one(const uint8_t *data, size_t size)
{
    struct peer peers[WHICH_PEER + 1] = { [0 ... WHICH_PEER] = { .socket = -1 } };
    struct wire_reader input = wire_reader_on(data, size);
    struct stand_in stand_in;

    stand_in_start(&stand_in, "fuzzed", &input);
    sandbox_offer_input(stand_in.sandbox, STDIN_FILENO);
    for (size_t start = 1, end, count = 0; start < size && count++ < MOST_PIECES; start = end + 1) {
        const uint8_t *separator = memchr(data + start + 1, SEPARATOR, size - start - 1);

        end = separator ? (size_t)(separator - data) : size;
        send_piece(&stand_in, peers, data[start], data + start + 1, end - start - 1);
    }
    for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
        if (peers[i].socket >= 0)
            catch_up(&stand_in, &peers[i]);
    stand_in_finish(&stand_in);
}
