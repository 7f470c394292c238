/* The net gofer's start-up, confinement and main loop. */
#include "gofer/net/net_gofer.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "base/memory.h"
#include "base/spawn.h"
#include "gofer/net/dial.h"
#include "gofer/net/interfaces.h"
#include "gofer/net/publish.h"
#include "gofer/net/requests.h"
#include "gofer/net/state.h"
#include "gofer/net/unix.h"
#include "policy/pack.h"

#define HEAP_LIMIT (256 * MIB)

static bool reaches_unix_sockets(const struct policy *policy)
{
    for (size_t i = 0; i < policy->mount_count; i++)
        if (unix_reaches_into(policy, i))
            return true;
    return false;
}

bool net_gofer_is_needed(const struct policy *policy)
{
    return reaches_unix_sockets(policy) || net_policy_has_way_out(&policy->net) || policy->net.publication_count > 0;
}

static enum net_transport transport_of(const struct net_publication *publication)
{
    return publication->is_udp ? NET_UDP : NET_TCP;
}

static int open_publication(struct net_publication *publication, struct error *error)
{
    int fd = publish_open(transport_of(publication), &publication->host, true);
    char target[NET_TARGET_TEXT_SIZE], cause[64];

    if (fd >= 0) {
        publication->host.port = dial_own_endpoint(fd).port;
        return fd;
    }
    net_target_format(NULL, &publication->host, target);
    return error_set(error, "cannot publish %s: %s; give -p another host %s", target, errno_text(fd, cause),
                     fd == -EADDRINUSE || fd == -EACCES ? "port" : "address");
}

static int open_socket_place(const struct policy_mount *mount, struct error *error)
{
    int fd = open(mount->host_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    return fd < 0 ? error_set_errno(error, errno, "cannot grant %s", mount->host_path) : fd;
}

int net_gofer_prepare(struct net_gofer_config *config, struct name_files **name_files, struct error *error)
{
    const struct policy *policy = config->policy;
    bool has_way_out = net_policy_has_way_out(&policy->net);

    if (has_way_out && !policy->net.container && proxy_settings_load(&config->proxies, error) < 0)
        return -1;
    config->fds = mem_alloc_array(policy->net.publication_count + policy->mount_count + 2, sizeof(int));
    if (!config->fds)
        return error_set_errno(error, ENOMEM, "cannot start the net gofer");
    for (size_t i = 0; i < policy->net.publication_count; i++) {
        int fd = open_publication(&policy->net.publications[i], error);
        if (fd < 0)
            return -1;
        config->fds[config->fd_count++] = fd;
    }
    for (size_t i = 0; i < policy->mount_count; i++) {
        bool is_reached = unix_reaches_into(policy, i);
        int fd = is_reached ? open_socket_place(&policy->mounts[i], error) : -1;
        if (is_reached && fd < 0)
            return -1;
        config->fds[config->fd_count++] = fd;
    }
    int names = -1;
    if (has_way_out && !(*name_files = name_files_new(&names)))
        return error_set(error, "cannot start the net gofer: out of memory or descriptors");
    config->fds[config->fd_count++] = names;

    int netlink = policy->net.container ? interfaces_open() : -1;
    if (policy->net.container && netlink < 0)
        return error_set_errno(error, netlink, "cannot list the container's network interfaces");
    config->fds[config->fd_count++] = netlink;
    return 0;
}

void net_gofer_release(struct net_gofer_config *config)
{
    for (size_t i = 0; i < config->fd_count; i++)
        close_variable(&config->fds[i]);
    mem_free(config->fds);
    net_policy_destroy(&config->proxies.exceptions);
}

void net_gofer_pack(struct parcel *parcel, const void *config)
{
    struct net_gofer_config *copy = PARCEL_COPY(parcel, (const struct net_gofer_config *)config, 1);

    parcel_add_fd(parcel, copy->channel);
    for (size_t i = 0; i < copy->fd_count; i++)
        parcel_add_fd(parcel, copy->fds[i]);
    PARCEL_FOLLOW(parcel, copy->fds, copy->fd_count);
    net_policy_pack(parcel, &copy->proxies.exceptions);
    policy_pack(parcel, &copy->policy, POLICY_FOR_NET_GOFER);
}

static int serve_publication(struct job *job)
{
    const struct net_publication *publication = &job->gofer->policy->net.publications[job->request.number];
    struct net_endpoint guest = { net_address_any(true), publication->guest_port };

    return publish_serve(job, job->gofer->fds[job->request.number], transport_of(publication), &guest);
}

static int serve_interfaces(struct job *job)
{
    return interfaces_serve(job, job->gofer->fds[job->gofer->fd_count - 1]);
}

/* A sentry that breaks the protocol is not itself any more, so that ends the gofer, and with it the sandbox. */
static void sentry_has_asked(struct loop_watch *watch, uint32_t events)
{
    struct net_gofer *gofer = container_of(watch, struct net_gofer, channel_watch);
    uint8_t message[NET_REQUEST_MAX];
    struct job_request request;
    long size = channel_receive(gofer->channel, message, sizeof(message), NULL, MSG_DONTWAIT);

    if (size > 0 && request_parse(gofer->policy, message, size, &request)) {
        request_take(gofer, &request);
    } else if (size == 0) {
        loop_unwatch(gofer->loop, watch);
        jobs_wind_down(gofer);
    } else if (size != -EAGAIN) {
        gofer->was_misused = true;
        loop_stop(gofer->loop);
    }
}

int net_gofer_start(struct net_gofer *gofer, const struct net_gofer_config *config)
{
    gofer->policy = config->policy;
    gofer->channel = config->channel;
    gofer->proxies = config->proxies;
    gofer->fds = config->fds;
    gofer->fd_count = config->fd_count;
    gofer->names = (struct host_names){ .launcher = config->fds[config->fd_count - 2], .is_awaiting_answer = true };
    gofer->loop = loop_new();
    gofer->channel_watch.ready = sentry_has_asked;
    int result = gofer->loop ? loop_watch(gofer->loop, &gofer->channel_watch, gofer->channel, EPOLLIN) : -ENOMEM;

    if (result == 0 && gofer->policy->net.container)
        result = job_start(gofer, &(struct job_request){ 0 }, serve_interfaces);
    for (uint32_t i = 0; i < gofer->policy->net.publication_count && result == 0; i++)
        result = job_start(gofer, &(struct job_request){ .number = i }, serve_publication);
    return result;
}

/* Its capabilities stay when it takes a guest's ids: the sentry has checked the guest's rights, groups and all. */
static int drop_capabilities(struct net_gofer *gofer)
{
    const struct policy *policy = gofer->policy;
    struct net_address any = net_address_any(true);
    uint64_t kept = net_policy_allows_listening(&policy->net, &any) ? 1U << CAP_NET_BIND_SERVICE : 0;

    gofer->takes_ids = policy->net.container && geteuid() == 0 && reaches_unix_sockets(policy);
    gofer->own_gid = getegid();
    if (gofer->takes_ids && prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
        return -errno;
    return confine_capabilities(gofer->takes_ids ? kept | 1U << CAP_SETUID | 1U << CAP_SETGID | 1U << CAP_DAC_OVERRIDE
                                                 : kept);
}

static int enter_landlock(const struct net_gofer *gofer)
{
    const struct policy *policy = gofer->policy;
    AUTO_FREE struct landlock_grant *grants = mem_alloc_array(policy->mount_count + 1, sizeof(*grants));
    size_t count = 0;

    if (!grants)
        return -ENOMEM;
    for (size_t i = 0; i < policy->mount_count; i++)
        if (policy->mounts[i].shares_sockets && policy->mounts[i].writes == POLICY_WRITES_THROUGH)
            grants[count++] =
                (struct landlock_grant){ .fd = gofer->fds[policy->net.publication_count + i], .only_sockets = true };
    return confine_landlock(grants, count, true);
}

static const struct sock_fprog *choose_filter(const struct policy *policy, const struct filters *filters)
{
    if (policy->net.container)
        return &filters->container_net_gofer;
    return reaches_unix_sockets(policy) ? &filters->unix_net_gofer : &filters->net_gofer;
}

static int confine(struct net_gofer *gofer, const struct sock_fprog *filter)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    mem_set_limit(mem_bytes_in_use() + HEAP_LIMIT);

    int result = drop_capabilities(gofer);
    if (result == 0)
        result = enter_landlock(gofer);
    if (result == 0 || result == -ENOSYS)
        result = host_result(prctl(PR_SET_DUMPABLE, 0));
    return result < 0 ? result : confine_syscalls(filter);
}

int net_gofer_main(const struct net_gofer_config *config, const struct filters *filters)
{
    struct net_gofer *gofer = NEW(struct net_gofer);
    int result = gofer ? net_gofer_start(gofer, config) : -ENOMEM;
    struct error error;

    if (result == 0)
        result = confine(gofer, choose_filter(gofer->policy, filters));
    if (result < 0) {
        error_set_errno(&error, result, "cannot start the net gofer");
        return spawned_fail(error.message);
    }
    loop_run(gofer->loop);
    if (gofer->was_misused)
        return spawned_fail(
            "the sentry broke the protocol of the net gofer, so the sandbox was ended; please report this");
    return 0;
}
