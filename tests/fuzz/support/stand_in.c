#include "tests/fuzz/support/stand_in.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/options/invocation.h"
#include "launcher/commands.h"
#include "tests/fuzz/support/input.h"
#include "tests/fuzz/support/scratch.h"

int __wrap_processes_begin(struct processes *processes, struct error *error);
int __wrap_processes_start(struct processes *processes, const struct policy *policy, struct file_gofer_store store,
                           struct error *error);

static struct settings planned;
static struct plan plan;
static struct host_ports host_ports; /* the launcher's cache, which takes milliseconds to fill */
static struct launcher_client *next_sentry;

int __wrap_processes_start(struct processes *processes, const struct policy *policy, struct file_gofer_store store,
                           struct error *error)
{
    return 0;
}

int __wrap_processes_begin(struct processes *processes, struct error *error)
{
    int notices[2], services[2];

    REQUIRE(channel_pair(notices) == 0 && channel_pair(services) == 0);
    processes->command_socket = notices[0];
    processes->service_socket = services[0];
    next_sentry->notices = notices[1];
    next_sentry->services = services[1];
    return 0;
}

void stand_in_plan(char *const *flags)
{
    static struct workspace workspace;
    struct error error;

    settings_init(&planned);
    REQUIRE(settings_parse(&planned, flags, &error) == 0 && mkdir(STAND_IN_FOLDER, 0700) == 0);
    REQUIRE(workspace_choose(&workspace, planned.workspace, &error) == 0);
    REQUIRE(plan_build(&plan, &planned, &workspace, NULL, false, &error) == 0);
}

static void on_turn(struct loop_watch *watch, uint32_t events)
{
    loop_stop(container_of(watch, struct stand_in, turn)->sandbox->loop);
}

void stand_in_turn(struct stand_in *stand_in)
{
    loop_run(stand_in->sandbox->loop);
}

/* A service needs the sentry's pid, so we give our own. At any other time the launcher would wait for it, or kill it.
 */
static void await_service(const struct launcher_client *client)
{
    struct stand_in *stand_in = container_of(client, struct stand_in, sentry);
    pid_t *sentry = &stand_in->sandbox->processes.of[ROLE_SENTRY].pid;

    *sentry = getpid();
    stand_in_turn(stand_in);
    *sentry = 0;
}

void stand_in_start(struct stand_in *stand_in, const char *name, struct wire_reader *input)
{
    struct policy *policy = &stand_in->settings.policy;
    uint8_t choices = read_u8(input);

    *stand_in =
        (struct stand_in){ { .may_stop = true, .await = await_service }, .settings = planned, .turn = { on_turn } };
    stand_in->settings.is_detached = choices & 1;
    policy->command_is_init = policy->limits.by_cgroup = choices & 2;
    policy->testbed.kills_on_finding = choices & 4;
    next_sentry = &stand_in->sentry;

    struct sandbox *sandbox = stand_in->sandbox = sandbox_new(&stand_in->settings);
    REQUIRE(sandbox_start_container(sandbox, name, open(STAND_IN_FOLDER, O_RDONLY | O_DIRECTORY)) == 0);
    sandbox->recorder.home = plan.home;
    sandbox->recorder.host_ports = host_ports;
    if (!policy->command_is_init)
        REQUIRE(sandbox_enter_phase(sandbox, PHASE_RUNNING) == 0);
    /* That socket always has room, so each run of the loop ends after one round. */
    REQUIRE(loop_watch(sandbox->loop, &stand_in->turn, stand_in->sentry.services, EPOLLOUT) == 0);
}

int stand_in_finish(struct stand_in *stand_in)
{
    struct sandbox *sandbox = stand_in->sandbox;

    sandbox_end(sandbox, 0);
    sandbox_wait(sandbox);
    host_ports = sandbox->recorder.host_ports;

    int status = sandbox_finish(sandbox);
    close(stand_in->sentry.notices);
    close(stand_in->sentry.services);
    return status;
}
