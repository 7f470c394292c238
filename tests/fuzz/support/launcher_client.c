#include "tests/fuzz/support/launcher_client.h"

#include <unistd.h>

#include "base/host.h"
#include "gofer/protocol/launcher.h"
#include "gofer/protocol/testbed.h"
#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/planted.h"

#define MESSAGE_BYTES (8 * KIB)
#define COMMANDS_IN_USE 3 /* none, the main one, and another */

static const char *const texts[] = {
    SCRATCH "/outside/secret",
    SCRATCH "/granted/file",
    SCRATCH "/granted/folder/secret",
    SCRATCH "/shown/file",
    "/",
    "",
    "../..",
    "other.test:443",
    "localhost:5000",
    "[::1]:80",
    "tcp",
    "w/file",
    "h",
    "open",
    "CAP_CHOWN",
    "\033[2J\xff\n",
};

int launcher_client_ask(const struct launcher_client *client, const struct wire_writer *request, int fd)
{
    struct channel_fds fds;
    uint32_t error;

    if (channel_send(client->services, request->data, request->size, &fd, fd >= 0, 0) < 0)
        return -EPIPE;
    if (client->await)
        client->await(client);
    if (channel_receive(client->services, &error, sizeof error, &fds, 0) <= 0)
        return -EPIPE;
    return fds.count > 0 ? fds.fds[0] : -(int)error;
}

/* We trace nobody with so low an id, so no guest's file may come back. */
void launcher_client_ask_any(const struct launcher_client *client, struct wire_reader *input)
{
    uint8_t storage[MESSAGE_BYTES];
    struct wire_writer request = wire_writer_on(storage, sizeof storage);
    uint32_t service = read_u8(input) % (SERVICE_READ_ONLY + 2);

    /* That has another kind of answer, and can be a breach. */
    service += service == SERVICE_VIEW;
    AUTO_CLOSE int memfd = host_memfd("sentry");
    const int fds[] = { -1, -1, memfd, client->services, STDERR_FILENO };

    write_u32(&request, service);
    if (service == SERVICE_GUEST_FILE)
        write_u32(&request, input_rarely(input, 2) ? 1 : (uint32_t)-read_u8(input));
    if (service != SERVICE_READ_ONLY)
        write_u32(&request, (uint32_t)input_number(input));
    int fd = PICK(input, fds);
    AUTO_CLOSE int given = launcher_client_ask(client, &request, fd);
    REQUIRE(given < 0 || service == SERVICE_HOST_FACT || (service == SERVICE_READ_ONLY && fd == memfd));
}

static void write_event(const struct launcher_client *client, struct wire_reader *input, struct wire_writer *notice,
                        const char *const *words)
{
    struct reported_event reported = {
        .event = { input_rarely(input, 3) ? EVENT_DENIED : read_u8(input) % EVENT_KIND_COUNT, words[0], words[1],
                   .operation = words[2], .arguments = words },
        .process = words[3],
    };
    int64_t number = (int64_t)input_number(input);

    reported.command = read_u8(input) % COMMANDS_IN_USE;
    reported.pid = (uint32_t)input_number(input);
    if (reported.event.kind == EVENT_DENIED)
        number = read_u8(input) % DENIAL_RULE_COUNT;
    if (reported.event.kind == EVENT_LIMIT)
        number = client->may_stop ? read_u8(input) % LIMIT_KIND_COUNT : LIMIT_DISK;
    reported.event.number = number;
    write_u32(notice, SENTRY_EVENTS);
    event_write(notice, &reported);
}

static struct decoded_call any_call(struct wire_reader *input, const char *const *words)
{
    struct decoded_call call = { words[0], { words[1], words[2] }, .argument_count = read_u8(input) % 3 };

    call.has_result = read_u8(input) % 2;
    call.result = (int64_t)input_number(input);
    return call;
}

static void write_finding(struct wire_reader *input, struct wire_writer *notice, const char *const *words)
{
    struct finding_record finding = { .target = words[2], .ancestry = { { 2, words[3] } }, .ancestor_count = 1 };

    finding.rule = read_u8(input) % 8;
    finding.command = read_u8(input) % COMMANDS_IN_USE;
    finding.call = any_call(input, words);
    finding.snapshot.stack = words[0];
    write_u32(notice, SENTRY_FINDING);
    finding_record_write(notice, &finding);
}

/* The notices that are only numbers, after a command's id, or a text. */
static void write_report(const struct launcher_client *client, struct wire_reader *input, struct wire_writer *notice,
                         const char *text)
{
    static const struct {
        enum sentry_notice type;
        size_t words;
    } shapes[] = { { SENTRY_SPAWN_FAILED, 2 },
                   { SENTRY_LOADED },
                   { SENTRY_EXITED, 5 },
                   { SENTRY_USAGE, 3 },
                   { SENTRY_CUT_OFF },
                   { SENTRY_DAMAGE },
                   { SENTRY_STATS, sizeof(struct sandbox_stats) / sizeof(uint32_t) } };
    size_t shape = read_u8(input) % ARRAY_SIZE(shapes);

    write_u32(notice, shapes[shape].type);
    if (shapes[shape].type == SENTRY_DAMAGE) {
        write_string(notice, text);
        return;
    }
    write_u32(notice, client->may_stop ? read_u8(input) % COMMANDS_IN_USE : 0);
    for (size_t count = shapes[shape].words; count > 0; count--)
        write_u32(notice, (uint32_t)input_number(input));
    if (shapes[shape].type == SENTRY_CUT_OFF)
        write_string(notice, text);
}

void launcher_client_tell_any(const struct launcher_client *client, struct wire_reader *input)
{
    uint8_t storage[MESSAGE_BYTES];
    struct wire_writer notice = wire_writer_on(storage, sizeof storage);
    struct input_text chosen[4];
    const char *words[ARRAY_SIZE(chosen) + 1] = { 0 };

    for (size_t i = 0; i < ARRAY_SIZE(chosen); i++) {
        chosen[i] = input_text(input, PICK(input, texts));
        words[i] = chosen[i].text;
    }
    if (!input_rarely(input, 8)) {
        write_event(client, input, &notice, words);
    } else if (input_rarely(input, 4)) {
        write_finding(input, &notice, words);
    } else if (input_rarely(input, 2)) {
        write_u32(&notice, SENTRY_TRACE);
        trace_record_write(&notice, &(struct trace_record){ .process = words[3], .call = any_call(input, words) });
    } else {
        write_report(client, input, &notice, words[0]);
    }
    input_spoil(input, &notice);
    if (channel_send(client->notices, storage, notice.size, NULL, 0, 0) < 0)
        input->failed = true;
}
