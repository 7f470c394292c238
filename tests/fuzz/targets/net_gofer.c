/* Requests to the real, confined net gofer. Nothing may reach the mock that was not granted. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "cli/options/invocation.h"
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
    if (net_gofer_serve(gofer, channel, &built_filters, &error) < 0)
        REQUIRE(strstr(error.message, "malformed"));
    _exit(0);
}

/* A container may reach all of its loopback. It shares the sockets in a volume, whose links lead out. */
static void become_container(struct policy *policy, struct mocks *mocks)
{
    const struct policy_mount volume = {
        .writes = POLICY_WRITES_THROUGH, .guest_path = "/volume", .host_path = SCRATCH "/volume", .shares_sockets = true
    };

    policy->net.container = true;
    close_variable(&mocks->forbidden[NET_TCP]);
    close_variable(&mocks->forbidden[NET_UDP]);
    scratch_write_text("volume/b", "");
    REQUIRE(symlink(SCRATCH, "volume/out") == 0 && symlink("../" FORBIDDEN_SOCKET, "volume/link") == 0);
    REQUIRE(policy_add_mount(policy, &volume) == 0);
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
    REQUIRE(settings_parse(&settings, flags, &error) == 0 && channel_pair(ends) == 0);
    if (input_rarely(&input, 2))
        become_container(&settings.policy, &mocks);
    pid_t gofer = fork();
    if (gofer == 0)
        serve(&settings.policy, ends[1]);
    close(ends[1]);

    const struct net_client client = { ends[0], settings.policy.mount_count, read_u8(&input) % 2, &mocks };
    REQUIRE(net_client_play(&client, &input) || !client.is_polite);
    close(ends[0]);
    REQUIRE(TEMP_FAILURE_RETRY(waitpid(gofer, &status, 0)) == gofer && status == 0);
    REQUIRE(access("new", F_OK) < 0);
    mocks_stop(&mocks);
    settings_free(&settings);
}
