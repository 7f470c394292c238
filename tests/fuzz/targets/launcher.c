/* Notices and requests to the real launcher, with all its records on, from the sentry's place. */
#include <unistd.h>

#include "base/host.h"
#include "launcher/commands.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/any_frames.h"
#include "tests/fuzz/support/planted.h"
#include "tests/fuzz/support/stand_in.h"

#define RESULT "/tmp/result"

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

void fuzz_set_up(void)
{
    struct planted planted;

    planted_make(&planted);
    stand_in_plan((char *[]){ "--workspace=granted", "--hide=secret", "--volume=./shown:/shown:ro", "--trace",
                              "--trace-file=/tmp/trace", "--audit=/tmp/audit", ("--result=" RESULT),
                              "--learn=/tmp/learnt", NULL });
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

    while (read_has_more(&input) && stand_in.sandbox->notice_watch.active) {
        if (input_rarely(&input, 16)) {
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
