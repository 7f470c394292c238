/* agentsentry doctor: what this host offers, which layers are in force, and what the absence of one means. */
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/confine.h"
#include "cli/commands.h"
#include "cli/inspect/output.h"
#include "cli/limits/cgroup.h"
#include "cli/state/state.h"
#include "cli/support/say.h"
#include "platform/start.h"
#include "policy/path_text.h"
#include "sentry/core/boot.h"

#define LANDLOCK_WITH_SCOPES 6

static void report(const char *what, bool is_there, const char *if_there, const char *if_missing)
{
    printf("  %-4s %-22s %s\n", is_there ? "yes" : "no", what, is_there ? if_there : if_missing);
}

static void report_engine(const struct platform_features *features)
{
    printf("\nNeeded\n");
    report("tracing children", features->trace_children, "the sentry can control its guests",
           "nothing can run: set kernel.yama.ptrace_scope to 0 or 1, or let this container use ptrace");
    report("exec from memory", features->exec_from_memory, "guests start from a stub in a memfd",
           "nothing can run: set vm.memfd_noexec to 0 or 1");

    printf("\nSpeed\n");
    report("seccomp notification", features->notify, "the platform is notify",
           "the platform is ptrace, which is slower; notify needs Linux 5.19 and no other listener above us");
    report("synchronous wake-up", features->synchronous_wake, "a trapped call stays on one core",
           "each trapped call costs several times more; it needs Linux 6.6");
    report("process_vm calls", features->process_vm, "guest memory is copied directly",
           "guest memory is copied through /proc, which is slower for large reads and writes");
}

static void report_layers(void)
{
    int landlock = landlock_version();
    bool namespaces = sentry_probe_namespaces();

    printf("\nLayers round the sentry and the gofers\n");
    report("seccomp filters", true, "each process has an allow-list: see `agentsentry surface`", "");
    report("namespaces", namespaces, "the sentry and its guests have no host mounts, processes or network",
           "a subverted sentry could learn which host paths exist; user namespaces would stop that");
    report("Landlock", landlock > 0, "the file gofer reaches only the granted trees, and the sentry none",
           "only the file gofer's own checks keep it within the granted trees");
    report("Landlock scopes", landlock >= LANDLOCK_WITH_SCOPES, "no signal leaves the sandbox",
           namespaces ? "the PID namespace keeps signals in instead; scopes need Linux 6.12"
                      : "a subverted sentry could signal your other processes; scopes need Linux 6.12");
    report("delegated cgroup", limit_cgroup_is_offered(), "the host backs up --memory and --cpus",
           "the sentry enforces --memory and --cpus alone, so a guest can overshoot them briefly");
    if (!namespaces && landlock <= 0)
        printf("\nWith neither namespaces nor Landlock, a guest that subverts the sentry has all your rights.\n");
}

static bool can_create(const char *path)
{
    char existing[PATH_MAX];

    path_text_join(existing, "/", path);
    while (access(existing, F_OK) < 0 && path_text_go_up(existing))
        continue;
    return access(existing, W_OK | X_OK) == 0;
}

static void report_state(void)
{
    char path[PATH_MAX];
    struct error error;
    bool is_known = state_root(path, &error) == 0;

    printf("\nHeld changes\n");
    report("state folder", is_known && can_create(path), is_known ? path : "",
           is_known ? "it cannot be written: set XDG_STATE_HOME, or use --rm" : error.message);
}

int command_doctor(int argc, char **argv)
{
    struct utsname host;

    if (!read_output_flags(argc, argv, NULL) || uname(&host) < 0)
        return EXIT_OUR_FAILURE;

    struct platform_features features = platform_probe();
    bool can_run = features.trace_children && features.exec_from_memory;

    printf("agentsentry %s on Linux %s, %s\n", AGENTSENTRY_VERSION, host.release, host.machine);
    report_engine(&features);
    report_layers();
    report_state();
    printf("\n%s\n", can_run ? "Sandboxes can run here." : "Sandboxes cannot run here.");
    return finish_output(can_run ? 0 : 1);
}
