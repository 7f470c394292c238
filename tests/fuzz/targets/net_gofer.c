/* Requests to the real, confined net gofer. Nothing may reach the mock that was not granted. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "cli/options/options.h"
#include "gofer/net/net_gofer.h"
#include "gofer/protocol/net.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/net_client.h"

/* Exits with 0 also after a malformed request, so that any other status is a crash. */
static void serve(const struct policy *policy, int channel)
{
    struct error error;
    struct net_gofer *gofer = net_gofer_new(policy, &error);

    REQUIRE(gofer);
    if (net_gofer_serve(gofer, channel, &built_filters.net_gofer, &error) < 0)
        REQUIRE(strstr(error.message, "malformed"));
    _exit(0);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    static char *const flags[] = { NET_CLIENT_GRANTS, NULL };
    struct wire_reader input = wire_reader_on(data, size);
    struct settings settings;
    struct error error;
    struct mocks mocks;
    int ends[2], status;

    scratch_reset();
    mocks_start(&mocks);
    settings_init(&settings);
    REQUIRE(options_parse(&settings, OPTIONS_OF_RUN, flags, &error) > 0 && channel_pair(ends) == 0);
    /* A container may listen, and reach all of its loopback, so it has no forbidden mock. */
    if (input_rarely(&input, 4)) {
        settings.policy.net.container = true;
        close_variable(&mocks.forbidden[NET_TCP]);
        close_variable(&mocks.forbidden[NET_UDP]);
    }
    pid_t gofer = fork();
    if (gofer == 0)
        serve(&settings.policy, ends[1]);
    close(ends[1]);

    const struct net_client client = { ends[0], settings.policy.mount_count, read_u8(&input) % 2, &mocks };
    REQUIRE(net_client_play(&client, &input) || !client.is_polite);
    close(ends[0]);
    REQUIRE(TEMP_FAILURE_RETRY(waitpid(gofer, &status, 0)) == gofer && status == 0);
    mocks_stop(&mocks);
    settings_free(&settings);
}
