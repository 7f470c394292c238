/* Setters for -v, --tmpfs, --decoy, --hide and --show. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/path_text.h"
#include "settings/setters.h"
#include "support/units.h"

#define MOST_MOUNTS 256

/* Docker's options that mean nothing here: labels, caching on macOS, and what always holds in a sandbox. */
static const char *const idle_volume_options[] = { "z",          "Z",       "cached",   "delegated",
                                                   "consistent", "private", "rprivate", NULL };
static const char *const idle_tmpfs_options[] = { "rw", "exec", "nodev", "nosuid", "", NULL };

static int read_guest_path(const char *text, char path[static PATH_MAX], struct error *error)
{
    if (text[0] != '/' || !path_text_join(path, "/", text))
        return error_set(error, "the path in the sandbox must be absolute");
    if (strcmp(path, "/") == 0)
        return error_set(error, "nothing can be mounted on /; --rootfs replaces the root tree");
    if (path_text_beneath(path, "/proc") || path_text_beneath(path, "/sys") || strcmp(path, "/dev") == 0)
        return error_set(error, "the sandbox has its own /proc, /sys and /dev; pick another path");
    return 0;
}

static int add_mount(struct settings *settings, const struct policy_mount *mount, struct error *error)
{
    if (settings->policy.mount_count == MOST_MOUNTS)
        return error_set(error, "a sandbox has at most %d volumes; grant a folder that holds several", MOST_MOUNTS);
    return policy_add_mount(&settings->policy, mount) < 0 ? error_set(error, "out of memory") : 0;
}

static int read_volume_options(char *options, struct policy_mount *mount, struct error *error)
{
    for (const char *word; (word = strsep(&options, ","));) {
        if (strcmp(word, "ro") == 0)
            mount->writes = POLICY_WRITES_REFUSED;
        else if (strcmp(word, "hold") == 0 && mount->writes != POLICY_WRITES_REFUSED)
            mount->writes = POLICY_WRITES_HELD;
        else if (strcmp(word, "rw") != 0 && !is_one_of(word, idle_volume_options))
            return error_set(error, "write HOST:GUEST, and then :ro, :rw or :hold");
    }
    return 0;
}

static int inspect_volume(const char *named, struct policy_mount *mount, struct error *error)
{
    struct stat status;

    if (!realpath(named, mount->host_path) || stat(mount->host_path, &status) < 0)
        return error_set_errno(error, errno, "cannot mount %s", named);
    if (path_text_beneath(mount->host_path, "/proc") || path_text_beneath(mount->host_path, "/sys"))
        return error_set(error, "cannot mount %s: the host's /proc and /sys are never granted", named);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISSOCK(status.st_mode))
        return error_set(error, "cannot mount %s: a volume is a folder, a regular file or a Unix socket", named);
    if (mount->writes == POLICY_WRITES_HELD && !S_ISDIR(status.st_mode))
        return error_set(error, "cannot hold %s: only a folder can be held; name the one that it is in", named);
    mount->kind = S_ISSOCK(status.st_mode) ? POLICY_MOUNT_SOCKET : POLICY_MOUNT_HOST;
    mount->is_file = S_ISREG(status.st_mode);
    return 0;
}

int add_volume(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    char named[PATH_MAX], host_path[PATH_MAX], guest_path[PATH_MAX];
    struct policy_mount mount = {
        .writes = POLICY_WRITES_THROUGH,
        .origin = POLICY_ORIGIN_VOLUME,
        .guest_path = guest_path,
        .host_path = host_path,
        .live = true,
    };

    if (settings_host_path(settings, strsep(&value, ":"), named, error) < 0)
        return -1;

    /* HOST and HOST:ro keep the host's path. */
    bool has_guest_path = value && !is_one_of(value, (const char *[]){ "ro", "rw", "hold", NULL });
    if (read_guest_path(has_guest_path ? strsep(&value, ":") : named, guest_path, error) < 0 ||
        read_volume_options(value, &mount, error) < 0 || inspect_volume(named, &mount, error) < 0)
        return -1;
    return add_mount(settings, &mount, error);
}

static int read_tmpfs_option(const char *word, struct policy_mount *mount, struct error *error)
{
    const char *value = strchrnul(word, '=');
    uint64_t id;
    char *end;

    value += *value == '=';
    if (after_prefix(word, "size="))
        return parse_size(value, &mount->size, error);
    if (after_prefix(word, "mode=")) {
        unsigned long mode = strtoul(value, &end, 8);

        mount->mode = (uint32_t)mode;
        return *value && !*end && mode <= 07777 ? 0 : error_set(error, "a mode is octal, such as 1777");
    }
    if (after_prefix(word, "uid=") || after_prefix(word, "gid=")) {
        if (parse_count(value, UINT32_MAX - 1, &id, error) < 0)
            return -1;
        *(word[0] == 'u' ? &mount->uid : &mount->gid) = (uint32_t)id;
    } else if (strcmp(word, "ro") == 0) {
        mount->writes = POLICY_WRITES_REFUSED;
    } else if (strcmp(word, "noexec") == 0) {
        mount->no_exec = true;
    } else if (!is_one_of(word, idle_tmpfs_options)) {
        return error_set(error, "the options are size=, mode=, uid=, gid=, ro and noexec");
    }
    return 0;
}

int add_tmpfs(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    char guest_path[PATH_MAX];
    struct policy_mount mount = {
        .kind = POLICY_MOUNT_TMPFS,
        .writes = POLICY_WRITES_VANISH,
        .origin = POLICY_ORIGIN_VOLUME,
        .guest_path = guest_path,
        .mode = 01777,
    };

    if (read_guest_path(strsep(&value, ":"), guest_path, error) < 0)
        return -1;
    for (const char *word; (word = strsep(&value, ","));)
        if (read_tmpfs_option(word, &mount, error) < 0)
            return -1;
    return add_mount(settings, &mount, error);
}

int add_decoy(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    AUTO_BUFFER struct buffer content = { 0 };
    char named[PATH_MAX], path[PATH_MAX];
    struct stat status;

    if (settings_host_path(settings, value, named, error) < 0)
        return -1;
    if (stat(named, &status) == 0 && S_ISDIR(status.st_mode))
        return error_set(error, "that names a folder; name a file, such as ~/.ssh/id_ed25519");
    if (read_guest_path(named, path, error) < 0)
        return -1;
    decoy_write(&content, path);

    const struct policy_mount mount = { .kind = POLICY_MOUNT_FILE,
                                        .origin = POLICY_ORIGIN_DECOY,
                                        .guest_path = path,
                                        .text = content.data,
                                        .mode = 0644,
                                        .uid = getuid(),
                                        .gid = getgid() };
    return content.failed ? error_set(error, "out of memory") : add_mount(settings, &mount, error);
}

int add_glob(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    struct strings *globs = field_of(settings, flag);
    char path[PATH_MAX];

    if (!*value || strlen(value) >= PATH_MAX)
        return error_set(error, "write a path or a glob, such as '**/.env'");
    if (value[0] == '!')
        return error_set(error, "a glob cannot be negated; grant an exception with -v, or hide one with --hide");
    if (after_prefix(value, "~/")) {
        if (settings_host_path(settings, value, path, error) < 0)
            return -1;
        value = path;
    }
    strings_add(globs, value);
    return globs->failed ? error_set(error, "out of memory") : 0;
}
