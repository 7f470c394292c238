/* The root tree: the host's programs and their settings, or --rootfs, and the folders that every sandbox has. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "launcher/view/builder.h"

/* Of /var, only what installed packages read and package managers need. Logs, mail and services' data stay out. */
static const char *const host_trees[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/opt",
    "/etc",
    "/nix/store",
    "/gnu/store",
    "/var/lib/dpkg",
    "/var/lib/apt",
    "/var/cache/apt",
    "/var/cache/debconf",
    "/var/lib/ucf",
    "/var/lib/pam",
    "/var/lib/rpm",
    "/var/lib/pacman",
    "/var/lib/alternatives",
    "/var/lib/ca-certificates",
    "/var/cache/fontconfig",
    "/var/lib/texmf",
    "/var/lib/ghc",
    "/var/lib/gems",
    "/var/lib/php",
    "/var/lib/xml-core",
    "/var/lib/sgml-base",
    "/var/lib/dictionaries-common",
    "/var/lib/ghostscript",
};

static const char *const empty_folders[] = {
    "/home", "/mnt", "/srv", "/var", "/var/cache", "/var/lib", "/var/log", "/var/log/apt", "/var/spool",
};

static void add_folder(struct view_builder *builder, const char *path, uint32_t mode)
{
    view_add(builder, (struct policy_mount){ .kind = POLICY_MOUNT_FOLDER, .guest_path = (char *)path, .mode = mode });
}

/* A link into /usr stays a link. One that leads anywhere else, as /opt may, is mounted as what it leads to. */
static void add_host_tree(struct view_builder *builder, const char *path)
{
    char text[PATH_MAX], target[PATH_MAX];
    struct stat status;

    if (lstat(path, &status) < 0)
        return;

    ssize_t length = S_ISLNK(status.st_mode) ? readlink(path, text, sizeof(text) - 1) : 0;
    text[MAX(length, 0)] = '\0';
    if (after_prefix(text, "usr/") || after_prefix(text, "/usr/")) {
        view_add_link(builder, path, text, POLICY_ORIGIN_SYSTEM);
        return;
    }
    if (!realpath(path, target) || stat(target, &status) < 0 || !S_ISDIR(status.st_mode) || !(status.st_mode & S_IXOTH))
        return;
    view_add_vanishing(builder, target, POLICY_ORIGIN_SYSTEM, false);
    if (strcmp(path, target) != 0)
        view_add_link(builder, path, target, POLICY_ORIGIN_SYSTEM);
}

static void add_host_root(struct view_builder *builder, enum policy_writes writes)
{
    view_add(builder,
             (struct policy_mount){ .kind = POLICY_MOUNT_TMPFS, .writes = writes, .guest_path = "/", .mode = 0755 });
    for (size_t index = 0; index < ARRAY_SIZE(empty_folders); index++)
        add_folder(builder, empty_folders[index], 0755);
    add_folder(builder, "/root", 0700);
    view_add_link(builder, "/var/run", "/run", POLICY_ORIGIN_SYSTEM);
    view_add_link(builder, "/var/lock", "/run/lock", POLICY_ORIGIN_SYSTEM);
    for (size_t index = 0; index < ARRAY_SIZE(host_trees); index++)
        add_host_tree(builder, host_trees[index]);
}

static int add_other_root(struct view_builder *builder, enum policy_writes writes, struct error *error)
{
    const char *named = builder->settings->rootfs;
    char path[PATH_MAX];
    struct stat status;

    if (!realpath(named, path) || stat(path, &status) < 0)
        return error_set_errno(error, errno, "cannot use --rootfs %s", named);
    if (!S_ISDIR(status.st_mode))
        return error_set(error, "cannot use --rootfs %s: not a folder; unpack the image first", named);
    view_add(builder, (struct policy_mount){
                          .kind = POLICY_MOUNT_HOST, .writes = writes, .guest_path = "/", .host_path = path });
    return 0;
}

static void add_kernel_tree(struct view_builder *builder, enum policy_mount_kind kind, const char *path)
{
    view_add(builder,
             (struct policy_mount){ .kind = kind, .writes = POLICY_WRITES_VANISH, .guest_path = (char *)path });
}

static void add_network_files(struct view_builder *builder)
{
    const char *hostname = builder->policy->identity.hostname;
    AUTO_FREE char *name_line = mem_format("%s\n", hostname);
    AUTO_FREE char *hosts =
        mem_format("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n127.0.1.1\t%s\n", hostname);

    if (!name_line || !hosts) {
        builder->failed = true;
        return;
    }
    view_add_file(builder, "/etc/hostname", name_line, false);
    view_add_file(builder, "/etc/hosts", hosts, false);
    view_add_file(builder, "/etc/resolv.conf", NET_GUEST_RESOLV_CONF, false);
}

int view_add_system(struct view_builder *builder, struct error *error)
{
    enum policy_writes writes = builder->settings->read_only ? POLICY_WRITES_REFUSED : POLICY_WRITES_VANISH;

    if (!builder->settings->rootfs)
        add_host_root(builder, writes);
    else if (add_other_root(builder, writes, error) < 0)
        return -1;

    add_kernel_tree(builder, POLICY_MOUNT_PROC, "/proc");
    add_kernel_tree(builder, POLICY_MOUNT_SYS, "/sys");
    add_kernel_tree(builder, POLICY_MOUNT_DEV, "/dev");
    view_add_tmpfs(builder, "/dev/shm", 01777, false);
    view_add_tmpfs(builder, "/tmp", 01777, false);
    view_add_tmpfs(builder, "/var/tmp", 01777, false);
    view_add_tmpfs(builder, "/run", 01777, false);
    add_folder(builder, "/run/lock", 01777);
    add_network_files(builder);
    view_add_account(builder);
    view_add_root_files(builder);
    return 0;
}
