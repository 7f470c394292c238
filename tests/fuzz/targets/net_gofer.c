/* Requests to the net gofer, which is unconfined here. Nothing may reach the mock that was not granted. */
#include <string.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "cli/options/invocation.h"
#include "gofer/net/job.h"
#include "gofer/net/lookup.h"
#include "gofer/net/state.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/net_client.h"

static struct net_gofer gofer;
static struct mocks mocks;
static struct settings settings[2]; /* of a sandbox, and of a container */

static void on_reply(struct loop_watch *watch, uint32_t events)
{
    loop_stop(gofer.loop);
}

static bool await_reply(const struct net_client *client)
{
    loop_run(gofer.loop);
    return !gofer.was_misused;
}

static void play(const struct policy *policy, struct wire_reader *input)
{
    struct loop_watch replies = { on_reply };
    struct name_files *name_files;
    struct error error;
    int ends[2];

    REQUIRE(channel_pair(ends) == 0);
    CLEANUP(net_gofer_release) struct net_gofer_config config = { policy, ends[1] };
    const struct net_client client = { ends[0], policy->mount_count, read_u8(input) % 2, &mocks, await_reply };
    gofer = (struct net_gofer){ 0 };
    REQUIRE(net_gofer_prepare(&config, &name_files, &error) == 0 && net_gofer_start(&gofer, &config) == 0);
    REQUIRE(name_files_serve(name_files, gofer.loop) == 0 && loop_watch(gofer.loop, &replies, ends[0], EPOLLIN) == 0);
    REQUIRE(net_client_play(&client, input) || !client.is_polite);

    /* As when the sentry has gone, but no relay waits for its last bytes. */
    loop_unwatch(gofer.loop, &replies);
    loop_unwatch(gofer.loop, &gofer.channel_watch);
    close(ends[0]);
    while (gofer.jobs.count > 0) {
        hash_for_each(job, &gofer.jobs, struct job, node)
            job->holds_guest_bytes = false;
        jobs_wind_down(&gofer);
        loop_run(gofer.loop);
    }
    loop_free(gofer.loop);
    hash_destroy(&gofer.jobs);
    lookup_forget_all(&gofer);
    buffer_free(&gofer.names.hosts);
    name_files_free(name_files);
    close(ends[1]);
}

/* A container may reach all of its loopback. It shares the sockets in a volume, whose links lead out. */
static void become_container(struct policy *policy)
{
    const struct policy_mount volume = {
        .writes = POLICY_WRITES_THROUGH, .guest_path = "/volume", .host_path = SCRATCH "/volume", .shares_sockets = true
    };

    policy->net.container = true;
    scratch_write_text("volume/b", "");
    REQUIRE(symlink(SCRATCH, "volume/out") == 0 && symlink("../" FORBIDDEN_SOCKET, "volume/link") == 0);
    REQUIRE(policy_add_mount(policy, &volume) == 0);
}

void fuzz_set_up(void)
{
    static char *const flags[] = { NET_CLIENT_GRANTS, NULL };
    struct error error;

    mocks_start(&mocks);
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        settings_init(&settings[i]);
        REQUIRE(settings_parse(&settings[i], flags, &error) == 0);
    }
    become_container(&settings[true].policy);
}

static bool is_planted(const char *folder, const char *name)
{
    return !strcmp(name, "b") || !strcmp(name, "out") || !strcmp(name, "link");
}

void fuzz_one(const uint8_t *data, size_t size)
{
    struct wire_reader input = wire_reader_on(data, size);
    bool is_container = input_rarely(&input, 2);

    play(&settings[is_container].policy, &input);
    REQUIRE(access("new", F_OK) < 0);
    while (mocks_serve(&mocks) || (is_container && mocks_serve_forbidden_port(&mocks)))
        continue;
    mocks_check(&mocks);
    if (is_container)
        scratch_empty("volume", is_planted);
}
