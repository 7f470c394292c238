#include "launcher/confined.h"

#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/file/file_gofer.h"
#include "gofer/net/net_gofer.h"
#include "launcher/backtrace/backtrace.h"
#include "sentry/boot/boot.h"
#include "syscalls/table.h"

static int run_sentry(void *config)
{
    return sentry_main(config, &syscall_table, &built_filters);
}

static int run_file_gofer(void *config)
{
    return file_gofer_main(config, &built_filters.file_gofer);
}

static int run_net_gofer(void *config)
{
    return net_gofer_main(config, &built_filters);
}

static const struct spawned_kind sentry_kind = { "agentsentry-krn", "sentry", sentry_pack, run_sentry };
const struct spawned_kind file_gofer_kind = { "agentsentry-fs", "file gofer", file_gofer_pack, run_file_gofer };
const struct spawned_kind net_gofer_kind = { "agentsentry-net", "net gofer", net_gofer_pack, run_net_gofer };

void confined_enter(char **argv)
{
    static const struct spawned_kind *const kinds[] = { &sentry_kind, &file_gofer_kind, &net_gofer_kind,
                                                        &unwinder_kind };

    for (size_t i = 0; argv[0] && i < ARRAY_SIZE(kinds); i++)
        if (strcmp(argv[0], kinds[i]->name) == 0)
            spawned_run(kinds[i]);
}

/* A host may grant namespaces but no capability in them, as Ubuntu's AppArmor rule does, and forbid more there than
 * outside. So a sentry that cannot set them up ends, and counts as none. One that has failed for another cause counts.
 */
static pid_t start_in(int namespaces, struct sentry_config config, int errors)
{
    AUTO_CLOSE int socket = -1;
    siginfo_t end;

    config.is_isolated = namespaces != 0;
    config.host_uid = geteuid();
    config.host_gid = getegid();
    pid_t pid = spawn_start(&(struct spawn){ &sentry_kind, &config, errors, namespaces }, &socket);
    if (pid < 0 || !namespaces || TEMP_FAILURE_RETRY(read(socket, &(char){ 0 }, 1)) == 1)
        return pid;
    if (TEMP_FAILURE_RETRY(waitid(P_PID, pid, &end, WEXITED | WNOWAIT)) == 0 && end.si_status == SPAWNED_FAILURE_STATUS)
        return pid;
    waitpid(pid, NULL, 0);
    return -EPERM;
}

static pid_t start_isolated(struct sentry_config config, int errors)
{
    pid_t pid = start_in(CLONE_NEWUSER | CLONE_NEWPID, config, errors);

    return pid > 0 || pid == -ENOMEM ? pid : start_in(CLONE_NEWPID, config, errors); /* root needs no user namespace */
}

static bool do_nothing(void)
{
    return true;
}

pid_t sentry_start(struct sentry_config config, int errors, struct error *error)
{
    pid_t pid = start_isolated(config, errors);

    if (pid < 0 && pid != -ENOMEM) {
        /* Where no child can be made at all, the probes have shown nothing about the layers. */
        if (!config.policy->may_lack_layers && !landlock_probe() && host_try_in_child(do_nothing))
            return error_set(error, "this host gives neither namespaces nor Landlock, so a guest that subverted the "
                                    "sentry would have all your rights; enable either, or accept that with "
                                    "--security-opt outer-layers=none");
        pid = start_in(0, config, errors);
    }
    return pid < 0 ? error_set_errno(error, pid, "cannot start the sentry%s", spawn_advice(pid)) : pid;
}

bool sentry_probe_namespaces(void)
{
    const struct sentry_config probe = { .control_fd = -1, .request_fd = -1, .file_gofer_fd = -1, .net_gofer_fd = -1 };
    pid_t pid = start_isolated(probe, STDERR_FILENO);
    int status = 0;

    return pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0;
}
