/* Notices and requests to the real launcher, with all its records on, from the sentry's place. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "launcher/commands.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/any_frames.h"
#include "tests/fuzz/support/any_layers.h"
#include "tests/fuzz/support/planted.h"
#include "tests/fuzz/support/stand_in.h"

#define RESULT "/tmp/result"

static struct any_layers layers;

static void on_started(struct caller *caller)
{
}

static void on_told(struct caller *caller, const char *note)
{
    REQUIRE(*note);
}

static void on_ended(struct caller *caller, json_t *result)
{
    REQUIRE(json_is_integer(json_object_get(result, "exit_code")));
    json_decref(result);
}

static void start_command(struct sandbox *sandbox, struct caller *caller, bool is_main)
{
    const struct spawn spawn = { { (const char *[]){ "true", NULL }, (const char *[]){ "TOKEN=localhost:5000", NULL },
                                   "" },
                                 .is_main = is_main,
                                 .takes_orphans = true };
    struct error error;

    *caller = (struct caller){ on_started, on_told, on_ended };
    REQUIRE(command_spawn(sandbox, &spawn, (const int[3]){ 0 }, caller, &error) == 0);
}

static int start_watching(struct stand_in *stand_in)
{
    static const char request[] = "{\"jsonrpc\":\"2.0\",\"method\":\"watch\",\"params\":{\"version\":1}}\n";
    int socket = sandbox_connect(stand_in->sandbox);

    REQUIRE(host_write_all(socket, request, sizeof request - 1) == 0);
    stand_in_turn(stand_in);
    return socket;
}

static void join_store(struct sandbox *sandbox)
{
    struct error error;

    any_layers_reset(&layers);
    sandbox->stores.options = (struct run_options){ .keeps = true };
    REQUIRE((sandbox->stores.run = review_begin_run(&layers.state, &layers.policy, &sandbox->stores.options, &error)));
}

static int list_open_files(struct wire_reader *input)
{
    int fd = host_memfd("open files");

    for (int count = read_u8(input) % 4; count > 0; count--) {
        const struct input_text key = input_text(input, any_layers_key(input));
        struct open_file file = { input_number(input) };

        file.is_named = read_u8(input) % 2;
        REQUIRE(host_write_all(fd, &file, sizeof file) == 0);
        REQUIRE(host_write_all(fd, key.text, strlen(key.text) + !input_rarely(input, 16)) == 0);
    }
    return fd;
}

/* No table of a view can be written. Returns whether the open layer was sealed. */
static bool ask_for_view(const struct launcher_client *sentry, struct wire_reader *input)
{
    uint8_t storage[16];
    struct wire_writer request = wire_writer_on(storage, sizeof storage);
    AUTO_CLOSE int open_files = list_open_files(input);
    CLEANUP(channel_fds_close) struct channel_fds tables = { 0 };
    struct view_answer answer = { 0 };

    write_u32(&request, SERVICE_VIEW);
    write_u32(&request,
              input_rarely(input, 16) ? (uint32_t)input_number(input) : read_u8(input) % (VIEW_ON_DEMAND + 1));
    write_u32(&request, read_u8(input) % 3);
    input_spoil(input, &request);
    int fd = input_rarely(input, 16) ? sentry->services : open_files;
    if (channel_send(sentry->services, storage, request.size, &fd, !input_rarely(input, 16), 0) < 0)
        return false;
    sentry->await(sentry);
    if (channel_receive(sentry->services, &answer, sizeof answer, &tables, MSG_DONTWAIT) <= 0)
        return false;
    for (size_t i = 1; i < tables.count; i++)
        REQUIRE(pwrite(tables.fds[i], "spoilt", 6, 0) < 0);
    return answer.has_sealed;
}

void fuzz_set_up(void)
{
    struct planted planted;

    planted_make(&planted);
    stand_in_plan((char *[]){ "--workspace=granted", "--hide=secret", "--volume=./shown:/shown:ro", "--trace",
                              "--trace-file=/tmp/trace", "--audit=/tmp/audit", ("--result=" RESULT),
                              "--learn=/tmp/learnt", NULL });
    any_layers_set_up(&layers);
    planted_check(&planted);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    struct wire_reader input = wire_reader_on(data, size);
    struct stand_in stand_in;
    struct caller callers[2];
    struct planted planted;
    struct stat result;

    planted_make(&planted);
    any_frames_from(&input);
    stand_in_start(&stand_in, NULL, &input);
    for (int count = read_u8(&input) % 3, i = 0; i < count; i++)
        start_command(stand_in.sandbox, &callers[i], i == 0);
    int watcher = input_rarely(&input, 8) ? start_watching(&stand_in) : -1;

    uint64_t layer = input_rarely(&input, 4) ? held_layer_id(1, 1) : 0;
    if (layer)
        join_store(stand_in.sandbox);

    while (read_has_more(&input) && stand_in.sandbox->notice_watch.active) {
        if (layer && input_rarely(&input, 2)) {
            any_layers_write_journal(&layers, &input, layer);
            layer += ask_for_view(&stand_in.sentry, &input);
            any_layers_check(&layers);
        } else if (input_rarely(&input, 16)) {
            launcher_client_ask_any(&stand_in.sentry, &input);
        } else {
            launcher_client_tell_any(&stand_in.sentry, &input);
            stand_in_turn(&stand_in);
        }
    }
    close_variable(&watcher);
    stand_in_finish(&stand_in);
    REQUIRE(stat(RESULT, &result) == 0 && result.st_size > 0);
    planted_check(&planted);
}
