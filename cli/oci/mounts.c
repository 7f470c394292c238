/* The root, the mounts, and the masked and read-only paths of config.json, as the policy's mount list. */
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/oci/bundle.h"
#include "cli/oci/rootfs.h"
#include "cli/support/units.h"
#include "policy/path_text.h"

#define NULL_DEVICE makedev(1, 3)

struct mount_entry {
    const char *type, *source;
    char destination[PATH_MAX];
    struct strings options;
};

static void mount_entry_free(struct mount_entry *entry)
{
    strings_free(&entry->options);
}

/* A mount covers those before it that lie at or beneath its path. */
static int add(struct bundle *bundle, struct policy_mount mount, struct error *error)
{
    struct policy *policy = &bundle->settings.policy;

    for (size_t index = policy->mount_count; index-- > 0;) {
        if (path_text_beneath(policy->mounts[index].guest_path, mount.guest_path))
            policy_remove_mount(policy, index);
    }
    return policy_add_mount(policy, &mount) < 0 ? error_set(error, "out of memory") : 0;
}

static struct policy_mount empty_file_at(char *guest_path)
{
    return (
        struct policy_mount){ .kind = POLICY_MOUNT_FILE, .guest_path = guest_path, .text = (char *)"", .mode = 0444 };
}

static int add_bind(struct bundle *bundle, const char *source, char *destination, bool is_read_only,
                    struct error *error)
{
    char joined[PATH_MAX];
    char resolved[PATH_MAX];
    struct stat status;

    if (!path_text_join(joined, bundle->path, source) || !realpath(joined, resolved) || stat(resolved, &status) < 0)
        return error_set_errno(error, errno, "cannot mount %s on %s", source, destination);
    if (S_ISCHR(status.st_mode) && status.st_rdev == NULL_DEVICE)
        return add(bundle, empty_file_at(destination), error);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISSOCK(status.st_mode))
        return error_set(error, "cannot mount %s: host devices and FIFOs are not supported", source);
    const struct policy_mount mount = {
        .kind = S_ISSOCK(status.st_mode) ? POLICY_MOUNT_SOCKET : POLICY_MOUNT_HOST,
        .writes = is_read_only ? POLICY_WRITES_REFUSED : POLICY_WRITES_THROUGH,
        .origin = POLICY_ORIGIN_VOLUME,
        .guest_path = destination,
        .host_path = resolved,
        .is_file = S_ISREG(status.st_mode),
        .live = true,
    };
    return add(bundle, mount, error);
}

/* Of two options that contradict each other, the last counts. */
static bool has_option(const struct mount_entry *entry, const char *option, const char *opposite)
{
    for (size_t i = entry->options.count; i-- > 0;) {
        if (strcmp(entry->options.items[i], option) == 0)
            return true;
        if (strcmp(entry->options.items[i], opposite) == 0)
            return false;
    }
    return false;
}

static int read_tmpfs_size(const char *text, uint64_t *size, struct error *error)
{
    char *end;
    uint64_t percent = strtoull(text, &end, 10);

    if (strcmp(end, "%") != 0)
        return parse_size(text, size, error);
    *size = (uint64_t)sysconf(_SC_PHYS_PAGES) * PAGE_BYTES / 100 * MIN(percent, 100);
    return 0;
}

static int read_tmpfs_options(const struct mount_entry *entry, struct policy_mount *mount, struct error *error)
{
    mount->mode = S_ISVTX | ACCESSPERMS;
    mount->no_exec = has_option(entry, "noexec", "exec");
    for (size_t i = 0; i < entry->options.count; i++) {
        const char *option = entry->options.items[i];
        const char *value;
        if ((value = after_prefix(option, "mode=")))
            mount->mode = (uint32_t)strtoul(value, NULL, 8);
        else if ((value = after_prefix(option, "uid=")))
            mount->uid = (uint32_t)strtoul(value, NULL, 10);
        else if ((value = after_prefix(option, "gid=")))
            mount->gid = (uint32_t)strtoul(value, NULL, 10);
        else if ((value = after_prefix(option, "size=")) && read_tmpfs_size(value, &mount->size, error) < 0)
            return error_prefix(error, "cannot mount %s: %s", entry->destination, option);
    }
    return 0;
}

/* What our own /dev and /sys have already. */
static bool is_built_in(const struct mount_entry *entry)
{
    static const char *const types[] = { "devpts", "mqueue", "cgroup", "cgroup2", NULL };
    static const char *const places[] = { "/dev/pts", "/dev/mqueue", "/sys/fs/cgroup", NULL };

    return is_one_of(entry->type, types) && is_one_of(entry->destination, places);
}

static int add_entry(struct bundle *bundle, struct mount_entry *entry, struct error *error)
{
    bool is_read_only = has_option(entry, "ro", "rw") || has_option(entry, "rro", "rrw");
    struct policy_mount mount = {
        .writes = is_read_only ? POLICY_WRITES_REFUSED : POLICY_WRITES_VANISH,
        .origin = POLICY_ORIGIN_VOLUME,
        .guest_path = entry->destination,
    };

    if (strcmp(entry->type, "bind") == 0 || strings_contain(&entry->options, "bind") ||
        strings_contain(&entry->options, "rbind"))
        return add_bind(bundle, entry->source, entry->destination, is_read_only, error);
    if (is_built_in(entry))
        return 0;
    if (strcmp(entry->type, "proc") == 0)
        mount.kind = POLICY_MOUNT_PROC;
    else if (strcmp(entry->type, "sysfs") == 0)
        mount.kind = POLICY_MOUNT_SYS;
    else if (strcmp(entry->type, "tmpfs") == 0)
        mount.kind = strcmp(entry->destination, "/dev") == 0 ? POLICY_MOUNT_DEV : POLICY_MOUNT_TMPFS;
    else
        return error_set(error,
                         "cannot mount %s: the type '%s' is not supported there; mount it on the host and bind it",
                         entry->destination, entry->type);
    if (mount.kind == POLICY_MOUNT_TMPFS && read_tmpfs_options(entry, &mount, error) < 0)
        return -1;
    return add(bundle, mount, error);
}

static int read_mount(struct bundle *bundle, const json_t *given, struct error *error)
{
    CLEANUP(mount_entry_free) struct mount_entry entry = { .type = "", .source = "" };
    const char *destination = NULL;

    if (config_unpack(given, "a mount", error, "{ss s?s s?s}", "destination", &destination, "type", &entry.type,
                      "source", &entry.source) < 0 ||
        config_strings(given, "options", &entry.options, error) < 0)
        return -1;
    if (!path_text_join(entry.destination, "/", destination) || strcmp(entry.destination, "/") == 0)
        return error_set(error, "cannot mount on '%s'; choose a path beneath the root", destination);
    if (json_array_size(json_object_get(given, "uidMappings")) +
            json_array_size(json_object_get(given, "gidMappings")) >
        0)
        return error_set(error, "cannot mount %s: id-mapped mounts are not supported", destination);
    return add_entry(bundle, &entry, error);
}

/* Opens what the host has behind a guest path. Our /proc, /sys and /dev have nothing of the host's, and give -ENOENT.
 */
static int open_on_host(const struct bundle *bundle, const char *guest_path)
{
    const struct policy_mount *mount = policy_mount_of(&bundle->settings.policy, guest_path);

    if (mount->kind != POLICY_MOUNT_HOST)
        return -ENOENT;
    if (mount->is_file)
        return rootfs_open("/", mount->host_path);
    size_t length = strlen(mount->guest_path);
    return rootfs_open(mount->host_path, guest_path[length] ? guest_path + length : "/");
}

static int restrict_paths(struct bundle *bundle, const char *key, bool hides, struct error *error)
{
    AUTO_STRINGS struct strings paths = { 0 };

    if (config_strings(json_object_get(bundle->config, "linux"), key, &paths, error) < 0)
        return -1;
    for (size_t i = 0; i < paths.count; i++) {
        char path[PATH_MAX];
        struct stat status;
        AUTO_CLOSE int fd = path_text_join(path, "/", paths.items[i]) ? open_on_host(bundle, path) : -1;
        if (fd < 0 || host_fstat(fd, &status) < 0)
            continue;
        if (strcmp(path, "/") == 0)
            return error_set(error, "linux.%s cannot name the root; see root.readonly", key);
        const struct policy_mount empty_folder = { .kind = POLICY_MOUNT_TMPFS, .guest_path = path, .mode = 0555 };
        int result = hides ? add(bundle, S_ISDIR(status.st_mode) ? empty_folder : empty_file_at(path), error)
                           : add_bind(bundle, path_of_fd(fd).text, path, true, error);
        if (result < 0)
            return -1;
    }
    return 0;
}

static int make_working_directory(const struct bundle *bundle, struct error *error)
{
    char path[PATH_MAX];

    if (!path_text_join(path, "/", bundle->process.command.directory))
        return error_set(error, "process.cwd is too long");
    const struct policy_mount *mount = policy_mount_of(&bundle->settings.policy, path);
    if (mount->kind != POLICY_MOUNT_HOST || mount->is_file)
        return 0;
    int result = rootfs_make_folders(mount->host_path, path + strlen(mount->guest_path));
    return result < 0 ? error_set_errno(error, result, "cannot make process.cwd %s", path) : 0;
}

int bundle_read_mounts(struct bundle *bundle, struct error *error)
{
    const struct policy_mount devices = { .kind = POLICY_MOUNT_DEV,
                                          .writes = POLICY_WRITES_VANISH,
                                          .guest_path = (char *)"/dev" };
    bool is_read_only = json_is_true(config_at(bundle->config, "root", "readonly"));
    const json_t *mounts;

    if (add_bind(bundle, bundle->rootfs, (char *)"/", is_read_only, error) < 0 || add(bundle, devices, error) < 0 ||
        config_list(bundle->config, "mounts", &mounts, error) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        if (read_mount(bundle, json_array_get(mounts, i), error) < 0)
            return -1;
    }
    if (restrict_paths(bundle, "readonlyPaths", false, error) < 0 ||
        restrict_paths(bundle, "maskedPaths", true, error) < 0)
        return -1;
    return make_working_directory(bundle, error);
}
