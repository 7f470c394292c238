/* A ref that a working tree hangs on stays held with its whole git directory. Any other stays held alone. */
#include "review/git/verdict.h"

#include "base/memory.h"
#include "review/git/divergence.h"
#include "review/git/examine.h"
#include "review/git/exposure.h"
#include "review/git/git.h"
#include "review/git/large_files.h"
#include "review/git/quarantine.h"
#include "review/git/settings.h"
#include "review/git/staging.h"
#include "review/git/writing.h"
#include "support/files.h"
#include "support/json.h"

void git_refuse(struct git_dir *dir, enum git_refusal kind, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = { 0 };
    struct git_dir *outer = dir->outer;
    va_list arguments;

    if (outer->refusal && outer->refusal_kind >= kind)
        return;
    if (dir->common != outer)
        buffer_format(&text, "in %s, ", git_shown_path(dir).text);
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    for_each_change(change, dir->set)
        if (outer->refusal && change->conflict == outer->refusal)
            change->conflict = NULL;
    mem_free(outer->refusal);
    outer->refusal = buffer_take(&text);
    outer->refusal_kind = kind;
    git_fail(outer, outer->refusal ? 0 : -ENOMEM);
}

static void refuse_move(struct git_dir *dir, struct git_move *move, const char *cause, const char *detail)
{
    if (!move->refusal && !(move->refusal = mem_format("%s: %s%s", git_short_name(move->name), cause, detail)))
        git_fail(dir, -ENOMEM);
}

void git_list_tips(struct git_dir *repository, struct buffer *tips)
{
    for_each_checkout(dir, repository) {
        if (!git_load(dir, false))
            continue;
        for_each_move(move, dir)
            git_add_revision(tips, "", move->to);
        for (size_t index = 0; index < dir->moves->stashed.count; index++)
            git_add_revision(tips, "", git_stash_object(dir->moves->stashed.items[index]).text);

        const struct git_index *merged = &dir->staging->merged;
        for (size_t index = 0; index < dir->staging->paths.count; index++) {
            const char *path = dir->staging->paths.items[index];
            for (const struct git_index_entry *entry = git_index_find(merged, path);
                 entry && entry < merged->entries + merged->count && strcmp(entry->path, path) == 0; entry++)
                if (git_entry_mode(entry) != GIT_MODE_LINK_TO_COMMIT)
                    git_add_revision(tips, "", git_entry_object(merged, entry).text);
        }
    }
    if (!repository->quarantine->is_deepened)
        return;
    json_t *refs = repository->quarantine->host_refs;
    for (void *at = json_object_iter(refs); at; at = json_object_iter_next(refs, at))
        git_add_revision(tips, "", json_string_value(json_object_iter_value(at)));
}

/* Nothing counts as kept for being in the stash, which is there to be dropped. */
void git_list_lost(struct git_dir *repository, struct buffer *revisions)
{
    const struct git_moves *moves = repository->moves;
    const char *name;
    json_t *object;

    json_object_foreach(repository->quarantine->host_refs, name, object)
    {
        const struct git_move *move = git_find_move(repository, name);
        if (strcmp(name, GIT_STASH) != 0 && (!move || move->refusal) &&
            !after_prefix(git_ref(repository, GIT_HOST, name).text, GIT_SYMBOLIC))
            git_add_revision(revisions, "^", json_string_value(object));
    }
    for_each_checkout(dir, repository) {
        if (!git_load(dir, false))
            continue;
        for_each_move(move, dir) {
            if (!git_move_lands(move) || !git_is_landing_name(move->name))
                continue;
            git_add_revision(revisions, "", move->host);
            git_add_revision(revisions, "^", move->to);
        }
    }
    for (size_t index = 0; index < moves->dropped.count && !moves->stash_refusal; index++)
        git_add_revision(revisions, "", git_stash_object(moves->dropped.items[index]).text);
}

/* Returns how many moves it refused, or -1. */
static int refuse_losses(struct git_dir *repository, struct error *error)
{
    AUTO_BUFFER struct buffer revisions = { 0 }, output = { 0 }, commit = { 0 };
    AUTO_JSON json_t *lost = json_object();
    int count = 0;

    git_list_lost(repository, &revisions);
    if (git_run(git_in_quarantine(repository, &revisions, &output), WORDS("rev-list", "--stdin"), error) < 0)
        return -1;
    char *text = output.data;
    for (const char *line; text && (line = next_line(&text));)
        git_put(repository, lost, line, "");
    for_each_checkout(dir, repository) {
        if (!git_load(dir, false))
            continue;
        for_each_move(move, dir) {
            const char *peeled = json_text_at(repository->quarantine->host_refs, move->name, move->host);
            if (!git_move_lands(move) || !git_is_object_name(move->host) || !json_object_get(lost, peeled))
                continue;
            buffer_truncate(&commit, 0);
            buffer_format(&commit, "%.12s unreachable", peeled);
            refuse_move(dir, move,
                        *move->to ? "the sandbox has moved it, which would make the host's commit "
                                  : "the sandbox has deleted it, which would make the host's commit ",
                        buffer_text(&commit));
            count += move->refusal != NULL;
        }
    }
    return count;
}

static void list_busy_in(struct git_dir *dir, json_t *branches)
{
    static const char *const rebased[] = { "rebase-merge/head-name", "rebase-apply/head-name" };
    AUTO_BUFFER struct buffer name = { 0 };
    struct git_value head = git_ref(dir, GIT_HOST, "HEAD");

    if (after_prefix(head.text, GIT_SYMBOLIC))
        git_put(dir, branches, head.text + strlen(GIT_SYMBOLIC), "");
    for (size_t index = 0; index < ARRAY_SIZE(rebased); index++) {
        if (git_read(dir, GIT_HOST, rebased[index], &name) < 0)
            continue;
        buffer_truncate(&name, strcspn(buffer_text(&name), "\n"));
        git_put(dir, branches, buffer_text(&name), "");
    }
}

void git_list_busy_branches(struct git_dir *repository, bool in_all, json_t *branches)
{
    AUTO_STRINGS struct strings names = { 0 };
    AUTO_BUFFER struct buffer bare = { 0 };

    git_read_setting(repository, GIT_HOST, "core", "bare", &bare);
    if ((in_all || !repository->top) && strcmp(buffer_text(&bare), "true") != 0)
        list_busy_in(repository, branches);
    git_list_host(repository, "worktrees", &names);
    for (size_t index = 0; index < names.count; index++) {
        struct git_dir *dir = git_worktree_dir(repository, names.items[index]);
        if (!dir)
            git_fail(repository, -ENOMEM);
        /* One inside the workspace is the guest's too, if it has worked there or has removed it. */
        else if (in_all || !dir->top || (dir->is_in_guest && !git_change(dir, "")))
            list_busy_in(dir, branches);
    }
}

bool git_cuts_history(struct git_dir *repository)
{
    AUTO_BUFFER struct buffer merged = { 0 }, host = { 0 };
    struct error error;

    git_merge_shallow(repository, &merged);
    git_read(repository, GIT_HOST, "shallow", &host);
    char *text = repository->is_on_host ? merged.data : NULL;
    for (const char *commit; text && (commit = next_line(&text));) {
        AUTO_FREE char *parent = mem_format("%s^", commit);
        if (!strstr(buffer_text(&host), commit) &&
            (!parent || git_run((struct git_call){ repository }, WORDS("cat-file", "-e", parent), &error) == 0))
            return true;
    }
    return false;
}

static int check_types(struct git_dir *repository, struct error *error)
{
    AUTO_BUFFER struct buffer objects = { 0 }, types = { 0 };

    for_each_checkout(dir, repository) {
        if (!git_load(dir, false))
            continue;
        for_each_move(move, dir)
            if (git_is_object_name(move->to) && (after_prefix(move->name, "refs/heads/") || !strchr(move->name, '/')))
                buffer_format(&objects, "%s %s\n", move->to, move->name);
    }
    if (objects.size && git_run(git_in_quarantine(repository, &objects, &types),
                                WORDS("cat-file", "--batch-check=%(objecttype) %(rest)"), error) < 0)
        return -1;
    char *text = types.data;
    for (const char *line; text && (line = next_line(&text));)
        if (!after_prefix(line, "commit "))
            return error_set(error, "a branch or HEAD is at no commit (%s)", line);
    return 0;
}

static int judge_refs(struct git_dir *repository, struct error *error)
{
    AUTO_JSON json_t *busy = json_object();
    struct git_moves *moves = repository->moves;
    bool can_lose = false;
    int count = 0;

    git_list_busy_branches(repository, false, busy);
    for_each_checkout(dir, repository) {
        if (!git_load(dir, false))
            continue;
        for_each_move(move, dir) {
            const char *cause = git_compare_move(dir, move);
            if (cause)
                refuse_move(dir, move, cause, "");
            else if (!move->is_done && json_object_get(busy, move->name))
                refuse_move(dir, move, "it is checked out in another worktree", "");
            else if (!move->is_done && *move->to && after_prefix(move->name, "refs/replace/"))
                refuse_move(dir, move, "it would make git show one object in place of another", "");
            can_lose |= git_move_lands(move) && git_is_object_name(move->host);
        }
    }
    if (moves->dropped.count &&
        !(moves->stash_refusal =
              mem_format("the sandbox has dropped the host's stash entry \"%.60s\"%s",
                         git_stash_message(moves->dropped.items[0]), moves->dropped.count > 1 ? " and more" : "")))
        git_fail(repository, -ENOMEM);
    /* A move that is refused keeps nothing reachable, so another may have to be refused for that. */
    while (can_lose && (count = refuse_losses(repository, error)) > 0)
        continue;
    return count;
}

static void judge_head(struct git_dir *dir)
{
    struct git_value heads[] = { git_value_of(GIT_SYMBOLIC "HEAD"), git_ref(dir, GIT_HOST, "HEAD"),
                                 git_moved_ref(dir, GIT_HOST, "HEAD") };
    const struct git_move *move = NULL;

    for (size_t index = 0; index < ARRAY_SIZE(heads); index++) {
        const char *name = after_prefix(heads[index].text, GIT_SYMBOLIC);
        if ((move = name ? git_find_move(dir, name) : NULL) && move->refusal)
            git_refuse(dir, GIT_REFUSED_HISTORY, "%s", move->refusal);
    }

    /* The host's files are those of its own HEAD, so they would not be the new one's. */
    struct git_value host = git_head(dir, GIT_HOST), moved = git_moved_head(dir);
    const char *start = dir->moves->start.text, *branch = after_prefix(heads[1].text, GIT_SYMBOLIC);
    bool host_has_left = strcmp(start, host.text) != 0 || dir->staging->host_has_changed;
    if (*start && *host.text && host_has_left && !git_is_ancestor(dir, host.text, moved.text) &&
        !(branch && git_is_held(dir->common, branch) && strcmp(git_ref(dir, GIT_GUEST, branch).text, host.text) == 0))
        git_refuse(dir, GIT_REFUSED_HISTORY, "both the host and the sandbox have committed, or have moved HEAD");

    AUTO_JSON json_t *busy = json_object();
    git_list_busy_branches(dir->common, false, busy);
    if (git_find_move(dir, "HEAD") && (branch = after_prefix(heads[2].text, GIT_SYMBOLIC)) &&
        json_object_get(busy, branch))
        git_refuse(dir, GIT_REFUSED_HISTORY, "%s is checked out in another worktree", git_short_name(branch));
}

static void judge_operation(struct git_dir *dir)
{
    const struct git_operation *operation = git_find_operation(dir, GIT_GUEST);
    bool is_hosts = operation && git_find_operation(dir, GIT_HOST);

    for (const struct git_operation *other = git_operations; other->marker; other++)
        is_hosts &= !git_is_held(dir, other->marker);
    if (operation && !is_hosts)
        git_refuse(dir, GIT_REFUSED_HISTORY, "%s is in progress in the sandbox; finish or abort it there",
                   operation->name);
    else if (operation && *dir->moves->start.text)
        git_refuse(dir, GIT_REFUSED_HISTORY, "%s is in progress on the host; finish or abort it first",
                   operation->name);
    for_each_git_change(change, dir)
        if (!change->is_gits && git_lands_with_directory(change) && change->conflict)
            git_refuse(dir, GIT_REFUSED_HISTORY, "the host has gone on with a merge or rebase that the sandbox ended");
}

static void judge_index(struct git_dir *dir)
{
    const struct git_staging *staging = dir->staging;

    if (staging->flaw)
        git_refuse(dir, GIT_REFUSED_ALWAYS, "%s", staging->flaw);
    if (staging->conflict)
        git_refuse(dir, GIT_REFUSED_HISTORY, "both the host and the sandbox have staged %s", staging->conflict);
    if (staging->has_unmerged)
        git_refuse(dir, GIT_REFUSED_HISTORY, "its index has unresolved conflicts; resolve them in the sandbox");
}

static int judge_concealed(struct git_dir *dir, struct error *error)
{
    AUTO_STRINGS struct strings paths = { 0 };
    AUTO_BUFFER struct buffer pairs = { 0 };
    struct git_value head = git_head(dir, GIT_HOST), moved = git_moved_head(dir);
    const struct git_moves *moves = dir->common->moves;

    for (size_t index = 0; index < dir->staging->paths.count; index++) {
        const char *path = dir->staging->paths.items[index];
        if (git_concealment(dir, path))
            strings_add(&paths, path);
    }
    if (*head.text && *moved.text && strcmp(head.text, moved.text) != 0)
        buffer_format(&pairs, "%s %s\n", moved.text, head.text);
    for_each_move(move, dir->common)
        if (!move->is_done && after_prefix(move->name, "refs/heads/") && git_is_object_name(move->to) && *head.text)
            buffer_format(&pairs, "%s %s\n", move->to, git_is_object_name(move->host) ? move->host : head.text);
    for (size_t index = 0; index < moves->stashed.count && *head.text; index++)
        buffer_format(&pairs, "%s %s\n", git_stash_object(moves->stashed.items[index]).text, head.text);
    if (git_find_concealed(dir, &pairs, &paths, error) < 0)
        return -1;
    if (paths.count)
        git_refuse(dir, GIT_REFUSED_SECRETS, "its commits or its index would delete or replace %s, which was %s",
                   paths.items[0], git_concealment(dir, paths.items[0]) ?: "hidden");
    return 0;
}

static int judge_repository(struct git_dir *repository, struct error *error)
{
    AUTO_BUFFER struct buffer tips = { 0 };
    const struct change *top = git_change(repository, "");

    if (top && (top->is_unreachable || (top->host.st_mode && !S_ISDIR(top->host.st_mode))))
        return error_set(error, "the host has a link or a file in its place, or in that of a folder above it");
    if (git_format_of(repository).hash_size != git_format_on(repository, GIT_GUEST).hash_size)
        return error_set(error, "the sandbox has made it anew with another hash function; move the host's away first");
    if (git_quarantine_open(repository, error) < 0)
        return -1;
    git_list_tips(repository, &tips);
    if (git_list_objects(repository, &tips, error) < 0 || check_types(repository, error) < 0 ||
        git_check_large_files(repository, error) < 0 || judge_refs(repository, error) < 0)
        return -1;
    if (git_cuts_history(repository))
        git_refuse(repository, GIT_REFUSED_HISTORY,
                   "the sandbox has made it shallow, which hides the host's older commits");
    for_each_checkout(dir, repository) {
        if (!dir->top || !git_load(dir, false))
            continue;
        judge_operation(dir);
        judge_head(dir);
        judge_index(dir);
        if (judge_concealed(dir, error) < 0)
            return -1;
    }
    return 0;
}

static void show_refusals(struct git_dir *dir)
{
    struct change *carrier;

    if (!git_load(dir, false))
        return;
    for_each_move(move, dir) {
        if (!(carrier = git_carrier(dir, move->name)))
            continue;
        carrier->conflict = move->refusal ?: carrier->conflict;
        carrier->is_unlisted |= move->is_done && strcmp(git_name_of(carrier), move->name) == 0;
    }
    if (dir->moves->stash_refusal && (carrier = git_carrier(dir, GIT_STASH)))
        carrier->conflict = dir->moves->stash_refusal;
}

static void judge(struct git_dir *outer)
{
    struct error error;
    char cause[64];

    outer->is_judged = true;
    if (outer->is_on_host && !outer->is_in_guest)
        git_refuse(outer, GIT_REFUSED_FOR_NOW, "the sandbox has deleted the repository, with all of its history");
    for (struct git_dir *dir = outer; dir; dir = dir->next) {
        if (dir->outer != outer || !git_is_repository(dir))
            continue;
        if (!dir->failure && git_has_work(dir) && judge_repository(dir, &error) < 0)
            git_refuse(dir, GIT_REFUSED_ALWAYS, "%s", error.message);
        if (dir->failure)
            git_refuse(dir, GIT_REFUSED_ALWAYS, "it cannot be read: %s", errno_text(dir->failure, cause));
    }
    for (struct git_dir *dir = outer; dir; dir = dir->next)
        if (dir->outer == outer)
            show_refusals(dir);
    for_each_change(change, outer->set)
        if (outer->refusal && git_lands_with_directory(change) && change->git_dir->outer == outer &&
            change_is_listed(change) && !change->conflict)
            change->conflict = outer->refusal;
}

void git_judge(struct change_set *set)
{
    git_complete_selection(set);
    for_each_git_dir(dir, set)
        if (dir->outer == dir && git_is_selected(dir) && !dir->is_judged && !git_is_history(set))
            judge(dir);
}
