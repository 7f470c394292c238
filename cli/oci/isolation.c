#include "cli/oci/isolation.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "support/files.h"

static const struct namespace_kind {
    const char *type;
    int flag; /* 0 if the sentry gives the guest a view of its own anyway */
} namespace_kinds[] = {
    { "network", CLONE_NEWNET },
    { "ipc", CLONE_NEWIPC },
    { "uts", CLONE_NEWUTS },
    { "pid", 0 },
    { "mount", 0 },
    { "cgroup", 0 },
    { "time", 0 },
};

const json_t *isolation_find(const json_t *config, const char *type)
{
    const json_t *namespaces = config_at(config, "linux", "namespaces");

    for (size_t i = 0; i < json_array_size(namespaces); i++) {
        if (strcmp(json_text_at(json_array_get(namespaces, i), "type", ""), type) == 0)
            return json_array_get(namespaces, i);
    }
    return NULL;
}

static int check_namespace(const json_t *entry, struct error *error)
{
    const char *type = json_text_at(entry, "type", "");

    for (size_t i = 0; i < ARRAY_SIZE(namespace_kinds); i++) {
        if (strcmp(type, namespace_kinds[i].type) != 0)
            continue;
        if (!namespace_kinds[i].flag && *json_text_at(entry, "path", ""))
            return error_set(error, "sharing a %s namespace is not supported: each container has a kernel of its own",
                             type);
        return 0;
    }
    return error_set(error, "a '%s' namespace is not supported; leave it out of linux.namespaces", type);
}

int isolation_check(const json_t *config, struct error *error)
{
    const json_t *namespaces;
    const char *key;
    json_t *value;

    if (json_read_list(json_object_get(config, "linux"), "namespaces", &namespaces, error) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(namespaces); i++) {
        if (check_namespace(json_array_get(namespaces, i), error) < 0)
            return -1;
    }
    if (!isolation_find(config, "pid"))
        return error_set(error, "the host's PID namespace (--pid=host) is not supported: guests see no host process");
    json_object_foreach(config_at(config, "linux", "sysctl"), key, value)
    {
        if (!after_prefix(key, "net.") || strchr(key, '/') || !json_is_string(value))
            return error_set(error, "the sysctl %s is not supported; only those of net.* are, as strings", key);
        if (!isolation_find(config, "network"))
            return error_set(error, "the sysctl %s needs a network namespace of the container's own", key);
    }
    return 0;
}

static int raise_loopback(void)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };

    return fd < 0 ? -1 : ioctl(fd, SIOCSIFFLAGS, &request);
}

static int enter_namespace(const struct namespace_kind *kind, const char *path, struct error *error)
{
    if (*path) {
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || setns(fd, kind->flag) < 0)
            return error_set_errno(error, errno, "cannot join the %s namespace %s", kind->type, path);
    } else if (unshare(kind->flag) < 0 || (kind->flag == CLONE_NEWNET && raise_loopback() < 0)) {
        return error_set_errno(error, errno, "cannot make a %s namespace (that takes root, or a user namespace)",
                               kind->type);
    }
    return 0;
}

static int set_sysctls(const json_t *config, struct error *error)
{
    const char *key;
    json_t *value;

    json_object_foreach(config_at(config, "linux", "sysctl"), key, value)
    {
        AUTO_FREE char *name = mem_strdup(key);
        for (size_t i = 0; name && name[i]; i++) {
            if (name[i] == '.')
                name[i] = '/';
        }
        int result = name ? write_control_file("/proc/sys", name, "%s", json_string_value(value)) : -ENOMEM;
        if (result < 0)
            return error_set_errno(error, result, "cannot set the sysctl %s", key);
    }
    return 0;
}

int isolation_enter(const json_t *config, struct error *error)
{
    const json_t *score = config_at(config, "process", "oomScoreAdj");
    const char *hostname = json_text_at(config, "hostname", "");

    for (const struct namespace_kind *kind = namespace_kinds; kind->flag; kind++) {
        const json_t *entry = isolation_find(config, kind->type);
        if (entry && enter_namespace(kind, json_text_at(entry, "path", ""), error) < 0)
            return -1;
    }
    if (*hostname && isolation_find(config, "uts") && sethostname(hostname, strlen(hostname)) < 0)
        return error_set_errno(error, errno, "cannot set the host name %s", hostname);
    int result = score ? write_control_file("/proc/self", "oom_score_adj", "%lld", json_integer_value(score)) : 0;
    return result < 0 ? error_set_errno(error, result, "cannot set process.oomScoreAdj") : set_sysctls(config, error);
}

int isolation_take_label(const json_t *config, struct error *error)
{
    const json_t *process = json_object_get(config, "process");
    const char *profile = json_text_at(process, "apparmorProfile", "");
    const char *label = json_text_at(process, "selinuxLabel", "");
    int result = 0;

    if (*profile && strcmp(profile, "unconfined") != 0)
        result = write_control_file("/proc/thread-self/attr/apparmor", "current", "changeprofile %s", profile);
    if (result < 0)
        return error_set_errno(error, result, "cannot take the AppArmor profile %s", profile);
    result = *label ? write_control_file("/proc/thread-self/attr", "current", "%s", label) : 0;
    return result < 0 ? error_set_errno(error, result, "cannot take the SELinux label %s", label) : 0;
}
