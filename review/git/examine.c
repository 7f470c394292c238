/* Sorts the changes in git directories: those that stand for something, those that land as files, and the rest. */
#include "review/git/examine.h"

#include "base/host.h"
#include "review/git/exposure.h"
#include "review/git/git.h"
#include "review/git/moves.h"
#include "review/git/quarantine.h"
#include "review/git/settings.h"
#include "review/git/staging.h"
#include "review/masking.h"
#include "support/files.h"

bool git_is_alive(const struct git_dir *dir)
{
    return dir->is_in_guest && dir->common->is_in_guest && dir->outer->is_in_guest &&
           (dir->top || git_is_repository(dir));
}

bool git_load(struct git_dir *dir, bool is_sealing)
{
    return git_is_alive(dir) && git_moves_load(dir, is_sealing) && git_staging_load(dir);
}

int git_failure(const struct change_set *set)
{
    for_each_git_dir(dir, set)
        if (dir->failure)
            return dir->failure;
    return 0;
}

bool git_changes_shallow(struct git_dir *repository)
{
    AUTO_BUFFER struct buffer merged = { 0 }, host = { 0 };

    if (!git_change(repository, "shallow"))
        return false;
    git_merge_shallow(repository, &merged);
    git_read(repository, GIT_HOST, "shallow", &host);
    return !slice_equals(buffer_slice(&merged), buffer_slice(&host));
}

static bool is_new_large_file(const struct change *change)
{
    return change->kind == CHANGE_ADDED && S_ISREG(change_mode(change)) &&
           git_file_kind(git_name_of(change)) == GIT_FILE_LFS;
}

static bool ends_operation(const struct change *change)
{
    return change->kind == CHANGE_DELETED && change->git_dir->top && change->git_dir->is_in_guest &&
           git_file_kind(git_name_of(change)) == GIT_FILE_OPERATION;
}

bool git_has_work(struct git_dir *repository)
{
    for_each_checkout(dir, repository) {
        if (!git_load(dir, false))
            continue;
        if (!dir->is_on_host || git_has_moves(dir) || git_changes_index(dir))
            return true;
        for_each_git_change(change, dir)
            if (change->is_gits && !change->is_unlisted)
                return true;
    }
    return false;
}

/* The new `.git` file that leads to this directory and says nothing else, or NULL. */
static struct change *find_pointer(struct git_dir *dir)
{
    AUTO_BUFFER struct buffer text = { 0 }, absolute = { 0 }, relative = { 0 };
    struct change *change = dir->outer != dir && git_is_alive(dir) ? git_working_change(dir, ".git") : NULL;
    AUTO_CLOSE int fd =
        change && change->kind == CHANGE_ADDED && S_ISREG(change_mode(change)) ? change_open_new(change) : -1;

    if (fd < 0 || read_open_file(fd, PATH_MAX, &text) < 0)
        return NULL;
    buffer_format(&absolute, "gitdir: %s\n", dir->location);
    buffer_append_text(&relative, "gitdir: ");
    git_relative_path(dir->top, dir->location, &relative);
    buffer_append_char(&relative, '\n');
    return slice_equals(buffer_slice(&text), buffer_slice(&absolute)) ||
                   slice_equals(buffer_slice(&text), buffer_slice(&relative))
               ? change
               : NULL;
}

static bool is_removed(const struct git_dir *dir)
{
    return dir->outer->is_on_host && !dir->outer->is_in_guest;
}

bool git_lands_with_directory(const struct change *change)
{
    return change->git_dir &&
           (change->is_gits || change->git_dir->is_pointer || is_removed(change->git_dir) || ends_operation(change));
}

bool git_land_together(const struct change *left, const struct change *right)
{
    return git_lands_with_directory(left) && git_lands_with_directory(right) &&
           left->git_dir->outer == right->git_dir->outer;
}

struct git_path git_shown_directory(const struct change *change)
{
    return git_shown_path(change->git_dir->outer);
}

bool git_depends_on(const struct change *change)
{
    if (!change->is_gits || !change_is_real(change) || !S_ISREG(change_mode(change)))
        return false;
    const char *name = git_name_of(change);
    return git_file_kind(name) == GIT_FILE_TABLE || strcmp(name, GIT_STASH_LOG) == 0 || strcmp(name, "config") == 0 ||
           after_prefix(name, "sharedindex.");
}

bool git_is_foreign(const struct change *change)
{
    return change->is_gits && change_is_real(change) && change_mode(change) && !S_ISDIR(change_mode(change)) &&
           git_file_kind(git_name_of(change)) == GIT_FILE_UNKNOWN;
}

static bool has_only_comments(struct git_dir *dir, const char *name)
{
    AUTO_BUFFER struct buffer content = { 0 };

    if (git_read(dir, GIT_GUEST, name, &content) < 0 || strlen(buffer_text(&content)) != content.size)
        return false;
    char *text = content.data;
    for (const char *line; (line = next_line(&text));)
        if (*line && *line != '#')
            return false;
    return true;
}

/* A new repository is rebuilt with its harmless settings, and the file is a change only if it has others. */
static bool is_rebuilt_config(struct git_dir *dir, struct change *change)
{
    AUTO_BUFFER struct buffer harmless = { 0 }, host = { 0 };

    if (change->held->kind != HELD_ADDED || !S_ISREG(change_mode(change)))
        return false;
    bool is_whole = git_harmless_settings(dir, &harmless);
    if (git_read(dir, GIT_HOST, "config", &host) == 0 && !slice_equals(buffer_slice(&host), buffer_slice(&harmless)))
        return false;
    if (!change->is_unreachable)
        change->conflict = NULL;
    return is_whole;
}

static bool is_setting(struct git_dir *dir, struct change *change)
{
    const char *name = git_name_of(change);
    mode_t mode = change_mode(change) ?: change->held->base.mode;

    /* What a link takes the place of must go first. */
    if (change->kind == CHANGE_DELETED && change->parent && change->parent->git_dir == dir &&
        !git_lands_with_directory(change->parent))
        return true;
    /* The host's own settings may name any file, as one to include or a folder of hooks. */
    if (git_file_kind(name) == GIT_FILE_UNKNOWN)
        return change->risk && S_ISREG(mode);
    if (S_ISDIR(mode) || git_file_kind(name) != GIT_FILE_SETTING)
        return false;
    if (strcmp(name, "config") == 0)
        return git_is_repository(dir) && !is_rebuilt_config(dir, change);
    return change->held->kind != HELD_ADDED || strcmp(name, "info/exclude") != 0 || !has_only_comments(dir, name);
}

static void examine_setting(struct git_dir *dir, struct change *change)
{
    const char *name = git_name_of(change);

    if (!change_is_real(change))
        return;
    if (!change->risk)
        change->risk = after_prefix(name, "hooks") ? "a git hook" : "git configuration";
    if (strcmp(name, "config") != 0 || !dir->is_on_host)
        return;
    struct git_format host = git_format_on(dir, GIT_HOST), guest = git_format_on(dir, GIT_GUEST);
    if (host.hash_size != guest.hash_size || host.uses_reftable != guest.uses_reftable) {
        change->conflict = "it is for a repository in another format than the host's";
        change->is_unreachable = true;
    }
}

static void unfold(struct change *change)
{
    if (!change || change->held->kind == HELD_NOTHING)
        return;
    change->is_unlisted = false;
    if (!change_is_real(change))
        change->kind = CHANGE_MODIFIED;
}

static void unfold_what_lands(struct git_dir *dir)
{
    for_each_move(move, dir)
        unfold(git_carrier(dir, move->name));
    if (git_changes_stash(dir))
        unfold(git_carrier(dir, GIT_STASH));
    if (!dir->is_on_host)
        unfold(git_change(dir, "HEAD"));
    if (git_changes_index(dir))
        unfold(git_change(dir, "index"));
    if (git_is_repository(dir) && git_changes_shallow(dir))
        unfold(git_change(dir, "shallow"));
    if (dir->set->purpose == SET_FOR_REVIEW)
        git_fail(dir, git_examine_exposure(dir));

    const struct git_operation *operation = dir->top ? git_find_operation(dir, GIT_GUEST) : NULL;
    if (operation && git_is_held(dir, operation->marker))
        unfold(git_change(dir, operation->marker));
}

static void examine_dir(struct git_dir *dir)
{
    bool is_loaded = git_load(dir, false);

    for_each_git_change(change, dir) {
        if (is_loaded && is_setting(dir, change)) {
            examine_setting(dir, change);
        } else if (is_loaded && ends_operation(change)) {
            change->risk = NULL;
            change->is_unlisted = strchr(git_name_of(change), '/');
        } else {
            change->is_gits = true;
            change->is_unlisted = !is_new_large_file(change);
            change->risk = NULL;
            change->conflict = change->is_unreachable ? change->conflict : NULL;
            if (dir->set->purpose != SET_FOR_SEAL)
                masking_free(TAKE(change->masking));
        }
    }
    if (is_loaded)
        unfold_what_lands(dir);
}

/* With no repository on the guest's side, these are files like any others, but none lands unasked. */
static void examine_remains(struct git_dir *dir)
{
    for_each_git_change(change, dir) {
        if (is_removed(dir) && change->kind == CHANGE_DELETED)
            change->is_unlisted = dir != dir->outer || strcmp(git_name_of(change), "HEAD") != 0;
        else if (change_is_real(change) && change_mode(change) && !S_ISDIR(change_mode(change)) && !change->risk)
            change->risk = "a file in a git directory";
    }
}

int git_examine(struct change_set *set)
{
    int result = git_find_dirs(set);

    if (result < 0)
        return result;
    for_each_git_dir(dir, set)
        (dir->outer->is_in_guest ? examine_dir : examine_remains)(dir);
    for_each_git_dir(dir, set) {
        struct change *pointer = find_pointer(dir);
        if (pointer) {
            pointer->risk = NULL;
            pointer->git_dir->outer = dir->outer;
            pointer->git_dir->is_pointer = true;
        }
    }
    /* Any other failure is that repository's alone. */
    return git_failure(set) == -ENOMEM ? -ENOMEM : 0;
}

bool git_is_selected(const struct git_dir *dir)
{
    return dir->outer->is_wanted;
}

void git_complete_selection(struct change_set *set)
{
    for_each_git_dir(dir, set)
        dir->is_wanted = dir->has_listed = false;
    for_each_change(change, set)
        if (git_lands_with_directory(change) && change_is_listed(change))
            change->git_dir->outer->has_listed = true;
    for_each_change(change, set)
        if (git_lands_with_directory(change) && change->is_selected &&
            (change_is_listed(change) || !change->git_dir->outer->has_listed))
            change->git_dir->outer->is_wanted = true;
    for_each_change(change, set)
        if (git_lands_with_directory(change))
            change->is_selected = git_is_selected(change->git_dir);
}
