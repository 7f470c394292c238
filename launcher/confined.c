#include "launcher/confined.h"

#include <poll.h>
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

static const struct spawned_kind sentry_kind = { "agentsentry-krn", "sentry", sentry_pack, run_sentry,
                                                 .keeps_futex = true };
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

static void start_in(struct new_sentry *sentry, int namespaces)
{
    sentry->config.is_isolated = namespaces != 0;
    sentry->config.host_uid = geteuid();
    sentry->config.host_gid = getegid();
    close_variable(&sentry->socket);
    sentry->pid =
        spawn_start(&(struct spawning){ &sentry_kind, &sentry->config, sentry->errors, namespaces }, &sentry->socket);
}

void sentry_begin(struct new_sentry *sentry)
{
    start_in(sentry, CLONE_NEWUSER | CLONE_NEWPID);
}

void sentry_send_policy(struct new_sentry *sentry, const struct policy *policy)
{
    struct sentry_config config = sentry->config;

    config.policy = policy;
    if (policy && !net_gofer_is_needed(policy))
        config.net_gofer_fd = -1;
    if (sentry->pid > 0)
        spawn_send(sentry->socket, &sentry_kind, &config);
}

/*
 * A host may grant namespaces but no capability in them, as Ubuntu's AppArmor rule does, and forbid more there than
 * outside. So a sentry that cannot set them up ends, and counts as none. One that has failed for another cause counts.
 */
static bool wants_another_try(struct new_sentry *sentry)
{
    siginfo_t end;

    if (sentry->pid < 0)
        return sentry->pid != -ENOMEM;
    /* Data would wake us on the sentry's processor, and hold it up for 0.4 ms. Its shutdown() does not. */
    poll(&(struct pollfd){ .fd = sentry->socket, .events = POLLRDHUP }, 1, -1);
    if (TEMP_FAILURE_RETRY(read(sentry->socket, &(char){ 0 }, 1)) == 1 ||
        (TEMP_FAILURE_RETRY(waitid(P_PID, sentry->pid, &end, WEXITED | WNOWAIT)) == 0 &&
         end.si_status == SPAWNED_FAILURE_STATUS))
        return false;
    waitpid(sentry->pid, NULL, 0);
    sentry->pid = -EPERM;
    return true;
}

static bool lacks_namespaces(struct new_sentry *sentry, const struct policy *policy)
{
    if (!wants_another_try(sentry))
        return false;
    start_in(sentry, CLONE_NEWPID); /* root needs no user namespace */
    sentry_send_policy(sentry, policy);
    return wants_another_try(sentry);
}

static bool do_nothing(void)
{
    return true;
}

int sentry_confirm(struct new_sentry *sentry, const struct policy *policy, struct error *error)
{
    if (lacks_namespaces(sentry, policy)) {
        /* Where no child can be made at all, the probes have shown nothing about the layers. */
        if (!policy->may_lack_layers && !landlock_probe() && host_try_in_child(do_nothing))
            return error_set(error, "this host gives neither namespaces nor Landlock, so a guest that subverted the "
                                    "sentry would have all your rights; enable either, or accept that with "
                                    "--security-opt outer-layers=none");
        start_in(sentry, 0);
        sentry_send_policy(sentry, policy);
    }
    pid_t pid = sentry->pid;
    return pid < 0 ? error_set_errno(error, pid, "cannot start the sentry%s", spawn_advice(pid)) : 0;
}

bool sentry_probe_namespaces(void)
{
    struct new_sentry probe = { { NULL, -1, -1, -1, -1 }, STDERR_FILENO, .socket = -1 };
    int status = 0;

    sentry_begin(&probe);
    sentry_send_policy(&probe, NULL);
    lacks_namespaces(&probe, NULL);
    close_variable(&probe.socket);
    return probe.pid > 0 && TEMP_FAILURE_RETRY(waitpid(probe.pid, &status, 0)) == probe.pid && status == 0;
}
