/* Takes back from an `apply` what the verdicts refuse, and says so. */
#include "base/memory.h"
#include "review/git/divergence.h"
#include "review/git/examine.h"
#include "review/git/git.h"
#include "review/git/staging.h"
#include "review/git/verdict.h"
#include "review/git/writing.h"
#include "support/json.h"
#include "support/say.h"

#define MOST_REFS_NAMED 10
#define PLAIN_IN_A_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"

#define for_each_inner(dir, outermost)                                   \
    for (struct git_dir * (dir) = (outermost); dir; (dir) = (dir)->next) \
        if ((dir)->outer == (outermost) && git_load(dir, false))

static bool belongs_to(const struct change *change, const struct git_dir *outer)
{
    return git_lands_with_directory(change) && change->git_dir->outer == outer;
}

/* If a commit landed without one of its files, the host's next `git commit -a` would undo it. */
static void require_files(struct git_dir *dir)
{
    for (size_t index = 0; index < dir->staging->paths.count; index++) {
        const struct change *change = git_working_change(dir, dir->staging->paths.items[index]);
        if (change && change_is_real(change) && change->conflict && !change->is_selected)
            git_refuse(dir, GIT_REFUSED_FOR_NOW, "it has staged or committed %s, which conflicts", change->held->path);
    }
}

/* Returns how many files it took back. */
static size_t hold_files_back(struct git_dir *dir)
{
    size_t count = 0;

    for (size_t index = 0; index < dir->staging->paths.count; index++) {
        struct change *change = git_working_change(dir, dir->staging->paths.items[index]);
        if (!change || change->is_named_itself || !change->is_selected)
            continue;
        count += change_is_real(change);
        change->is_selected = false;
    }
    return count;
}

static void hold_back(struct git_dir *outer)
{
    for_each_change(change, outer->set)
        if (belongs_to(change, outer))
            change->is_selected = false;
    outer->is_wanted = false;
}

/* The guest's own branch, if that can land as it is. */
static const char *branch_to_suggest(struct git_dir *outer, struct git_value *head)
{
    AUTO_JSON json_t *busy = json_object();

    *head = git_moved_ref(outer, GIT_HOST, "HEAD");
    const char *name = after_prefix(head->text, GIT_SYMBOLIC);
    const struct git_move *move = name ? git_find_move(outer, name) : NULL;
    git_list_busy_branches(outer, true, busy);
    return move && !move->refusal && !json_object_get(busy, name) && !name[strspn(name, PLAIN_IN_A_SHELL)]
               ? git_short_name(name)
               : "NEW-BRANCH";
}

static void refuse(struct git_dir *outer)
{
    const char *sandbox = outer->set->state->name;
    size_t files = 0;

    hold_back(outer);
    say("not applied: %s, which lands only as a whole: %s", git_shown_path(outer).text,
        outer->refusal ?: "out of memory");
    for_each_inner(dir, outer)
        files += outer->refusal_kind == GIT_REFUSED_HISTORY ? hold_files_back(dir) : 0;
    if (files)
        say("not applied: the %zu file%s that it has staged or committed", files, plural(files));
    if (outer->refusal_kind == GIT_REFUSED_ALWAYS)
        return;
    if (outer->is_in_guest && outer->is_on_host)
        say("`agentsentry apply --branch %s %s` puts the sandbox's work on that branch, and leaves yours as it is",
            branch_to_suggest(outer, &(struct git_value){ 0 }), sandbox);
    say("`agentsentry apply --force %s` lands it all the same, and `agentsentry apply --undo` takes that back",
        sandbox);
}

static void override(struct git_dir *outer)
{
    for_each_change(change, outer->set)
        if (belongs_to(change, outer) && (change->is_gits || change->conflict == outer->refusal))
            change->conflict = NULL;
    for_each_inner(dir, outer) {
        for_each_move(move, dir) {
            if (move->refusal && git_is_object_name(move->host))
                say("forced: %s leaves your commit %.12s; `agentsentry apply --undo` takes that back",
                    git_short_name(move->name), move->host);
            mem_free(TAKE(move->refusal));
        }
        mem_free(TAKE(dir->moves->stash_refusal));
    }
}

/* Beside a refused ref, its objects must stay held, and whatever else may tell of it. */
static bool has_landed_alone(const struct change *change)
{
    const char *name = git_name_of(change);
    enum git_file kind = git_file_kind(name);
    const struct git_move *move = git_find_move(change->git_dir, name);

    if (!change->is_gits || !change->git_dir->moves)
        return true;
    if (strcmp(name, GIT_STASH) == 0 || strcmp(name, GIT_STASH_LOG) == 0)
        return !change->git_dir->moves->stash_refusal;
    if (kind == GIT_FILE_REF)
        return !S_ISDIR(change_mode(change) ?: change->held->base.mode) && !(move && move->refusal);
    return kind == GIT_FILE_INDEX || kind == GIT_FILE_LFS || kind == GIT_FILE_SHALLOW ||
           (kind == GIT_FILE_LOG && !S_ISDIR(change_mode(change)));
}

static bool refuse_single_refs(struct git_dir *outer)
{
    size_t count = 0;

    for_each_inner(dir, outer) {
        for_each_move(move, dir)
            if (move->refusal && ++count <= MOST_REFS_NAMED)
                say("not applied: in %s, %s", git_shown_path(dir).text, move->refusal);
        if (dir->moves->stash_refusal && ++count)
            say("not applied: in %s, %s", git_shown_path(dir).text, dir->moves->stash_refusal);
    }
    if (!count)
        return false;
    if (count > MOST_REFS_NAMED)
        say("not applied: more refs, which `agentsentry diff` lists");
    say("`agentsentry apply --force %s` lands %s all the same, and `agentsentry apply --undo` takes that back",
        outer->set->state->name, count == 1 ? "it" : "them");
    for_each_change(change, outer->set)
        if (belongs_to(change, outer))
            change->is_selected = has_landed_alone(change);
    return true;
}

static bool is_index_named(struct git_dir *outer)
{
    for_each_inner(dir, outer)
        if (git_change(dir, "index") && git_change(dir, "index")->is_named_itself)
            return true;
    return false;
}

static bool select_directory(struct git_dir *outer, bool force)
{
    /* The caller has said why, for an index that would expose a secret. */
    for_each_inner(dir, outer) {
        const struct change *index = git_change(dir, "index");
        if (index && index->is_withheld) {
            hold_back(outer);
            return true;
        }
    }
    for_each_inner(dir, outer) {
        if (!force)
            require_files(dir);
        if (git_changes_index(dir) && git_is_locked(dir, "index"))
            git_refuse(dir, GIT_REFUSED_ALWAYS, "a git is at work there; if none is, remove %s/index.lock",
                       dir->location);
    }
    bool is_overridden = force ? outer->refusal_kind != GIT_REFUSED_ALWAYS
                               : outer->refusal_kind == GIT_REFUSED_SECRETS && is_index_named(outer);
    if (outer->failure || (outer->refusal && !is_overridden)) {
        refuse(outer);
        return false;
    }
    if (force)
        override(outer);
    return !refuse_single_refs(outer);
}

void git_hold_back(struct change_set *set)
{
    for_each_change(change, set)
        change->is_selected &= !change->is_gits;
}

bool git_select_safely(struct change_set *set, bool force)
{
    bool is_clean = true;

    for_each_git_dir(dir, set)
        if (dir->outer == dir && git_is_selected(dir))
            is_clean &= select_directory(dir, force);
    return is_clean;
}
