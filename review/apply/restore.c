/* Puts back what an apply replaced. Each step does nothing where the host has the old file already. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "review/apply/kept.h"
#include "review/apply/landing.h"
#include "review/apply/replaced.h"
#include "review/apply/replaced_rows.h"
#include "review/future.h"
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

/* What the user has put in the way stays beside it, under another name. */
static int move_aside(void *path, int folder, const char *name)
{
    char aside[NAME_MAX + 1];
    int result = -EEXIST;

    for (unsigned number = 1; result == -EEXIST; number++) {
        snprintf(aside, sizeof aside, "%.200s.yours-%u", name, number);
        result = faccessat(folder, aside, F_OK, AT_SYMLINK_NOFOLLOW) == 0
                     ? -EEXIST
                     : (int)host_result(renameat(folder, name, folder, aside));
    }
    if (result == 0)
        say("your %s was in the way, and is now %s", (const char *)path, aside);
    return result;
}

static int make_missing_folder(void *context, int folder, const char *name)
{
    return mkdirat(folder, name, 0755) < 0 && errno != EEXIST ? -errno : 0;
}

/* The user may have deleted them since. */
static int make_folders_above(const struct restoring *path)
{
    AUTO_FREE char *above = mem_strdup(path->old->path);
    int result = above ? 0 : -ENOMEM;

    for (char *slash = above; result == 0 && (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        result = landing_in_folder(path->area, above, make_missing_folder, NULL);
    }
    return result;
}

static bool was_moved(const struct held_entry *old)
{
    return old->source && !is_same_key(old->source, old->key);
}

/* Of a file that the apply only moved or touched: whether the host has it where the apply left it. */
static bool is_where_it_landed(const struct restoring *path)
{
    struct stat status;

    return host_tree_status(&path->area->host, held_nothing(path->old->source).path, &status) == 0 &&
           S_ISREG(status.st_mode);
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

    if (!was_moved(old) || path->host.st_mode)
        return 0;
    return landing_move(path->area, held_nothing(old->source).path, folder, name);
}

static int remove_folder(struct restoring *path, int folder, const char *name)
{
    if (!S_ISDIR(path->host.st_mode) || held_is_folder(path->old) || unlinkat(folder, name, AT_REMOVEDIR) == 0)
        return 0;
    if (errno != ENOTEMPTY)
        return -errno;
    if (path->old->kind != HELD_NOTHING)
        return move_aside((void *)path->old->path, folder, name);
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
    /* Only --force comes this far without it. */
    if (old->content.number && faccessat(path->kept, replaced_file_name(old).text, F_OK, 0) < 0)
        return 0;
    int result = make_old_file(path, folder) ?: set_details(old, folder, path->temporary_name, true);
    if (result == 0)
        result = (int)host_result(renameat(folder, path->temporary_name, folder, name));
    /* Renaming one name of a file over another does nothing. */
    unlinkat(folder, path->temporary_name, 0);
    return result;
}

static int close_folder(struct restoring *path, int folder, const char *name)
{
    return held_is_folder(path->old) && path->old->kind != HELD_UNCHANGED ? set_details(path->old, folder, name, true)
                                                                          : 0;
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

struct obstacle {
    const char *words; /* NULL if there is none */
    enum {
        CURE_NONE,
        CURE_LATER,      /* restoring moves it aside */
        CURE_COPY,       /* a file with the user's edits */
        CURE_MOVE_ASIDE, /* the first `length` bytes of the path */
    } cure;              /* what --force does about it */
    size_t length;
};

/* Whether the folder is to give way to an old file, itself or with one above it, and has what no apply made. */
static bool holds_users_files(const struct restoring *path, const struct held_draft *rows)
{
    AUTO_BUFFER struct buffer key = { 0 };
    const struct draft_item *row = draft_find(rows, path->old->key);

    buffer_append_text(&key, path->old->key);
    for (char *slash; row && row->entry.kind == HELD_NOTHING && !key.failed && (slash = strrchr(key.data, '/'));) {
        *slash = '\0';
        row = draft_find(rows, key.data);
    }
    if (!S_ISDIR(path->host.st_mode) || !row || held_is_folder(&row->entry))
        return false;
    int fd = host_tree_open_file(&path->area->host, path->old->path);
    AUTO_LISTING DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        close_variable(&fd);
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        buffer_truncate(&key, 0);
        buffer_format(&key, "%s/%s", path->old->key, entry->d_name);
        if (!key.failed && !draft_find(rows, key.data) && strcmp(entry->d_name, path->temporary_name) != 0)
            return true;
    }
    return false;
}

/* The length of the path above it at which the user has put a file or a link in place of a folder, or 0. */
static size_t find_file_above(const struct restoring *path, const struct held_draft *rows)
{
    AUTO_FREE char *key = mem_strdup(path->old->key);
    struct stat status;

    for (char *slash = key ? key + 2 : NULL; slash && (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (host_tree_status(&path->area->host, key + 2, &status) < 0 || !S_ISDIR(status.st_mode))
            return status.st_mode && !draft_find(rows, key) ? strlen(key + 2) : 0;
    }
    return 0;
}

/* One that the host still has under another name comes back as that is now, as if it had never been replaced. */
static bool is_sound(int kept, const struct held_entry *old)
{
    struct stat status;

    return (fstat(kept, &status) == 0 && status.st_nlink > 1) || blob_check(kept, &old->content, true) == 0;
}

static struct obstacle find_obstacle(struct restoring *path, const struct held_draft *rows)
{
    const struct held_entry *old = path->old;
    AUTO_CLOSE int kept = old->content.number ? open_kept(path) : -EACCES;
    size_t length = path->host.st_mode || old->kind == HELD_NOTHING ? 0 : find_file_above(path, rows);

    if (length)
        return (struct obstacle){ "a folder above it is a folder no more", CURE_MOVE_ASIDE, length };
    if (kept != -EACCES && (kept < 0 || !is_sound(kept, old)) &&
        !replaced_host_has(path->area, old->path, &path->host, old))
        return (struct obstacle){ kept < 0 ? "the old file is no longer kept"
                                           : "the old file is damaged, or was written after the apply" };
    if (!path->host.st_mode)
        return (struct obstacle){ old->source && !is_where_it_landed(path) ? "it has been deleted since" : NULL };
    bool is_old =
        replaced_host_has(path->area, old->path, &path->host, old) && !(was_moved(old) && is_where_it_landed(path));
    if (is_old || replaced_host_has(path->area, old->path, &path->host, path->landed))
        return (struct obstacle){ holds_users_files(path, rows) ? "files have been put in it since" : NULL,
                                  CURE_LATER };
    return (struct obstacle){ "it has been changed since",
                              S_ISREG(path->host.st_mode) && !old->source && !path->landed->source ? CURE_COPY
                                                                                                   : CURE_MOVE_ASIDE,
                              strlen(old->path) };
}

static int cure(const struct restoring *path, struct obstacle obstacle)
{
    if (obstacle.cure != CURE_MOVE_ASIDE)
        return obstacle.cure == CURE_COPY ? kept_save_file(path->area, path->old->path, "your edits") : 0;
    AUTO_FREE char *part = mem_format("%.*s", (int)obstacle.length, path->old->path);
    return part ? landing_in_folder(path->area, part, move_aside, part) : -ENOMEM;
}

bool replaced_check(struct change_set *set, int folder, bool force)
{
    struct held_view none = { 0 };
    AUTO_DRAFT struct held_draft rows = { &none };
    struct landing landing;
    bool is_clear = read_rows(set, folder, &rows);

    landing_begin(&landing, set->state, SIZE_MAX);
    for (size_t index = 0; !rows.failed && index < rows.count; index++) {
        struct restoring path = { .kept = folder, .temporary_name = landing.temporary_name };
        const struct obstacle obstacle = look_at(set, rows.items[index], &path)
                                             ? find_obstacle(&path, &rows)
                                             : (struct obstacle){ "its folder cannot be opened" };

        if (!obstacle.words || (force && path.area->host.root >= 0 && cure(&path, obstacle) == 0))
            continue;
        say("cannot put back %s: %s%s", path.old->path, obstacle.words,
            force           ? ""
            : obstacle.cure ? "; --force does, and keeps a copy of yours"
                            : "; --force puts back the rest");
        is_clear = false;
    }
    landing_end(&landing);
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

/* A step that goes backwards deals only with what is there. */
static int take_step(struct restoring *path, restoring_step *step, bool goes_backwards)
{
    const struct held_entry *old = path->old;
    bool is_wanted = old->kind > HELD_UNCHANGED && !goes_backwards && (step != make_folder || held_is_folder(old));

    if (!path->host.st_mode && (!is_wanted || (old->source && !is_where_it_landed(path))))
        return 0;
    int result = landing_in_folder(path->area, old->path, call_step, &(struct call){ step, path });
    if (result != -ENOENT || path->host.st_mode)
        return result;
    return make_folders_above(path)
               ?: landing_in_folder(path->area, old->path, call_step, &(struct call){ step, path });
}

static int clear_up(struct restoring *path, int folder, const char *name)
{
    mode_t mode = path->old->node.mode;

    if (path->old->kind == HELD_UNCHANGED && path->host.st_mode == (mode | S_IRWXU) &&
        fchmodat(folder, name, mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    return (int)host_result(unlinkat(folder, path->temporary_name, 0));
}

void replaced_mend(struct change_set *set, int folder)
{
    struct held_view none = { 0 };
    AUTO_DRAFT struct held_draft rows = { &none };
    struct landing landing;

    landing_begin(&landing, set->state, SIZE_MAX);
    replaced_read_rows(folder, &rows);
    for (size_t index = rows.failed ? 0 : rows.count; index-- > 0;) {
        struct restoring path = { .temporary_name = landing.temporary_name };

        if (look_at(set, rows.items[index], &path) &&
            landing_in_folder(path.area, path.old->path, call_step, &(struct call){ clear_up, &path }) == -ENOMEM)
            break;
    }
    landing_end(&landing);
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

    replaced_mend(set, folder);
    landing_begin(&landing, set->state, SIZE_MAX);
    for (size_t phase = 0; is_whole && phase < ARRAY_SIZE(phases); phase++) {
        for (size_t index = 0; index < rows.count; index++) {
            struct restoring path = { .kept = folder, .temporary_name = landing.temporary_name };
            const struct draft_item *item = rows.items[phases[phase].goes_backwards ? rows.count - 1 - index : index];
            int result =
                look_at(set, item, &path) ? take_step(&path, phases[phase].step, phases[phase].goes_backwards) : -EIO;

            if (result < 0) {
                say("cannot put back %s: %s", item->entry.path, errno_text(result, cause));
                is_whole = false;
            }
        }
    }
    int synced = is_whole ? landing_flush(&landing, set) : 0;
    if (synced < 0)
        say("what was put back cannot be synced: %s; `agentsentry apply --undo` finishes it",
            errno_text(synced, cause));
    landing_end(&landing);
    return is_whole && synced == 0;
}
