#include "review/apply/landing.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "review/attributes.h"
#include "review/masking.h"
#include "support/strings.h"

/* Beyond this many changes, one sync of the whole filesystem is quicker than one for each. */
#define MOST_SINGLE_SYNCS 32
#define ACCESS_LIST "system.posix_acl_access"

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
    landing->umask = umask(0);
}

void landing_end(struct landing *landing)
{
    umask(landing->umask);
    hash_free_all(&landing->files, offsetof(struct landed_file, in_table));
}

bool change_lands_as_file(const struct change *change)
{
    return change->is_selected && change->kind != CHANGE_NONE && !change->is_gits;
}

bool change_moves_file(const struct change *change)
{
    return change_lands_as_file(change) && change_is_real(change) && held_borrows(change->held) &&
           !change_keeps_content(change);
}

const struct buffer *landing_text(const struct change *change)
{
    if (change->chosen.data)
        return &change->chosen;
    if (change->masking && change->masking->restored.data)
        return &change->masking->restored;
    return change->is_merged ? &change->merged : NULL;
}

/* A file with secrets is never linked to or from: its other names have only what the guest saw. */
static int remember_file(struct landing *landing, const struct change *change)
{
    if (landing_text(change) || change->masking || change->held->links < 2)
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
        if (file->change->area == change->area && file->change->held->node.id == change->held->node.id &&
            file->change->held->stamp == change->held->stamp)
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

static int copy_content(const struct change *change, int to)
{
    const struct buffer *text = landing_text(change);
    AUTO_CLOSE int from = text ? -1 : change_open_new(change);

    return text ? host_write_all(to, text->data, text->size) : from < 0 ? from : blob_copy(from, to);
}

static int set_details(const struct change *change, int file, bool sets_times)
{
    const struct held_node *node = &change->held->node;
    const struct timespec times[] = { ns_to_timespec(node->atime), ns_to_timespec(node->mtime) };

    return attributes_land(change, file) ?: sets_times ? (int)host_result(futimens(file, times)) : 0;
}

/* A file that is replaced keeps its access list, and its owner and group where the caller may give them. */
static int keep_rights(const struct change *change, int file)
{
    static char list[XATTR_SIZE_MAX];
    const char *name;
    int folder = host_tree_parent(&change->area->host, change->held->path, &name);
    AUTO_CLOSE int old = folder < 0 ? -1 : openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    ssize_t size = old < 0 ? -1 : getxattr(path_of_fd(old).text, ACCESS_LIST, list, sizeof list);

    if (fchown(file, change->host.st_uid, change->host.st_gid) < 0 && errno == EDQUOT)
        return -EDQUOT;
    if (size < 0)
        fremovexattr(file, ACCESS_LIST);
    return size < 0 ? 0 : (int)host_result(fsetxattr(file, ACCESS_LIST, list, (size_t)size, 0));
}

static int write_file(const struct landing *landing, const struct change *change, int folder)
{
    AUTO_CLOSE int file = openat(folder, landing->temporary_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    /* A build must take a text that has the host's edits too for newer than both. */
    int result = file < 0 ? -errno : copy_content(change, file);
    if (result == 0)
        result = set_details(change, file, !change->is_merged && !change->chosen.data);
    if (result == 0 && S_ISREG(change->host.st_mode))
        result = keep_rights(change, file);
    if (result < 0)
        return result;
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
    const struct change *other = change->masking || landing_text(change) ? NULL : find_other_name(landing, change);
    int result = other ? link_to(landing, other, folder) : -ENOENT;
    return result == 0 || result == -ENOSPC || result == -EDQUOT ? result : write_file(landing, change, folder);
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

/* The file's content stays as the host has it, and so does a time that is newer than the guest's change. */
static int adjust_file(struct landing *landing, struct change *change, int folder, const char *name)
{
    mode_t mode = change_mode(change) & ALLPERMS;
    struct stat status;

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
        return -ESTALE;
    bool sets_times = (timespec_to_ns(change->host.st_ctim) <= change->held->node.ctime ||
                       held_version_resembles(&change->held->base, &change->host)) &&
                      timespec_to_ns(status.st_mtim) <= change->held->node.ctime &&
                      timespec_to_ns(status.st_mtim) != change->held->node.mtime;
    AUTO_CLOSE int file = sets_times || change->held->xattrs_size || change->alters_attributes
                              ? openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                              : -1;
    int result = file < 0 ? 0 : set_details(change, file, sets_times);
    if (result < 0 && result != -EPERM && result != -EACCES)
        return result;
    bool keeps_mode =
        (status.st_mode & ALLPERMS) == mode || (status.st_mode == change->held->node.mode && !change->merged_mode);
    return keeps_mode ? 0 : (int)host_result(fchmodat(folder, name, mode, AT_SYMLINK_NOFOLLOW));
}

struct move {
    int folder;
    const char *name;
};

static int rename_from(void *context, int folder, const char *name)
{
    const struct move *to = context;
    int result = (int)host_result(renameat2(folder, name, to->folder, to->name, RENAME_NOREPLACE));

    /* Some network filesystems lack the flag. */
    if (result == -EINVAL && faccessat(to->folder, to->name, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        result = (int)host_result(renameat(folder, name, to->folder, to->name));
    return result == -EEXIST ? -ESTALE : result;
}

int landing_move(struct area *area, const char *from, int folder, const char *name)
{
    struct area other = { .host = { area->host.root, -1 } };
    int result = landing_in_folder(&other, from, rename_from, &(struct move){ folder, name });

    other.host.root = -1;
    host_tree_close(&other.host);
    return result;
}

static int move_file(struct landing *landing, struct change *change, int folder, const char *name)
{
    return landing_move(change->area, held_nothing(change->held->source).path, folder, name)
               ?: adjust_file(landing, change, folder, name);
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

int landing_in_folder(struct area *area, const char *path, landing_step *step, void *context)
{
    const char *name;
    int folder = host_tree_parent(&area->host, path, &name);
    int result = folder < 0 ? folder : step(context, folder, name);

    if (result != -EACCES || folder < 0)
        return result;
    /* The guest made it writable to change it, so we do too. */
    AUTO_CLOSE int readable = open_for_reading(folder);
    struct stat status;
    if (readable < 0 || fstat(readable, &status) < 0 || fchmod(readable, status.st_mode | S_IRWXU) < 0)
        return -EACCES;
    result = step(context, folder, name);
    return fchmod(readable, status.st_mode) < 0 ? -errno : result;
}

struct turn {
    struct landing *landing;
    struct change *change;
    folder_step *step;
};

static int take_turn(void *context, int folder, const char *name)
{
    const struct turn *turn = context;
    int result = turn->step(turn->landing, turn->change, folder, name);

    if (result < 0 || !turn->landing->syncs_each)
        return result;
    AUTO_CLOSE int readable = open_for_reading(folder);
    return readable >= 0 && fsync(readable) < 0 && errno != EINVAL ? -errno : 0;
}

static int take_step(struct landing *landing, struct change *change, folder_step *step)
{
    return landing_in_folder(change->area, change->held->path, take_turn, &(struct turn){ landing, change, step });
}

int landing_remove(struct landing *landing, struct change *change)
{
    return take_step(landing, change, remove_entry);
}

int landing_create(struct landing *landing, struct change *change)
{
    if (held_borrows(change->held))
        return take_step(landing, change, change_keeps_content(change) ? adjust_file : move_file);
    if (!S_ISDIR(change_mode(change)))
        return take_step(landing, change, place_file);
    return S_ISDIR(change->host.st_mode) ? 0 : take_step(landing, change, make_folder);
}

int landing_touch(struct landing *landing, struct change *change)
{
    /* A file with other names may be shared with a tree outside the workspace. */
    int result =
        change->kind == CHANGE_TOUCHED && change->host.st_nlink == 1 ? take_step(landing, change, adjust_file) : 0;

    if (result < 0 && result != -EPERM)
        return result;
    return remember_file(landing, change);
}

int landing_set_mode(struct landing *landing, struct change *change)
{
    const char *name;

    AUTO_CLOSE int own = change->held->xattrs_size || change->alters_attributes ? change_open_old(change) : -1;
    int result = own < 0 ? 0 : attributes_land(change, own);
    if (result < 0 || !change_is_real(change))
        return result;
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
