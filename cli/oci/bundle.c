#include "cli/oci/bundle.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "cli/oci/hooks.h"
#include "cli/oci/isolation.h"
#include "launcher/limits/cgroup.h"
#include "policy/path_text.h"
#include "settings/seccomp_profile.h"
#include "support/wide_json.h"

#define RLIMIT_NAME(name) [name] = #name

static const char *const rlimit_names[POLICY_ULIMIT_COUNT] = {
    RLIMIT_NAME(RLIMIT_CPU),      RLIMIT_NAME(RLIMIT_FSIZE), RLIMIT_NAME(RLIMIT_DATA),   RLIMIT_NAME(RLIMIT_STACK),
    RLIMIT_NAME(RLIMIT_CORE),     RLIMIT_NAME(RLIMIT_RSS),   RLIMIT_NAME(RLIMIT_NPROC),  RLIMIT_NAME(RLIMIT_NOFILE),
    RLIMIT_NAME(RLIMIT_MEMLOCK),  RLIMIT_NAME(RLIMIT_AS),    RLIMIT_NAME(RLIMIT_LOCKS),  RLIMIT_NAME(RLIMIT_SIGPENDING),
    RLIMIT_NAME(RLIMIT_MSGQUEUE), RLIMIT_NAME(RLIMIT_NICE),  RLIMIT_NAME(RLIMIT_RTPRIO), RLIMIT_NAME(RLIMIT_RTTIME),
};

static int refuse_unsupported(const json_t *config, struct error *error)
{
    static const struct {
        const char *section, *key, *advice;
    } unsupported[] = {
        { "linux", "devices", "host devices, as --device and --privileged give, stay out of reach" },
        { "linux", "netDevices", "let the engine put the interface in the network namespace" },
        { "linux", "uidMappings", "use the engine's --userns=host" },
        { "linux", "gidMappings", "use the engine's --userns=host" },
        { "linux", "intelRdt", "leave it out" },
        { "linux", "memoryPolicy", "leave it out" },
        { "linux", "personality", "only x86-64 programs run" },
        { "linux", "timeOffsets", "the clocks are the host's" },
        { "process", "scheduler", "use CPU limits" },
        { "process", "ioPriority", "leave it out" },
    };

    if (*json_text_at(config, "domainname", ""))
        return error_set(error, "domainname is not supported; leave it out");
    for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++) {
        const json_t *value = config_at(config, unsupported[i].section, unsupported[i].key);
        if (json_array_size(value) + json_object_size(value) > 0)
            return error_set(error, "%s.%s is not supported: %s", unsupported[i].section, unsupported[i].key,
                             unsupported[i].advice);
    }
    return 0;
}

static int read_rlimit(struct policy_limits *limits, const json_t *entry, struct error *error)
{
    struct policy_ulimit limit = { .is_set = true };
    const char *type = json_text_at(entry, "type", "");

    if (json_read_wide_number(entry, "soft", UINT64_MAX, &limit.soft, error) < 0 ||
        json_read_wide_number(entry, "hard", UINT64_MAX, &limit.hard, error) < 0)
        return error_prefix(error, "%s", type);
    if (limit.soft > limit.hard)
        return error_set(error, "%s: the soft limit is above the hard one", type);
    for (int resource = 0; resource < POLICY_ULIMIT_COUNT; resource++) {
        if (strcmp(type, rlimit_names[resource]) == 0) {
            limits->ulimits[resource] = limit;
            return 0;
        }
    }
    return error_set(error, "process.rlimits has an unknown type '%s'; one is RLIMIT_NOFILE", type);
}

static int read_limits(struct bundle *bundle, struct error *error)
{
    struct policy_limits *limits = &bundle->settings.policy.limits;
    const json_t *rlimits;
    struct resources resources;

    if (json_read_list(json_object_get(bundle->config, "process"), "rlimits", &rlimits, error) < 0 ||
        resources_read(&resources, config_at(bundle->config, "linux", "resources"), error) < 0)
        return -1;
    limits->memory_bytes = (uint64_t)MAX(resources.memory, 0);
    limits->tasks = (uint64_t)MAX(resources.tasks, 0);
    limits->millicpus = resources_millicpus(&resources);
    /* A container that names no limit on files has its engine's. */
    struct rlimit inherited = { 0 };
    getrlimit(RLIMIT_NOFILE, &inherited);
    limits->ulimits[RLIMIT_NOFILE] = (struct policy_ulimit){ true, inherited.rlim_cur, inherited.rlim_max };
    for (size_t i = 0; i < json_array_size(rlimits); i++) {
        if (read_rlimit(limits, json_array_get(rlimits, i), error) < 0)
            return -1;
    }
    return 0;
}

/* Files show their real owners, so nobody stands in for the caller. */
static void set_identity(struct bundle *bundle)
{
    const struct policy_identity *first = &bundle->process.command.identity;
    struct policy_identity *identity = &bundle->settings.policy.identity;

    identity->capabilities = first->capabilities;
    identity->no_new_privileges = first->no_new_privileges;
    identity->umask = first->umask;
}

static int find_root(struct bundle *bundle, struct error *error)
{
    const char *version = NULL;
    const char *root = NULL;
    char joined[PATH_MAX];
    struct stat status;

    if (config_unpack(bundle->config, "config.json", error, "{ss s{ss}}", "ociVersion", &version, "root", "path",
                      &root) < 0)
        return -1;
    if (!after_prefix(version, "1."))
        return error_set(error, "ociVersion %s is not supported; we read version 1", version);
    if (!path_text_join(joined, bundle->path, root) || !realpath(joined, bundle->rootfs) ||
        stat(bundle->rootfs, &status) < 0)
        return error_set_errno(error, errno, "cannot use root.path %s", root);
    return S_ISDIR(status.st_mode) ? 0 : error_set(error, "root.path %s is not a folder", root);
}

static int read_config(struct bundle *bundle, const struct invocation *call, struct error *error)
{
    const json_t *config = bundle->config;
    const json_t *profile = config_at(config, "linux", "seccomp");
    struct policy *policy = &bundle->settings.policy;

    if (find_root(bundle, error) < 0 || refuse_unsupported(config, error) < 0 || isolation_check(config, error) < 0 ||
        hooks_check(config, error) < 0 ||
        oci_process_read(&bundle->process, json_object_get(config, "process"), bundle->rootfs, error) < 0 ||
        bundle_read_grants(bundle, call, error) < 0 || read_limits(bundle, error) < 0)
        return -1;
    set_identity(bundle);
    policy->command_is_init = true;
    if (profile && seccomp_profile_compile_json(policy, profile, error) < 0)
        return error_prefix(error, "linux.seccomp");
    return bundle_read_mounts(bundle, error);
}

int bundle_load(struct bundle *bundle, const struct invocation *call, struct error *error)
{
    const char *folder = call->bundle ? call->bundle : ".";
    char path[PATH_MAX];

    settings_init(&bundle->settings);
    if (!realpath(folder, bundle->path) || !path_text_join(path, bundle->path, "config.json"))
        return error_set_errno(error, errno, "cannot use the bundle %s", folder);
    bundle->config = config_load(path, error);
    return bundle->config ? read_config(bundle, call, error) : -1;
}

void bundle_free(struct bundle *bundle)
{
    oci_process_free(&bundle->process);
    settings_free(&bundle->settings);
    json_decref(bundle->config);
}
