/* Applies the policy: what is hidden, what may be changed, and where a renamed directory came from. */
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/memory.h"
#include "gofer/file/server.h"
#include "policy/path_text.h"

#define MOVED_DIRECTORIES_MAX 100000

/* The headers of Linux 5.15 lack these. */
#ifndef FUSE_SUPER_MAGIC
#define FUSE_SUPER_MAGIC 0x65735546
#define CIFS_SUPER_MAGIC 0xff534d42
#define SMB2_SUPER_MAGIC 0xfe534d42
#define CEPH_SUPER_MAGIC 0x00c36400
#endif

struct moved_directory {
    struct hash_node in_table;
    uint64_t device, inode;
    char place[];
};

static bool join_place(char path[static PATH_MAX], const char *place, const char *name)
{
    const char *folder = place[1] ? place : "";

    if (strlen(folder) + 1 + strlen(name) >= PATH_MAX)
        return false;
    stpcpy(stpcpy(stpcpy(path, folder), "/"), name);
    return true;
}

static char *place_of_entry(const char *place, const char *name)
{
    return mem_format("%s/%s", place[1] ? place : "", name);
}

bool is_hidden_entry(const struct server *server, const char *place, const char *name)
{
    char path[PATH_MAX];

    if (join_place(path, place, name))
        return policy_hide_of(server->policy, path) != NULL;
    AUTO_FREE char *long_path = place_of_entry(place, name);
    return !long_path || policy_hide_of(server->policy, long_path);
}

static bool is_hidden(const struct server *server, struct target target)
{
    return target.name[0] && target.slot->may_hide && is_hidden_entry(server, target.slot->place, target.name);
}

int check_visible(const struct server *server, struct target target, const struct stat *status)
{
    if (is_hidden(server, target))
        return -FILE_ERROR_HIDDEN;
    mode_t needed = S_ISDIR(status->st_mode) ? S_IXOTH : S_IROTH;
    if (target.slot->mount->public_only && !(status->st_mode & needed))
        return -FILE_ERROR_PRIVATE;
    return 0;
}

/* Whether a later mount lies over the target, as a read-only volume may within a writable one. */
static bool is_covered(const struct server *server, struct target target)
{
    const struct policy_mount *mount = target.slot->mount;
    const struct policy_mount *end = server->policy->mounts + server->policy->mount_count;
    char place[PATH_MAX];

    if (!target.name[0] || !join_place(place, target.slot->place, target.name))
        return false;
    const char *within = path_text_beneath(place, mount->host_path);
    for (const struct policy_mount *other = mount + 1; within && *within && other < end; other++) {
        const char *mounted_at = path_text_beneath(other->guest_path, mount->guest_path);
        if (mounted_at && !strcmp(mounted_at, within))
            return true;
    }
    return false;
}

int check_writable(const struct server *server, struct target target)
{
    if (target.slot->fd < 0)
        return target.slot->fd;
    if (!target.slot->writable || is_covered(server, target))
        return -EROFS;
    return is_hidden(server, target) ? -EACCES : 0;
}

bool is_kernel_filesystem(int fd)
{
    static const long kinds[] = {
        PROC_SUPER_MAGIC, SYSFS_MAGIC,      CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, DEBUGFS_MAGIC,
        TRACEFS_MAGIC,    SECURITYFS_MAGIC, BPF_FS_MAGIC,       EFIVARFS_MAGIC,      BINFMTFS_MAGIC,
        PSTOREFS_MAGIC,   SELINUX_MAGIC,    NSFS_MAGIC,         DEVPTS_SUPER_MAGIC,
    };
    struct statfs filesystem;

    if (MAY_STALL(fstatfs(fd, &filesystem)) < 0)
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (filesystem.f_type == kinds[i])
            return true;
    }
    return false;
}

bool is_remote_filesystem(int fd)
{
    static const long kinds[] = {
        FUSE_SUPER_MAGIC, NFS_SUPER_MAGIC,  CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
        V9FS_MAGIC,       CEPH_SUPER_MAGIC, AFS_FS_MAGIC,     AFS_SUPER_MAGIC,
    };
    struct statfs filesystem;

    if (MAY_STALL(fstatfs(fd, &filesystem)) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (filesystem.f_type == kinds[i])
            return true;
    }
    return false;
}

static struct moved_directory *find_move(const struct server *server, const struct stat *status)
{
    hash_for_each_match(moved, server->moved_directories, hash_integer(status->st_ino), struct moved_directory,
                        in_table) {
        if (moved->inode == status->st_ino && moved->device == status->st_dev)
            return moved;
    }
    return NULL;
}

char *first_place(const struct server *server, struct target target, const struct stat *status)
{
    const struct moved_directory *moved = S_ISDIR(status->st_mode) ? find_move(server, status) : NULL;
    return moved ? mem_strdup(moved->place) : place_of_entry(target.slot->place, target.name);
}

/* A later run would look for such a file in its old place only, and so would show it. */
static bool holds_hidden_file(const struct server *server, struct target directory, const char *place)
{
    for (size_t i = 0; i < server->policy->hide_count; i++) {
        const struct policy_hide *hide = &server->policy->hides[i];
        const char *within = hide->is_glob ? NULL : path_text_beneath(hide->pattern, place);
        char path[PATH_MAX];
        struct stat status;

        if (!within || !*within)
            continue;
        if (snprintf(path, sizeof path, "%s/%s", directory.name, within) >= (int)sizeof path ||
            fstatat(directory.slot->fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
            return true;
    }
    return false;
}

int prepare_move(struct server *server, struct target target)
{
    struct stat status;
    int result = target_stat(server, target, &status);

    if (result < 0 || !S_ISDIR(status.st_mode))
        return result;
    AUTO_FREE char *place = first_place(server, target, &status);
    if (!place)
        return -ENOMEM;
    if (holds_hidden_file(server, target, place))
        return -EBUSY;
    if (find_move(server, &status))
        return 0;
    if (server->moved_directories->count >= MOVED_DIRECTORIES_MAX)
        return -ENOSPC;

    struct moved_directory *moved = NEW_WITH_TEXT(struct moved_directory, place, place);
    if (!moved)
        return -ENOMEM;
    moved->device = status.st_dev;
    moved->inode = status.st_ino;
    hash_insert(server->moved_directories, &moved->in_table, hash_integer(moved->inode));
    return 0;
}

void forget_move(struct server *server, const struct stat *status)
{
    struct moved_directory *moved = find_move(server, status);

    if (moved)
        hash_remove(server->moved_directories, &moved->in_table);
    mem_free(moved);
}

void forget_moves(struct server *server)
{
    hash_free_all(server->moved_directories, offsetof(struct moved_directory, in_table));
}
