/* `apply --branch`: the guest's work as a new branch, beside the user's files, index and HEAD. */
#include "base/memory.h"
#include "policy/path_text.h"
#include "review/git/divergence.h"
#include "review/git/edit.h"
#include "review/git/examine.h"
#include "review/git/git.h"
#include "review/git/large_files.h"
#include "review/git/own_edit.h"
#include "review/git/quarantine.h"
#include "review/git/settings.h"
#include "review/git/snapshot.h"
#include "review/git/staging.h"
#include "review/git/verdict.h"
#include "state/workspace.h"
#include "support/json.h"
#include "support/say.h"

static struct git_dir *find_checkout(struct change_set *set)
{
    const char *top = set->state->repository;
    char own[PATH_MAX], common[PATH_MAX];

    if (!top || !(read_git_pointer(top, ".git", "gitdir: ", own) || path_text_join(own, top, ".git")))
        return NULL;
    bool is_linked = read_git_pointer(own, "commondir", "", common);
    struct git_dir *dir = git_repository_at(set, is_linked ? common : own);
    if (dir && is_linked)
        dir = git_worktree_dir(dir, path_text_last_name(own));
    return dir && dir->is_on_host && (dir->top || (dir->top = mem_strdup(top))) ? dir : NULL;
}

/* The branch that has the guest's commits: HEAD's or, if that has none, the only one that has. NULL if there is none.
 */
static const struct git_move *find_work(struct git_dir *dir)
{
    struct git_value head = git_moved_ref(dir, GIT_HOST, "HEAD");
    const char *name = after_prefix(head.text, GIT_SYMBOLIC);
    const struct git_move *found = name ? git_find_move(dir, name) : NULL;

    if (found || git_find_move(dir, "HEAD"))
        return found;
    for_each_move(move, dir->common) {
        if (!after_prefix(move->name, "refs/heads/") || !git_is_object_name(move->to))
            continue;
        if (found)
            return NULL;
        found = move;
    }
    return found;
}

static int ask(struct git_call call, const char *const *words, struct git_value *answer, struct error *error)
{
    AUTO_BUFFER struct buffer output = { 0 };

    call.output = &output;
    int result = git_run(call, words, error);
    buffer_truncate(&output, strcspn(buffer_text(&output), "\n"));
    *answer = git_value_of(result < 0 ? "" : buffer_text(&output));
    return result;
}

static int commit_tree(struct git_dir *dir, const char *tree, struct git_value *tip, struct error *error)
{
    AUTO_STRINGS struct strings identity = { 0 };
    AUTO_BUFFER struct buffer message = { 0 }, user = { 0 };
    struct git_call call = git_in_quarantine(dir, &message, NULL);
    struct git_value parent = *tip, known;

    ask((struct git_call){ dir }, WORDS("var", "GIT_COMMITTER_IDENT"), &known, error);
    buffer_format(&user, " %s", *known.text ? known.text : "agentsentry <agentsentry@localhost>");
    struct git_stash_entry fields = git_parse_stash_entry(buffer_text(&user));
    for (const char *const *role = WORDS("AUTHOR", "COMMITTER"); *role; role++) {
        strings_adopt(&identity,
                      mem_format("GIT_%s_NAME=%.*s", *role, (int)slice_size(fields.name), fields.name.start));
        strings_adopt(&identity,
                      mem_format("GIT_%s_EMAIL=%.*s", *role, (int)slice_size(fields.email), fields.email.start));
    }
    call.variables = strings_list(&identity);
    buffer_format(&message, "Add what sandbox %s left uncommitted\n", dir->set->state->name);
    return ask(call, WORDS("commit-tree", tree, *parent.text ? "-p" : NULL, parent.text), tip, error);
}

static int make_tip(struct git_dir *dir, const char *existing, struct git_value *tip, struct error *error)
{
    struct git_value tree;

    if (git_snapshot(dir, tip->text, &tree, error) < 0)
        return -1;
    if (strcmp(git_look_up(dir, tip->text, "^{tree}").text, tree.text) == 0)
        return 0;
    /* A call that was killed may have made the branch. */
    if (strcmp(git_look_up(dir, existing, "^{tree}").text, tree.text) == 0 &&
        strcmp(git_look_up(dir, existing, "^").text, tip->text) == 0) {
        *tip = git_value_of(existing);
        return 0;
    }
    return commit_tree(dir, tree.text, tip, error);
}

static int make_branch(struct git_dir *repository, const char *ref, const char *existing, const char *tip,
                       int undo_folder, struct error *error)
{
    AUTO_EDIT struct git_edit edit = { repository, .is_beside = true };
    AUTO_BUFFER struct buffer tips = { 0 };

    git_edit_add_ref(&edit, ref, existing, tip);
    git_add_revision(&tips, "", tip);
    if ((edit.changes_shallow = git_changes_shallow(repository))) {
        git_read(repository, GIT_HOST, "shallow", &edit.shallow[GIT_BEFORE]);
        git_merge_shallow(repository, &edit.shallow[GIT_AFTER]);
        if (git_cuts_history(repository))
            return error_set(error,
                             "the sandbox has cut the host's history short; `git fetch --unshallow` there first");
        git_list_tips(repository, &tips);
    }
    if (git_list_objects(repository, &tips, error) < 0 || git_check_large_files(repository, error) < 0 ||
        git_edit_record(&edit, NULL, undo_folder, error) < 0 || git_deliver_objects(repository, error) < 0 ||
        git_land_large_files(repository, error) < 0)
        return -1;
    return git_edit_make(&edit, GIT_AFTER, "agentsentry: apply --branch", error);
}

/* Other refs stay held, with all that may tell of them. */
static void select_git_files(struct git_dir *dir, const struct git_move *work)
{
    struct git_dir *repository = dir->common;
    bool has_more = git_changes_stash(repository);

    for_each_move(move, repository)
        has_more |= move != work && strchr(move->name, '/');
    for_each_checkout(other, repository)
        has_more |=
            other != dir && git_load(other, false) && (git_changes_index(other) || git_find_move(other, "HEAD"));
    for_each_change(change, dir->set) {
        if (!change->git_path)
            continue;
        const char *name = git_name_of(change);
        enum git_file kind = git_file_kind(name);
        bool is_checkouts = change->git_dir == dir &&
                            (kind == GIT_FILE_INDEX || kind == GIT_FILE_OPERATION || strcmp(name, "HEAD") == 0);
        change->is_selected =
            git_lands_with_directory(change) && change->git_dir->common == repository &&
            (!has_more || is_checkouts || (work && change->git_dir == repository && strcmp(name, work->name) == 0));
    }
}

int git_land_on_branch(struct change_set *set, const char *name, int undo_folder, struct error *error)
{
    AUTO_JSON json_t *busy = json_object();
    struct git_path ref = git_join("refs/heads", name);
    struct git_dir *dir = find_checkout(set);

    if (!git_is_ref_name(ref.text) || *name == '-' || strcmp(name, "HEAD") == 0)
        return error_set(error, "'%s' cannot be the name of a branch", name);
    if (!dir)
        return error_set(error, "--branch needs a git repository on the host, and the workspace is in none");
    if (!git_load(dir->common, false) || !git_load(dir, false) ||
        git_format_of(dir->common).hash_size != git_format_on(dir->common, GIT_GUEST).hash_size)
        return error_set(error, "the sandbox has deleted the repository, or made one of another kind in its place");
    if (dir->staging->flaw && !dir->staging->conflict)
        return error_set(error, "cannot make a branch of the sandbox's repository: %s", dir->staging->flaw);
    if (git_quarantine_open(dir->common, error) < 0)
        return error_prefix(error, "cannot make a branch of the sandbox's repository");

    const struct git_move *work = find_work(dir);
    struct git_value existing = git_ref(dir, GIT_HOST, ref.text), host = git_head(dir, GIT_HOST);
    struct git_value tip = work && git_is_object_name(work->to) ? git_value_of(work->to) : git_moved_head(dir);
    bool goes_on = work && strcmp(work->name, ref.text) == 0 && git_is_ancestor(dir, existing.text, tip.text);
    git_list_busy_branches(dir->common, true, busy);
    if (strcmp(tip.text, host.text) == 0)
        git_go_before_conflicts(dir, &tip);
    const struct git_value start = tip;
    if (make_tip(dir, existing.text, &tip, error) < 0)
        return error_prefix(error, "cannot commit what the sandbox left uncommitted");
    if (json_object_get(busy, ref.text) || (*existing.text && !goes_on && strcmp(existing.text, tip.text) != 0))
        return error_set(error, "there is a branch named %s already; choose another name", name);
    if (strcmp(tip.text, work ? host.text : start.text) == 0 && git_is_ancestor(dir, tip.text, host.text))
        return error_set(error,
                         "the sandbox holds nothing that a branch could have; `agentsentry diff` shows what it holds");
    if (dir->common->failure)
        return error_set_errno(error, dir->common->failure, "cannot read the sandbox's repository");
    if (make_branch(dir->common, ref.text, goes_on ? existing.text : "", tip.text, undo_folder, error) < 0)
        return error_prefix(error, "cannot make the branch %s", name);
    select_git_files(dir, work);
    say("%s the branch %s %s %.12s; your files, index and HEAD are as they were", goes_on ? "moved" : "made", name,
        goes_on ? "to" : "at", tip.text);
    return 0;
}
