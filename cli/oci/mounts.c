/* The root, the mounts, and the masked and read-only paths of config.json, as the policy's mount list. */
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/oci/bundle.h"
#include "cli/oci/places.h"
#include "policy/path_text.h"
#include "support/files.h"
#include "support/units.h"

#define NULL_DEVICE makedev(1, 3)

struct mount_entry {
    const char *type, *source;
    char destination[PATH_MAX];
    char host_path[PATH_MAX];
    struct strings options;
};

static void mount_entry_free(struct mount_entry *entry)
{
    strings_free(&entry->options);
}

/* A mount covers those before it that lie at or beneath its path. */
static int add(struct policy *policy, const struct policy_mount *mount, struct error *error)
{
    bool is_file = mount->is_file || mount->kind == POLICY_MOUNT_FILE || mount->kind == POLICY_MOUNT_SOCKET;
    int result = place_make(policy, mount->guest_path, is_file);

    if (result < 0)
        return error_set_errno(error, result, "cannot make the mount point %s", mount->guest_path);
    AUTO_CLOSE int place = place_open(policy, mount->guest_path);
    struct stat status;
    if (place >= 0 && host_fstat(place, &status) == 0 && S_ISDIR(status.st_mode) == is_file)
        return error_set(error, "cannot mount %s: a file cannot take a folder's place, nor a folder a file's",
                         mount->guest_path);
    for (size_t index = policy->mount_count; index-- > 0;) {
        if (path_text_beneath(policy->mounts[index].guest_path, mount->guest_path))
            policy_remove_mount(policy, index);
    }
    return policy_add_mount(policy, mount) < 0 ? error_set(error, "out of memory") : 0;
}

/* Of two options that contradict each other, the last counts. Each has a recursive form, with an r in front. */
static bool has_option(const struct mount_entry *entry, const char *option, const char *opposite)
{
    for (size_t i = entry->options.count; i-- > 0;) {
        const char *given = entry->options.items[i];
        const char *plain = given + (given[0] == 'r');
        if (strcmp(given, option) == 0 || strcmp(plain, option) == 0)
            return true;
        if (strcmp(given, opposite) == 0 || strcmp(plain, opposite) == 0)
            return false;
    }
    return false;
}

static int describe_bind(const struct bundle *bundle, struct mount_entry *entry, struct policy_mount *mount,
                         struct error *error)
{
    char joined[PATH_MAX];
    struct stat status;
    struct statfs filesystem;

    if (!path_text_join(joined, bundle->path, entry->source) || !realpath(joined, entry->host_path) ||
        stat(entry->host_path, &status) < 0 || statfs(entry->host_path, &filesystem) < 0)
        return error_set_errno(error, errno, "%s", entry->source);
    if (filesystem.f_type == PROC_SUPER_MAGIC)
        return error_set(error, "%s shows the host's processes, which stay out of reach", entry->source);
    if (S_ISCHR(status.st_mode) && status.st_rdev == NULL_DEVICE) {
        *mount = (struct policy_mount){
            .kind = POLICY_MOUNT_FILE, .guest_path = entry->destination, .text = (char *)"", .mode = 0444
        };
        return 0;
    }
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISSOCK(status.st_mode))
        return error_set(error, "%s is a host device or a FIFO, and those are not supported", entry->source);
    mount->kind = S_ISSOCK(status.st_mode) ? POLICY_MOUNT_SOCKET : POLICY_MOUNT_HOST;
    mount->writes = mount->writes == POLICY_WRITES_REFUSED ? POLICY_WRITES_REFUSED : POLICY_WRITES_THROUGH;
    mount->host_path = entry->host_path;
    mount->is_file = S_ISREG(status.st_mode);
    mount->shares_sockets = S_ISDIR(status.st_mode);
    mount->live = true;
    mount->mode = status.st_mode;
    mount->uid = status.st_uid;
    mount->gid = status.st_gid;
    return 0;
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

static int read_tmpfs_number(const char *text, int base, uint32_t *number, struct error *error)
{
    char *end;
    uint64_t value = strtoull(text, &end, base);

    *number = (uint32_t)value;
    return end == text || *end || value >= UINT32_MAX ? error_set(error, "that is not a number in range") : 0;
}

static int read_tmpfs_option(const char *option, struct policy_mount *mount, struct error *error)
{
    const char *value;

    if ((value = after_prefix(option, "mode=")))
        return read_tmpfs_number(value, 8, &mount->mode, error);
    if ((value = after_prefix(option, "uid=")))
        return read_tmpfs_number(value, 10, &mount->uid, error);
    if ((value = after_prefix(option, "gid=")))
        return read_tmpfs_number(value, 10, &mount->gid, error);
    return (value = after_prefix(option, "size=")) ? read_tmpfs_size(value, &mount->size, error) : 0;
}

/* As with runc, it has the mode of the folder that it covers. "tmpcopyup" keeps that folder's files too: an overlay. */
static int describe_tmpfs(const struct policy *policy, struct mount_entry *entry, struct policy_mount *mount,
                          struct error *error)
{
    AUTO_CLOSE int covered = place_open(policy, entry->destination);
    struct stat status = { .st_mode = S_ISVTX | ACCESSPERMS };

    if (covered >= 0 && host_fstat(covered, &status) < 0)
        return error_set_errno(error, errno, "its mount point");
    mount->kind = POLICY_MOUNT_TMPFS;
    mount->mode = status.st_mode & ALLPERMS;
    for (size_t i = 0; i < entry->options.count; i++) {
        if (read_tmpfs_option(entry->options.items[i], mount, error) < 0)
            return error_prefix(error, "%s", entry->options.items[i]);
    }
    if (covered >= 0 && has_option(entry, "tmpcopyup", "notmpcopyup") && folder_has_entries(path_of_fd(covered).text) &&
        realpath(path_of_fd(covered).text, entry->host_path)) {
        mount->kind = POLICY_MOUNT_HOST;
        mount->origin = POLICY_ORIGIN_SYSTEM;
        mount->host_path = entry->host_path;
    }
    return 0;
}

static int describe(const struct bundle *bundle, struct mount_entry *entry, struct policy_mount *mount,
                    struct error *error)
{
    *mount = (struct policy_mount){
        .writes = has_option(entry, "ro", "rw") ? POLICY_WRITES_REFUSED : POLICY_WRITES_VANISH,
        .origin = POLICY_ORIGIN_VOLUME,
        .guest_path = entry->destination,
        .no_exec = has_option(entry, "noexec", "exec"),
        .no_setuid = has_option(entry, "nosuid", "suid"),
    };
    if (has_option(entry, "shared", "private"))
        return error_set(error, "shared propagation is not supported, since a guest's mounts never reach the host");
    if (has_option(entry, "nosymfollow", "symfollow"))
        return error_set(error, "nosymfollow is not supported");
    if (strcmp(entry->type, "bind") == 0 || has_option(entry, "bind", ""))
        return describe_bind(bundle, entry, mount, error);
    if (strcmp(entry->type, "proc") == 0)
        mount->kind = POLICY_MOUNT_PROC;
    else if (strcmp(entry->type, "sysfs") == 0)
        mount->kind = POLICY_MOUNT_SYS;
    else if (strcmp(entry->type, "tmpfs") != 0)
        return error_set(error, "the type '%s' is not supported there; mount it on the host and bind it", entry->type);
    else if (strcmp(entry->destination, "/dev") == 0)
        mount->kind = POLICY_MOUNT_DEV;
    else
        return describe_tmpfs(&bundle->settings.policy, entry, mount, error);
    return 0;
}

/* What our own /dev and /sys have already. */
static bool is_built_in(const struct mount_entry *entry)
{
    static const char *const types[] = { "devpts", "mqueue", "cgroup", "cgroup2", NULL };
    static const char *const places[] = { "/dev/pts", "/dev/mqueue", "/sys/fs/cgroup", NULL };

    return is_one_of(entry->type, types) && is_one_of(entry->destination, places);
}

static int read_mount(struct bundle *bundle, const json_t *given, struct error *error)
{
    CLEANUP(mount_entry_free) struct mount_entry entry = { .type = "", .source = "" };
    struct policy *policy = &bundle->settings.policy;
    const char *destination = NULL;
    struct policy_mount mount;

    if (config_unpack(given, "a mount", error, "{ss s?s s?s}", "destination", &destination, "type", &entry.type,
                      "source", &entry.source) < 0 ||
        config_strings(given, "options", &entry.options, error) < 0)
        return -1;
    int result = place_resolve(policy, destination, entry.destination);
    if (result < 0)
        return error_set_errno(error, result, "cannot mount %s", destination);
    if (strcmp(entry.destination, "/") == 0)
        return error_set(error, "cannot mount on '%s'; choose a path beneath the root", destination);
    if (json_array_size(json_object_get(given, "uidMappings")) > 0 ||
        json_array_size(json_object_get(given, "gidMappings")) > 0 || has_option(&entry, "idmap", ""))
        return error_set(error, "cannot mount %s: id-mapped mounts are not supported", destination);
    if (is_built_in(&entry))
        return 0;
    if (describe(bundle, &entry, &mount, error) < 0)
        return error_prefix(error, "cannot mount %s", destination);
    return add(policy, &mount, error);
}

static int read_restrictions(struct bundle *bundle, const char *key, bool hides, struct error *error)
{
    AUTO_STRINGS struct strings paths = { 0 };
    char path[PATH_MAX];

    if (config_strings(json_object_get(bundle->config, "linux"), key, &paths, error) < 0)
        return -1;
    for (size_t i = 0; i < paths.count; i++) {
        if (place_resolve(&bundle->settings.policy, paths.items[i], path) < 0 || strcmp(path, "/") == 0)
            return error_set(error, "linux.%s cannot name '%s'; for the root, see root.readonly", key, paths.items[i]);
        if (policy_add_restriction(&bundle->settings.policy, path, hides) < 0)
            return error_set(error, "out of memory");
    }
    return 0;
}

static int make_working_directory(const struct bundle *bundle, struct error *error)
{
    const char *directory = bundle->process.command.directory;
    char path[PATH_MAX];
    int result = place_resolve(&bundle->settings.policy, directory, path);

    if (result == 0)
        result = place_make(&bundle->settings.policy, path, false);
    return result < 0 ? error_set_errno(error, result, "cannot make process.cwd %s", directory) : 0;
}

int bundle_read_mounts(struct bundle *bundle, struct error *error)
{
    bool is_read_only = json_is_true(config_at(bundle->config, "root", "readonly"));
    const struct policy_mount root = { .kind = POLICY_MOUNT_HOST,
                                       .writes = is_read_only ? POLICY_WRITES_REFUSED : POLICY_WRITES_THROUGH,
                                       .origin = POLICY_ORIGIN_VOLUME,
                                       .guest_path = (char *)"/",
                                       .host_path = bundle->rootfs,
                                       .live = true };
    const struct policy_mount devices = { .kind = POLICY_MOUNT_DEV,
                                          .writes = POLICY_WRITES_VANISH,
                                          .guest_path = (char *)"/dev" };
    const json_t *mounts;

    if (add(&bundle->settings.policy, &root, error) < 0 || add(&bundle->settings.policy, &devices, error) < 0 ||
        json_read_list(bundle->config, "mounts", &mounts, error) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        if (read_mount(bundle, json_array_get(mounts, i), error) < 0)
            return -1;
    }
    if (read_restrictions(bundle, "readonlyPaths", false, error) < 0 ||
        read_restrictions(bundle, "maskedPaths", true, error) < 0)
        return -1;
    return make_working_directory(bundle, error);
}
