/* Puts back what an apply replaced. Each step does nothing where the host has the old file already. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "review/future.h"
#include "review/kept.h"
#include "review/landing.h"
#include "review/replaced.h"
#include "review/replaced_rows.h"
#include "secrets/screen.h"
#include "secrets/text/mask.h"
#include "support/say.h"

/* One path. */
struct restoring {
    struct area *area;
    const struct held_entry *old, *landed;
    int kept; /* the folder of old files */
    const char *temporary_name;
    struct stat host;
};

typedef int restoring_step(struct restoring *path, int folder, const char *name);

static bool is_same_key(const char *left, const char *right)
{
    return left && strcmp(left, right) == 0;
}

static int open_kept(const struct restoring *path)
{
    return (int)host_result(openat(path->kept, replaced_file_name(path->old).text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
}

static void set_xattrs(const struct held_entry *old, int fd)
{
    static char names[XATTR_LIST_MAX];
    struct wire_reader reader = wire_reader_on(old->xattrs, old->xattrs_size);
    struct held_xattr xattr;
    ssize_t size = flistxattr(fd, names, sizeof names);

    for (const char *name = names; name - names < size; name += strlen(name) + 1)
        if (after_prefix(name, "user.") || after_prefix(name, "system.posix_acl"))
            fremovexattr(fd, name);
    while (held_next_xattr(&reader, &xattr))
        fsetxattr(fd, xattr.name, xattr.value, xattr.size, 0);
}

/* The owner comes back only where the caller may give it. */
static int set_details(const struct held_entry *old, int folder, const char *name, bool sets_times)
{
    const struct timespec times[] = { ns_to_timespec(old->node.atime), ns_to_timespec(old->node.mtime) };
    bool has_mode = !S_ISLNK(old->node.mode);
    struct stat now;

    if (fstatat(folder, name, &now, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    if ((now.st_uid != old->node.uid || now.st_gid != old->node.gid) &&
        fchownat(folder, name, old->node.uid, old->node.gid, AT_SYMLINK_NOFOLLOW) < 0 && errno == EDQUOT)
        return -EDQUOT;
    if ((S_ISREG(now.st_mode) || S_ISDIR(now.st_mode)) &&
        fchmodat(folder, name, (now.st_mode & ALLPERMS) | S_IRUSR | S_IWUSR, AT_SYMLINK_NOFOLLOW) == 0) {
        AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd >= 0)
            set_xattrs(old, fd);
    }
    if (has_mode && fchmodat(folder, name, old->node.mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) < 0 &&
        now.st_mode != old->node.mode)
        return -errno;
    return sets_times && utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW) < 0 && errno != EPERM ? -errno : 0;
}

static int remove_file(struct restoring *path, int folder, const char *name)
{
    bool must_go = (path->old->kind == HELD_NOTHING || held_is_folder(path->old)) && !path->landed->source;

    return must_go && path->host.st_mode && !S_ISDIR(path->host.st_mode) ? (int)host_result(unlinkat(folder, name, 0))
                                                                         : 0;
}

static int make_folder(struct restoring *path, int folder, const char *name)
{
    return held_is_folder(path->old) && !path->host.st_mode ? (int)host_result(mkdirat(folder, name, S_IRWXU)) : 0;
}

static int move_back(struct restoring *path, int folder, const char *name)
{
    const struct held_entry *old = path->old;

    if (!old->source || is_same_key(old->source, old->key) || path->host.st_mode)
        return 0;
    return landing_move(path->area, held_nothing(old->source).path, folder, name);
}

static int remove_folder(struct restoring *path, int folder, const char *name)
{
    if (!S_ISDIR(path->host.st_mode) || held_is_folder(path->old) || unlinkat(folder, name, AT_REMOVEDIR) == 0)
        return 0;
    if (errno != ENOTEMPTY || path->old->kind != HELD_NOTHING)
        return -errno;
    say("kept the folder %s/%s: it holds files that the apply did not make", path->area->root, path->old->path);
    return 0;
}

/* Its secrets are in the file that landed. */
static int write_unmasked(const struct restoring *path, int to)
{
    AUTO_BUFFER struct buffer masked = { 0 }, landed = { 0 }, restored = { 0 }, altered = { 0 };
    int result = read_and_close(open_kept(path), SECRET_TEXT_MAX, &masked);

    if (result == 0 && S_ISREG(path->host.st_mode))
        result = read_and_close(host_tree_open_file(&path->area->host, path->old->path), SECRET_TEXT_MAX, &landed);
    result =
        result ?: secrets_restore(buffer_slice(&masked), buffer_slice(&landed), path->old->aside, &restored, &altered);
    return result ?: host_write_all(to, restored.data, restored.size);
}

static int make_old_file(const struct restoring *path, int folder)
{
    const struct held_entry *old = path->old;
    const char *name = path->temporary_name;

    unlinkat(folder, name, 0);
    if (old->link_text)
        return (int)host_result(symlinkat(old->link_text, folder, name));
    if (!S_ISREG(old->node.mode))
        return (int)host_result(mknodat(folder, name, old->node.mode, old->node.special_device));
    if (!old->aside && linkat(path->kept, replaced_file_name(old).text, folder, name, 0) == 0)
        return 0;
    AUTO_CLOSE int kept = open_kept(path);
    AUTO_CLOSE int copy =
        kept < 0 ? kept : (int)host_result(openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    return copy < 0 ? copy : old->aside ? write_unmasked(path, copy) : blob_copy(kept, copy);
}

static int place_file(struct restoring *path, int folder, const char *name)
{
    const struct held_entry *old = path->old;

    if (old->kind == HELD_NOTHING || held_is_folder(old))
        return 0;
    /* The user's later edit to a file that was only moved or touched keeps its time. */
    if (old->source)
        return set_details(old, folder, name, timespec_to_ns(path->host.st_mtim) == path->landed->node.mtime);
    int result = make_old_file(path, folder) ?: set_details(old, folder, path->temporary_name, true);
    if (result == 0)
        result = (int)host_result(renameat(folder, path->temporary_name, folder, name));
    /* Renaming one name of a file over another does nothing. */
    unlinkat(folder, path->temporary_name, 0);
    return result;
}

static int close_folder(struct restoring *path, int folder, const char *name)
{
    return held_is_folder(path->old) ? set_details(path->old, folder, name, true) : 0;
}

static bool look_at(struct change_set *set, const struct draft_item *item, struct restoring *path)
{
    path->area = change_set_area(set, item->key[0]);
    path->old = &item->entry;
    path->landed = item->seen;
    path->host = (struct stat){ 0 };
    if (!path->area->root || (path->area->host.root < 0 && host_tree_open(&path->area->host, path->area->root) < 0))
        return false;
    return host_tree_status(&path->area->host, path->old->path, &path->host) != -ENOMEM;
}

static bool read_rows(const struct change_set *set, int folder, struct held_draft *rows)
{
    int result = replaced_read_rows(folder, rows);

    if (result < 0)
        say("cannot undo that apply of sandbox %s: %s", set->state->name,
            result == -ENOENT ? "what it replaced is no longer kept" : held_strerror(result));
    return result == 0;
}

/* NULL if nothing stands in the way. */
static const char *find_obstacle(struct restoring *path, bool *is_users)
{
    const struct held_entry *old = path->old;
    AUTO_CLOSE int kept = old->content.number ? open_kept(path) : -EACCES;

    if (kept != -EACCES && (kept < 0 || blob_check(kept, &old->content, true) < 0) &&
        !replaced_host_has(path->area, old->path, &path->host, old))
        return kept < 0 ? "the old file is no longer kept" : "the old file is damaged, or was written after the apply";
    if (!path->host.st_mode)
        return path->landed->source && is_same_key(path->landed->source, old->key) ? "it has been deleted since" : NULL;
    if (replaced_host_has(path->area, old->path, &path->host, path->landed) ||
        replaced_host_has(path->area, old->path, &path->host, old))
        return NULL;
    *is_users = true;
    return "it has been changed since";
}

bool replaced_check(struct change_set *set, int folder, bool force)
{
    struct held_view none = { 0 };
    AUTO_DRAFT struct held_draft rows = { &none };
    bool is_clear = read_rows(set, folder, &rows);

    for (size_t index = 0; index < rows.count; index++) {
        struct restoring path = { .kept = folder };
        bool is_users = false;
        const char *obstacle =
            look_at(set, rows.items[index], &path) ? find_obstacle(&path, &is_users) : "its folder cannot be opened";

        if (obstacle && force && path.area->host.root >= 0 &&
            (!is_users || !S_ISREG(path.host.st_mode) || kept_save_file(path.area, path.old->path, "your edits") == 0))
            continue;
        if (obstacle)
            say("cannot put back %s: %s%s", path.old->path, obstacle,
                is_users && !force ? "; --force does, and keeps a copy of yours" : "");
        is_clear &= !obstacle;
    }
    return is_clear;
}

struct call {
    restoring_step *step;
    struct restoring *path;
};

static int call_step(void *context, int folder, const char *name)
{
    const struct call *call = context;

    return call->step(call->path, folder, name);
}

bool replaced_restore(struct change_set *set, int folder)
{
    static const struct {
        restoring_step *step;
        bool goes_backwards;
    } phases[] = { { remove_file, true },   { make_folder }, { move_back },
                   { remove_folder, true }, { place_file },  { close_folder, true } };
    struct held_view none = { 0 };
    AUTO_DRAFT struct held_draft rows = { &none };
    struct landing landing;
    bool is_whole = read_rows(set, folder, &rows);
    char cause[64];

    landing_begin(&landing, set->state, SIZE_MAX);
    for (size_t phase = 0; is_whole && phase < ARRAY_SIZE(phases); phase++) {
        for (size_t index = 0; index < rows.count; index++) {
            struct restoring path = { .kept = folder, .temporary_name = landing.temporary_name };
            const struct draft_item *item = rows.items[phases[phase].goes_backwards ? rows.count - 1 - index : index];
            int result = !look_at(set, item, &path) ? -EIO
                         : !path.host.st_mode && (phases[phase].goes_backwards || item->entry.kind == HELD_NOTHING)
                             ? 0
                             : landing_in_folder(path.area, item->entry.path, call_step,
                                                 &(struct call){ phases[phase].step, &path });

            if (result < 0) {
                say("cannot put back %s: %s", item->entry.path, errno_text(result, cause));
                is_whole = false;
            }
        }
    }
    return is_whole && landing_flush(&landing, set) == 0;
}
