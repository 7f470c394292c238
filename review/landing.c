#include "review/landing.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "review/masking.h"
#include "support/strings.h"

/* Beyond this many changes, one sync of the whole filesystem is quicker than one for each. */
#define MOST_SINGLE_SYNCS 32

struct landed_file {
    struct hash_node in_table;
    const struct change *change;
};

/* One step in the folder that holds the change. */
typedef int folder_step(struct landing *landing, struct change *change, int folder, const char *name);

void landing_begin(struct landing *landing, const struct sandbox_state *state, size_t count)
{
    *landing = (struct landing){ .syncs_each = count <= MOST_SINGLE_SYNCS };
    snprintf(landing->temporary_name, sizeof(landing->temporary_name), ".agentsentry-%s.tmp", state->name);
    umask(0);
}

void landing_end(struct landing *landing)
{
    hash_free_all(&landing->files, offsetof(struct landed_file, in_table));
}

/* A file with secrets is never linked to or from: its other names have only what the guest saw. */
static int remember_file(struct landing *landing, const struct change *change)
{
    if (change->masking)
        return 0;
    struct landed_file *file = NEW(struct landed_file);
    if (!file)
        return -ENOMEM;
    file->change = change;
    hash_insert(&landing->files, &file->in_table, hash_integer(change->held->node.id));
    return 0;
}

static const struct change *find_other_name(const struct landing *landing, const struct change *change)
{
    hash_for_each_match(file, &landing->files, hash_integer(change->held->node.id), struct landed_file, in_table)
        if (file->change->area == change->area && file->change->held->node.id == change->held->node.id)
            return file->change;
    return NULL;
}

/* Our own work may have changed a link count or a folder's times, so those are not compared. */
static int check_unchanged(const struct change *change, int folder, const char *name)
{
    const struct stat *before = &change->host;
    struct stat now;

    if (fstatat(folder, name, &now, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -errno;
    if (S_ISDIR(before->st_mode) && S_ISDIR(now.st_mode))
        return 0;
    bool is_same = now.st_mode == before->st_mode && now.st_ino == before->st_ino && now.st_size == before->st_size &&
                   timespec_to_ns(now.st_mtim) == timespec_to_ns(before->st_mtim);
    return is_same ? 0 : -ESTALE;
}

static int copy_range(int from, int to, off_t start, off_t end)
{
    for (off_t written = start; start < end; written = start) {
        long count = copy_file_range(from, &start, to, &written, end - start, 0);
        if (count < 0 && errno != ENOSPC && lseek(to, start, SEEK_SET) >= 0)
            count = sendfile(to, from, &start, end - start);
        if (count <= 0)
            return count < 0 ? -errno : -EIO;
    }
    return 0;
}

/* Holes stay holes. */
static int copy_content(const struct change *change, int to)
{
    if (change->masking && change->masking->restored.data)
        return host_write_all(to, change->masking->restored.data, change->masking->restored.size);
    AUTO_CLOSE int from = change_open_new(change);
    struct stat status;
    off_t end = 0;

    if (from < 0 || fstat(from, &status) < 0)
        return from < 0 ? from : -errno;
    if (status.st_blocks * 512 >= status.st_size)
        return copy_range(from, to, 0, status.st_size);
    for (off_t start; (start = lseek(from, end, SEEK_DATA)) >= 0;) {
        end = lseek(from, start, SEEK_HOLE);
        int result = end < 0 ? -errno : copy_range(from, to, start, end);
        if (result < 0)
            return result;
    }
    return errno != ENXIO ? -errno : (int)host_result(ftruncate(to, status.st_size));
}

/* Only the user's own namespace of attributes lands: the others grant rights. */
static int set_details(const struct change *change, int file)
{
    const struct journal_node *node = &change->held->node;
    const struct timespec times[] = { ns_to_timespec(node->atime), ns_to_timespec(node->mtime) };

    for (const struct held_xattr *xattr = change->held->xattrs; xattr; xattr = xattr->next)
        if (after_prefix(xattr->name, "user.") && fsetxattr(file, xattr->name, xattr->value, xattr->size, 0) < 0 &&
            errno != ENOTSUP)
            return -errno;
    return (int)host_result(futimens(file, times));
}

static int write_file(const struct landing *landing, const struct change *change, int folder)
{
    AUTO_CLOSE int file = openat(folder, landing->temporary_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    int result = file < 0 ? -errno : copy_content(change, file);
    if (result == 0)
        result = set_details(change, file);
    if (result < 0)
        return result;
    /* A file that is replaced keeps its owner and group, where the caller may give them. */
    if (S_ISREG(change->host.st_mode) && fchown(file, change->host.st_uid, change->host.st_gid) < 0 && errno == EDQUOT)
        return -EDQUOT;
    if (fchmod(file, change_mode(change) & ALLPERMS) < 0 || (landing->syncs_each && fsync(file) < 0))
        return -errno;
    return 0;
}

static int link_to(const struct landing *landing, const struct change *other, int folder)
{
    struct host_tree tree = { .root = other->area->host.root, .folder = -1 };
    const char *name;

    int result = host_tree_parent(&tree, other->held->path, &name);
    if (result >= 0)
        result = (int)host_result(linkat(result, name, folder, landing->temporary_name, 0));
    tree.root = -1;
    host_tree_close(&tree);
    return result;
}

static int make_temporary(struct landing *landing, const struct change *change, int folder)
{
    mode_t mode = change_mode(change);

    if (S_ISLNK(mode))
        return (int)host_result(symlinkat(change->held->link_text, folder, landing->temporary_name));
    if (S_ISFIFO(mode))
        return (int)host_result(mkfifoat(folder, landing->temporary_name, mode & ACCESSPERMS));
    const struct change *other = change->masking ? NULL : find_other_name(landing, change);
    return other && link_to(landing, other, folder) == 0 ? 0 : write_file(landing, change, folder);
}

static int place_file(struct landing *landing, struct change *change, int folder, const char *name)
{
    int result = make_temporary(landing, change, folder);
    if (result == -EEXIST && unlinkat(folder, landing->temporary_name, 0) == 0)
        result = make_temporary(landing, change, folder);
    if (result == 0)
        result = check_unchanged(change, folder, name);
    if (result == 0)
        result = (int)host_result(renameat(folder, landing->temporary_name, folder, name));
    if (result < 0)
        unlinkat(folder, landing->temporary_name, 0);
    return result == 0 && S_ISREG(change_mode(change)) ? remember_file(landing, change) : result;
}

static int make_folder(struct landing *landing, struct change *change, int folder, const char *name)
{
    return (int)host_result(mkdirat(folder, name, (change_mode(change) & ALLPERMS) | S_IRWXU));
}

static int remove_entry(struct landing *landing, struct change *change, int folder, const char *name)
{
    int result = check_unchanged(change, folder, name);
    if (result == 0 && unlinkat(folder, name, S_ISDIR(change->host.st_mode) ? AT_REMOVEDIR : 0) < 0 && errno != ENOENT)
        result = -errno;
    if (result == 0)
        change->host = (struct stat){ 0 };
    return result;
}

static int open_for_reading(int folder)
{
    return openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The guest made a read-only folder of the caller's writable to change it, so we do too. */
static int retry_with_permission(struct landing *landing, struct change *change, int folder, const char *name,
                                 folder_step *step)
{
    AUTO_CLOSE int readable = open_for_reading(folder);
    struct stat status;

    if (readable < 0 || fstat(readable, &status) < 0 || fchmod(readable, status.st_mode | S_IRWXU) < 0)
        return -EACCES;
    int result = step(landing, change, folder, name);
    return fchmod(readable, status.st_mode) < 0 ? -errno : result;
}

static int take_step(struct landing *landing, struct change *change, folder_step *step)
{
    const char *name;

    int folder = host_tree_parent(&change->area->host, change->held->path, &name);
    int result = folder < 0 ? folder : step(landing, change, folder, name);
    if (result == -EACCES && folder >= 0)
        result = retry_with_permission(landing, change, folder, name, step);
    if (result < 0 || !landing->syncs_each)
        return result;
    AUTO_CLOSE int readable = open_for_reading(folder);
    return readable >= 0 && fsync(readable) < 0 && errno != EINVAL ? -errno : 0;
}

int landing_remove(struct landing *landing, struct change *change)
{
    return take_step(landing, change, remove_entry);
}

int landing_create(struct landing *landing, struct change *change)
{
    if (!S_ISDIR(change_mode(change)))
        return take_step(landing, change, place_file);
    return S_ISDIR(change->host.st_mode) ? 0 : take_step(landing, change, make_folder);
}

int landing_touch(struct landing *landing, struct change *change)
{
    /* A file with other names may be shared with a tree outside the workspace. */
    if (change->kind == CHANGE_TOUCHED && change->host.st_nlink == 1) {
        AUTO_CLOSE int file = change_open_old(change);
        int result = file < 0 ? file : set_details(change, file);
        if (result < 0 && result != -EPERM && result != -EACCES)
            return result;
    }
    return remember_file(landing, change);
}

int landing_set_mode(struct landing *landing, struct change *change)
{
    const char *name;

    int folder = host_tree_parent(&change->area->host, change->held->path, &name);
    return folder < 0 ? folder
                      : (int)host_result(fchmodat(folder, name, change_mode(change) & ALLPERMS, AT_SYMLINK_NOFOLLOW));
}

int landing_flush(const struct landing *landing, const struct change_set *set)
{
    for (const struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++)
        if (!landing->syncs_each && area->host.root >= 0 && syncfs(area->host.root) < 0)
            return -errno;
    return 0;
}
