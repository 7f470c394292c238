#include "review/git/snapshot.h"

#include <argz.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "review/git/exposure.h"
#include "review/git/large_files.h"
#include "review/git/moves.h"
#include "review/git/own_edit.h"
#include "review/git/quarantine.h"
#include "review/git/settings.h"
#include "review/git/staging.h"
#include "review/git/writing.h"
#include "review/masking.h"
#include "support/files.h"
#include "support/say.h"

struct snapshot {
    struct git_dir *dir;
    const char *head;
    struct git_path work;
    struct git_index index; /* the guest's */
    bool follows_host;      /* the commit has the host's latest, so a file is taken as merged with the host's */
    struct buffer entries;  /* for `git update-index --index-info` */
    struct buffer files;    /* the paths that are in `work`, each with a NUL */
    struct error *error;
};

static int run(struct snapshot *snapshot, const struct buffer *input, struct buffer *output, const char *const *words)
{
    struct git_call call = git_in_quarantine(snapshot->dir, input, output);

    call.work = snapshot->work.text;
    return git_run(call, words, snapshot->error);
}

static void add_entry(struct snapshot *snapshot, const char *path, const struct git_index *index)
{
    const struct git_index_entry *entry = index ? git_index_find(index, path) : NULL;

    if (entry && (git_entry_is_unmerged(entry) || git_entry_is_intent(entry) || S_ISDIR(git_entry_mode(entry))))
        return;
    if (entry)
        buffer_format(&snapshot->entries, "%o %s", git_entry_mode(entry), git_entry_object(index, entry).text);
    else
        buffer_format(&snapshot->entries, "0 %0*d", 2 * (int)git_format_of(snapshot->dir->common).hash_size, 0);
    buffer_format(&snapshot->entries, "\t%s%c", path, '\0');
}

/* What the host has at such a path goes on, whatever the guest's commits made of it. */
static int restore_concealed(struct snapshot *snapshot, const char *head)
{
    AUTO_BUFFER struct buffer pair = { 0 }, entry = { 0 };
    AUTO_STRINGS struct strings paths = { 0 };
    struct git_dir *dir = snapshot->dir;
    struct git_value start =
        *dir->moves->start.text && !snapshot->follows_host ? dir->moves->start : git_head(dir, GIT_HOST);

    if (*head && *start.text)
        buffer_format(&pair, "%s %s\n", head, start.text);
    if (git_find_concealed(dir, &pair, &paths, snapshot->error) < 0)
        return -1;
    for (size_t index = 0; index < paths.count; index++) {
        if (run(snapshot, NULL, &entry, WORDS("ls-tree", "-z", start.text, "--", paths.items[index])) < 0)
            return -1;
        add_entry(snapshot, paths.items[index], NULL);
        buffer_append(&snapshot->entries, buffer_text(&entry), entry.size);
        say("the last commit puts back %s, which the sandbox could not see as it is", paths.items[index]);
    }
    return 0;
}

static bool is_in_other_repository(const struct snapshot *snapshot, const struct change *change)
{
    struct stat status;

    for (const struct change *folder = change->parent; folder; folder = folder->parent) {
        struct git_path marker = git_join(folder->held->path, ".git");
        const struct change *held = area_find_change(change->area, marker.text);
        if (strcmp(git_join(change->area->root, folder->held->path).text, snapshot->dir->top) == 0)
            break;
        if (held ? held->held->kind != HELD_DELETED
                 : host_tree_status(&change->area->host, marker.text, &status) == 0 && status.st_mode)
            return true;
    }
    return false;
}

static int open_content(const struct snapshot *snapshot, const struct change *change)
{
    return snapshot->follows_host ? change_open_new(change) : git_open_unmerged(change->area, change->held->path);
}

static bool holds_secrets(const struct snapshot *snapshot, const struct change *change, const char *path)
{
    struct stat status;

    if (change->masking || git_concealment(snapshot->dir, path))
        return true;
    AUTO_CLOSE int fd =
        S_ISREG(change_mode(change)) && !git_index_find(&snapshot->index, path) ? change_open_new(change) : -1;
    return fd >= 0 && host_fstat(fd, &status) == 0 &&
           masking_judge(snapshot->dir->set, change->area, change->held->path, &status, fd).outcome > SCREEN_CLEAN;
}

/* `text` stands for its content, unless it is NULL. */
static int copy_to_work(struct snapshot *snapshot, const struct change *change, const char *path,
                        const struct buffer *text)
{
    struct git_path copy = git_join(snapshot->work.text, path), folder = copy;
    mode_t mode = change_mode(change);

    buffer_append(&snapshot->files, path, strlen(path) + 1);
    if (S_ISLNK(mode))
        return path_text_go_up(folder.text)
                   ? make_folders(folder.text, 0700) ?: (int)host_result(symlink(change->held->link_text, copy.text))
                   : -ENAMETOOLONG;
    AUTO_CLOSE int fd = text ? host_memfd("edit") : open_content(snapshot, change);
    int result = text && fd >= 0
                     ? host_write_all(fd, buffer_text(text), text->size) ?: (int)host_result(lseek(fd, 0, SEEK_SET))
                     : 0;
    return result ?: git_copy_file(fd, copy.text, 0600 | (mode & S_IXUSR));
}

static int take_change(struct snapshot *snapshot, struct change *change)
{
    struct git_path whole = git_join(change->area->root, change->held->path);
    const char *path = path_text_beneath(whole.text, snapshot->dir->top);
    mode_t mode = change_mode(change);

    change->is_selected = false;
    if (!path || !*path || change->held->kind == HELD_UNCHANGED || S_ISFIFO(mode) || S_ISSOCK(mode) ||
        is_in_other_repository(snapshot, change) || (change->is_ignored && !git_index_find(&snapshot->index, path)))
        return 0;
    /* A file that is as the host has it may be there for the host's own uncommitted work. */
    if (!change_is_real(change) && !*snapshot->dir->moves->start.text) {
        change->is_selected = true;
        return 0;
    }
    if (!S_ISDIR(mode) && holds_secrets(snapshot, change, path)) {
        say("not on the branch, since it has secrets: %s", path);
        return 0;
    }
    /* The content of a moved file that the host has deleted is only in what the guest staged. */
    if (change->lacks_source && git_stages(snapshot->dir, path)) {
        change->is_selected = true;
        return 0;
    }
    AUTO_BUFFER struct buffer text = { 0 };
    enum own_edit edit = change->lacks_source
                             ? OWN_EDIT_CONFLICTS
                             : git_find_own_edit(snapshot->dir, snapshot->head, &snapshot->index, change, path, &text);
    if (edit == OWN_EDIT_CONFLICTS) {
        say("not on the branch: %s, since %s", path, change->conflict);
        return 0;
    }
    change->is_selected = true;
    if (!mode || (S_ISDIR(mode) && change->host.st_mode && !S_ISDIR(change->host.st_mode)))
        add_entry(snapshot, path, NULL);
    int result = S_ISREG(mode) || S_ISLNK(mode)
                     ? copy_to_work(snapshot, change, path, edit == OWN_EDIT_IS_MERGED ? &text : NULL)
                     : 0;
    return result < 0 ? error_set_errno(snapshot->error, result, "cannot copy %s", path) : 0;
}

static int replace_by_pointer(struct snapshot *snapshot, const char *path)
{
    AUTO_BUFFER struct buffer pointer = { 0 };
    AUTO_CLOSE int fd = open(git_join(snapshot->work.text, path).text, O_RDWR | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0 || git_is_pointer(fd))
        return 0;
    if (git_store_large_file(snapshot->dir->common, fd, &pointer, snapshot->error) < 0)
        return -1;
    if (pointer.failed || ftruncate(fd, 0) < 0 ||
        pwrite(fd, buffer_text(&pointer), pointer.size, 0) != (ssize_t)pointer.size)
        return error_set(snapshot->error, "cannot write the LFS pointer of %s", path);
    return 0;
}

/* Any filter but LFS's may be there to encrypt, so its files are left out. */
static int stand_in_for_filters(struct snapshot *snapshot)
{
    AUTO_BUFFER struct buffer answers = { 0 };

    if (run(snapshot, &snapshot->files, &answers, WORDS("check-attr", "-z", "--stdin", "filter")) < 0)
        return -1;
    buffer_truncate(&snapshot->files, 0);
    for (const char *path, *filter = NULL; (path = argz_next(answers.data, answers.size, filter));) {
        filter = argz_next(answers.data, answers.size, argz_next(answers.data, answers.size, path)) ?: path;
        struct change *change = git_working_change(snapshot->dir, path);
        if (strcmp(filter, "lfs") == 0 && replace_by_pointer(snapshot, path) < 0)
            return -1;
        if (is_one_of(filter, WORDS("lfs", "unspecified", "unset", "set"))) {
            buffer_append(&snapshot->files, path, strlen(path) + 1);
        } else if (change) {
            change->is_selected = false;
            say("not in the last commit, since it needs the filter %s: %s", filter, path);
        }
    }
    return 0;
}

static int take(struct snapshot *snapshot, const char *head, struct buffer *tree)
{
    struct git_dir *dir = snapshot->dir;
    const struct git_staging *staging = dir->staging;
    int result = make_folders(snapshot->work.text, 0700) ?: git_index_read(dir, GIT_GUEST, "index", &snapshot->index);

    if (result < 0)
        return error_set_errno(snapshot->error, result, "cannot read the sandbox's index");
    for (size_t index = 0; index < staging->paths.count; index++)
        if (!git_concealment(dir, staging->paths.items[index]))
            add_entry(snapshot, staging->paths.items[index], &staging->merged);
    if (restore_concealed(snapshot, head) < 0)
        return -1;
    for_each_change(change, dir->set)
        if (!change->git_path && take_change(snapshot, change) < 0)
            return -1;
    if (run(snapshot, NULL, NULL, WORDS("read-tree", *head ? head : "--empty")) < 0 ||
        run(snapshot, &snapshot->entries, NULL, WORDS("update-index", "-z", "--index-info")) < 0 ||
        stand_in_for_filters(snapshot) < 0 ||
        run(snapshot, &snapshot->files, NULL, WORDS("update-index", "-z", "--add", "--replace", "--stdin")) < 0)
        return -1;
    return run(snapshot, NULL, tree, WORDS("write-tree", "--missing-ok"));
}

int git_snapshot(struct git_dir *dir, const char *head, struct git_value *tree, struct error *error)
{
    AUTO_BUFFER struct buffer name = { 0 };
    struct snapshot snapshot = { dir, head, git_join(dir->common->quarantine->folder, "work"), .error = error };

    snapshot.follows_host = git_is_ancestor(dir, git_head(dir, GIT_HOST).text, head);
    int result = take(&snapshot, head, &name);
    git_index_free(&snapshot.index);
    buffer_free(&snapshot.entries);
    buffer_free(&snapshot.files);
    buffer_truncate(&name, strcspn(buffer_text(&name), "\n"));
    *tree = git_value_of(buffer_text(&name));
    return result;
}
