#include "cli/oci/launcher.h"

#include <unistd.h>

#include "base/memory.h"
#include "cli/oci/handshake.h"
#include "cli/oci/isolation.h"
#include "cli/run/foreground.h"
#include "support/say.h"

struct launcher {
    const struct launch *launch;
    struct foreground init;
    bool is_created;
};

/* The program is loaded, and any fault in it known, before `start` lets it run. */
static void on_loaded(struct foreground *init)
{
    struct launcher *launcher = container_of(init, struct launcher, init);
    struct error error;

    handshake_pass(launcher->launch->handshake, NULL);
    launcher->is_created = handshake_await(launcher->launch->handshake, &error) == 0;
    if (!launcher->is_created)
        sandbox_fail(init->sandbox, &error);
}

static int run_sandbox(const struct launch *launch)
{
    const struct oci_process *process = &launch->bundle->process;
    struct spawn spawn = { .command = process->command, .is_main = true };
    struct sandbox *sandbox = sandbox_new(&launch->bundle->settings);
    struct launcher launcher = {
        .launch = launch,
        .init = { .started = on_loaded, .forces_terminal = process->wants_terminal },
    };

    if (!sandbox)
        return EXIT_OUR_FAILURE;
    bundle_read_name_servers(launch->bundle);
    if (sandbox_start_container(sandbox, launch->container->id, launch->container->folder) == 0)
        foreground_serve(&launcher.init, sandbox, &spawn);

    const struct error *failure = launcher.is_created ? NULL : sandbox_take_failure(sandbox);
    if (failure)
        handshake_pass(launch->handshake, failure);
    return sandbox_finish(sandbox);
}

static int settle_in(const struct launch *launch, struct error *error)
{
    struct bundle *bundle = launch->bundle;
    char hostname[HOST_NAME_MAX + 1] = "";

    if (launch->is_detached)
        setsid();
    if (launch->console_socket && oci_process_take_console(&bundle->process, launch->console_socket, error) < 0)
        return -1;
    /* A pod's containers have their name from the namespace that they join. */
    gethostname(hostname, sizeof hostname);
    const char *given = json_text_at(bundle->config, "hostname", "");
    bundle->settings.policy.identity.hostname = mem_strdup(*given ? given : hostname);
    if (chdir("/") < 0)
        return error_set_errno(error, errno, "cannot leave the bundle");
    return isolation_take_label(bundle->config, error);
}

int launcher_main(const struct launch *launch)
{
    struct error error;

    if (settle_in(launch, &error) == 0)
        return run_sandbox(launch);
    handshake_pass(launch->handshake, &error);
    return EXIT_OUR_FAILURE;
}
