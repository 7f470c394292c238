#include "tests/fuzz/support/launcher_client.h"

#include <unistd.h>

#include "base/host.h"
#include "gofer/protocol/launcher.h"
#include "gofer/protocol/testbed.h"
#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/planted.h"

#define MESSAGE_BYTES (8 * KIB)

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
    "open",
    "CAP_CHOWN",
    "\033[2J\xff\n",
};

int launcher_client_ask(int socket, const struct wire_writer *request, int fd)
{
    struct channel_fds fds;
    uint32_t error;

    if (channel_send(socket, request->data, request->size, &fd, fd >= 0, 0) < 0 ||
        channel_receive(socket, &error, sizeof error, &fds, 0) <= 0)
        return -EPIPE;
    return fds.count > 0 ? fds.fds[0] : -(int)error;
}

/* We trace nobody with so low an id, so no guest's file may come back. */
void launcher_client_ask_any(int socket, struct wire_reader *input)
{
    uint8_t storage[MESSAGE_BYTES];
    struct wire_writer request = wire_writer_on(storage, sizeof storage);
    uint32_t service = read_u8(input) % (SERVICE_READ_ONLY + 2);
    AUTO_CLOSE int memfd = host_memfd("sentry");
    const int fds[] = { -1, -1, memfd, socket, STDERR_FILENO };

    write_u32(&request, service);
    if (service == SERVICE_GUEST_FILE)
        write_u32(&request, input_rarely(input, 2) ? 1 : (uint32_t)-read_u8(input));
    if (service != SERVICE_READ_ONLY)
        write_u32(&request, (uint32_t)input_number(input));
    int fd = PICK(input, fds);
    AUTO_CLOSE int given = launcher_client_ask(socket, &request, fd);
    REQUIRE(given < 0 || service == SERVICE_HOST_FACT || (service == SERVICE_READ_ONLY && fd == memfd));
}

static void write_event(struct wire_reader *input, struct wire_writer *notice, const char *const *words)
{
    struct reported_event reported = {
        .event = { read_u8(input) % EVENT_KIND_COUNT, words[0], words[1], .operation = words[2], .arguments = words },
        .process = words[3],
    };
    int64_t number = (int64_t)input_number(input);

    reported.pid = (uint32_t)input_number(input);
    if (reported.event.kind == EVENT_DENIED)
        number = read_u8(input) % DENIAL_RULE_COUNT;
    reported.event.number = reported.event.kind == EVENT_LIMIT ? LIMIT_DISK : number;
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
    finding.call = any_call(input, words);
    finding.snapshot.stack = words[0];
    write_u32(notice, SENTRY_FINDING);
    finding_record_write(notice, &finding);
}

void launcher_client_tell_any(int socket, struct wire_reader *input)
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
        write_event(input, &notice, words);
    } else if (input_rarely(input, 4)) {
        write_finding(input, &notice, words);
    } else if (input_rarely(input, 2)) {
        write_u32(&notice, SENTRY_TRACE);
        trace_record_write(&notice, &(struct trace_record){ .process = words[3], .call = any_call(input, words) });
    } else {
        uint32_t type = read_u8(input) % (SENTRY_USAGE + 1);
        write_u32(&notice, type);
        for (int count = read_u8(input) % 5; count > 0; count--)
            write_u32(&notice, (uint32_t)input_number(input));
    }
    input_spoil(input, &notice);
    if (channel_send(socket, storage, notice.size, NULL, 0, 0) < 0)
        input->failed = true;
}
