/* agentsentry doctor: what this host offers, what the absence of a feature means, and whether a real guest runs. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/confine.h"
#include "base/host.h"
#include "cli/commands.h"
#include "launcher/confined.h"
#include "launcher/limits/cgroup.h"
#include "platform/start.h"
#include "state/state.h"
#include "support/files.h"
#include "support/say.h"

#define GREETING "a guest ran"

static void report(const char *what, bool is_there, const char *if_there, const char *if_missing)
{
    print_line("  %-4s %-22s %s", is_there ? "yes" : "no", what, is_there ? if_there : if_missing);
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
    report("the Zydis library", features->decoder, "guests answer common calls by themselves",
           "there is no fast path, so every call traps; install libzydis");
}

/* Returns whether either of the outer layers works. */
static bool report_layers(void)
{
    int landlock = landlock_probe() ? landlock_version() : 0;
    bool namespaces = sentry_probe_namespaces();

    printf("\nLayers round the sentry and the gofers\n");
    report("namespaces", namespaces, "the sentry and its guests have no host mounts, processes or network",
           "a subverted sentry could learn which host paths exist; user namespaces with capabilities would stop that");
    report("Landlock", landlock > 0, "the file gofer reaches only the granted trees, and the sentry none",
           "only the file gofer's own checks keep it within the granted trees");
    report("Landlock with volumes", landlock >= LANDLOCK_WITH_MOVES, "that holds when a host folder is writable too",
           "with a writable host folder, the file gofer has only its own checks; this needs Linux 5.19");
    report("Landlock scopes", landlock >= LANDLOCK_WITH_SCOPES, "no signal leaves the sandbox",
           namespaces ? "the PID namespace keeps signals in instead; scopes need Linux 6.12"
                      : "a subverted sentry could signal your other processes; scopes need Linux 6.12");
    return namespaces || landlock > 0;
}

static void report_cgroup(void)
{
    struct limit_cgroup cgroup = { 0 };

    limit_cgroup_enter(&cgroup, &(struct policy_limits){ .memory_bytes = 256 * MIB, .millicpus = 1000 });
    printf("\nA delegated cgroup\n");
    report("memory controller", cgroup.limits_memory, "the host backs up --memory",
           "the sentry enforces --memory alone, so a guest can overshoot it briefly");
    report("cpu controller", cgroup.limits_cpu, "the host backs up --cpus",
           "the sentry enforces --cpus alone, so a guest can overshoot it briefly");
    limit_cgroup_leave(&cgroup);
}

static bool report_state(void)
{
    char path[PATH_MAX];
    struct error error;
    bool is_known = state_root(path, &error) == 0;
    bool is_usable = is_known && can_make_folders(path);

    printf("\nHeld changes\n");
    report("state folder", is_usable, is_known ? path : "",
           is_known ? "it cannot be written: set XDG_STATE_HOME, or use --rm" : error.message);
    return is_usable;
}

static _Noreturn void become_run(bool has_layers, int output)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    if (dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
        execl("/proc/self/exe", "agentsentry", "run", "--rm", "--quiet", "--workspace-mode=none", "--timeout=60",
              "--security-opt", has_layers ? "seccomp=unconfined" : "outer-layers=none", "--", "/bin/sh", "-c",
              "echo " GREETING " | cat >/tmp/said && cat /tmp/said", NULL);
    perror("cannot start /proc/self/exe");
    _exit(EXIT_OUR_FAILURE);
}

static int run_a_guest(bool has_layers, struct error *error)
{
    AUTO_CLOSE int output = host_memfd("checkup");
    pid_t child = output < 0 ? -1 : fork();
    char text[512] = "";
    int status;

    if (child == 0)
        become_run(has_layers, output);
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || pread(output, text, sizeof text - 1, 0) < 0)
        return error_set_errno(error, errno, "cannot start a run");
    if (status == 0 && strstr(text, GREETING "\n"))
        return 0;

    const char *line = after_prefix(text, "agentsentry: ") ?: *text ? text : "no output";
    return error_set(error, "status %d: %.*s", exit_code_of(status), (int)strcspn(line, "\n"), line);
}

static bool report_checkup(bool has_layers)
{
    struct error error = { "" };
    bool has_run = run_a_guest(has_layers, &error) == 0;

    printf("\nAll together\n");
    report("a real guest", has_run, "a shell ran a pipeline and wrote a file, with each process under its filter",
           error.message);
    return has_run;
}

int command_doctor(const struct invocation *call, struct error *error)
{
    struct utsname host;

    if (uname(&host) < 0)
        return error_set_errno(error, errno, "cannot ask the host for its version");
    /* If the caller left it ignored, the host would discard the probes' answers. */
    signal(SIGCHLD, SIG_DFL);

    struct platform_features features = platform_probe();

    printf("agentsentry %s on Linux %s, %s\n", AGENTSENTRY_VERSION, host.release, host.machine);
    report_engine(&features);
    bool has_layers = report_layers();
    report_cgroup();
    bool has_state = report_state();
    bool has_run = report_checkup(has_layers);

    if (!has_run)
        printf("\nSandboxes cannot run here.\n");
    else if (!has_layers)
        printf(
            "\nSandboxes are refused here: with neither namespaces nor Landlock, a guest that subverts the sentry has\n"
            "all your rights. Enable either, or accept that with --security-opt outer-layers=none.\n");
    else
        printf("\nSandboxes can run here%s.\n", has_state ? "" : ", but only with --rm");
    return finish_output(has_run && has_layers ? 0 : 1);
}
