/* What `diff` says of repositories: all that would land, so that nothing does unseen. */
#include <argz.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/host.h"
#include "base/memory.h"
#include "review/git/divergence.h"
#include "review/git/examine.h"
#include "review/git/page.h"
#include "review/git/quarantine.h"
#include "review/git/settings.h"
#include "review/git/staging.h"
#include "review/git/writing.h"
#include "secrets/host_file.h"
#include "support/files.h"
#include "support/json.h"
#include "support/say.h"

#define MOST_COMMITS 200
#define MOST_IN_A_LIST 20
#define PATHS_IN_ONE_CALL 200
#define PATCH_WORDS "--patch", "--text", "--no-ext-diff", "--no-textconv", "-M"

static const char *kind_of(const struct git_move *move)
{
    return !*move->to ? "deleted" : *move->host ? "modified" : "added";
}

static void append_value(struct buffer *text, const char *value)
{
    const char *target = after_prefix(value, GIT_SYMBOLIC);

    buffer_format(text, "%.*s", target ? INT_MAX : 12, target ?: value);
}

static void describe_refs(const struct git_page *page, struct git_dir *dir)
{
    const struct git_moves *moves = dir->moves;
    size_t fetched = 0;

    for_each_move(move, dir) {
        AUTO_BUFFER struct buffer line = { 0 };
        if (move->is_done || (after_prefix(move->name, "refs/remotes/") && !*move->host && ++fetched > MOST_IN_A_LIST &&
                              !page->style.shows_all))
            continue;
        append_value(&line, move->host);
        buffer_append_text(&line, *move->host && *move->to ? " -> " : "");
        append_value(&line, move->to);
        git_page_heading(page, "  %-7s %s %s",
                         !*move->to    ? "deleted"
                         : *move->host ? "moved"
                                       : "new",
                         move->name, buffer_text(&line));
    }
    if (fetched > MOST_IN_A_LIST && !page->style.shows_all)
        git_page_heading(page, "  new     %zu more under refs/remotes/", fetched - MOST_IN_A_LIST);
    for (size_t index = 0; index < moves->stashed.count; index++)
        git_page_heading(page, "  stashed %.12s %s", moves->stashed.items[index],
                         git_stash_message(moves->stashed.items[index]));
    for (size_t index = 0; index < moves->dropped.count; index++)
        git_page_heading(page, "  dropped %.12s from the stash", moves->dropped.items[index]);

    const struct git_operation *operation = dir->top ? git_find_operation(dir, GIT_GUEST) : NULL;
    if (operation)
        git_page_heading(page, "  %s is in progress", operation->name);
}

/* The commits that the host's refs do not lead to. With `skips_fetched`, not those of a new clone's remotes either. */
static void list_new_commits(struct git_dir *repository, bool skips_fetched, struct buffer *revisions)
{
    for_each_checkout(dir, repository) {
        if (!git_load(dir, false))
            continue;
        for_each_move(move, dir)
            if (!move->is_done)
                git_add_revision(revisions, skips_fetched && after_prefix(move->name, "refs/remotes/") ? "^" : "",
                                 move->to);
        for (size_t index = 0; index < dir->moves->stashed.count; index++)
            git_add_revision(revisions, "", git_stash_object(dir->moves->stashed.items[index]).text);
    }
    if (!git_is_history(repository->set)) {
        git_exclude_host(repository, revisions);
        return;
    }
    for_each_checkout(dir, repository)
        git_add_revision(revisions, "^", git_head(dir, GIT_HOST).text);
    for_each_move(move, repository)
        git_add_revision(revisions, "^", move->host);
}

static int show(const struct git_page *page, struct git_call call, const char *const *words, struct error *error)
{
    struct git_path output = git_join(call.dir->common->quarantine->folder, "shown");

    call.output_file = output.text;
    if (git_run(call, words, error) < 0)
        return -1;
    AUTO_CLOSE int fd = open(output.text, O_RDONLY | O_CLOEXEC);
    AUTO_UNMAP struct slice text = host_file_map(fd);
    git_page_text(page, text);
    return 0;
}

static int count_commits(struct git_dir *repository, const struct buffer *revisions, size_t *count, struct error *error)
{
    AUTO_BUFFER struct buffer output = { 0 };
    int result =
        git_run(git_in_quarantine(repository, revisions, &output), WORDS("rev-list", "--count", "--stdin"), error);

    *count = strtoul(buffer_text(&output), NULL, 10);
    return result;
}

static int describe_commits(const struct git_page *page, struct git_dir *repository, struct error *error)
{
    AUTO_BUFFER struct buffer all = { 0 }, own = { 0 };
    size_t total, shown;
    char limit[32];

    list_new_commits(repository, false, &all);
    list_new_commits(repository, !repository->is_on_host && !page->style.shows_all, &own);
    if (count_commits(repository, &all, &total, error) < 0 || count_commits(repository, &own, &shown, error) < 0)
        return -1;
    shown = page->style.shows_all ? shown : MIN(shown, MOST_COMMITS);
    snprintf(limit, sizeof(limit), "--max-count=%zu", shown);
    if (total > shown)
        git_page_heading(page, "  %zu fetched or older commit%s: `agentsentry diff --all` shows them", total - shown,
                         plural(total - shown));
    if (!shown)
        return 0;
    return show(page, git_in_quarantine(repository, &own, NULL),
                page->style.has_patches
                    ? WORDS("-c", "core.quotePath=false", "log", "--stdin", limit, "--topo-order", "--reverse",
                            "--no-mailmap", "--diff-merges=first-parent", PATCH_WORDS)
                    : WORDS("log", "--stdin", limit, "--topo-order", "--reverse", "--format=  commit  %h %s"),
                error);
}

static int describe_branch(const struct git_page *page, struct git_dir *repository, const struct git_move *move,
                           const struct buffer *new_commits, struct error *error)
{
    AUTO_BUFFER struct buffer range = { 0 }, log = { 0 };
    size_t count = 0;

    buffer_format(&range, "%s...%s\n", move->host, move->to);
    if (git_run(git_in_quarantine(repository, &range, &log), WORDS("log", "--stdin", "--format=%H %m %s"), error) < 0)
        return -1;
    char *text = log.data;
    for (char *rest; text && (rest = next_line(&text));) {
        const char *commit = strsep(&rest, " "), *side = strsep(&rest, " ");
        if (rest && !strstr(buffer_text(new_commits), commit) && (++count <= MOST_IN_A_LIST || page->style.shows_all))
            git_page_heading(page, "  %s %s the host's commit %.12s %s", git_short_name(move->name),
                             *side == '<' ? "loses" : "gains", commit, rest);
    }
    if (count > MOST_IN_A_LIST && !page->style.shows_all)
        git_page_heading(page, "  and %zu more", count - MOST_IN_A_LIST);
    return 0;
}

/* The commits that the host has already, but that a branch gains or loses. */
static int describe_branches(const struct git_page *page, struct git_dir *repository, struct error *error)
{
    AUTO_BUFFER struct buffer revisions = { 0 }, new_commits = { 0 };

    list_new_commits(repository, false, &revisions);
    if (git_run(git_in_quarantine(repository, &revisions, &new_commits), WORDS("rev-list", "--stdin"), error) < 0)
        return -1;
    for_each_move(move, repository)
        if (!move->is_done && after_prefix(move->name, "refs/heads/") && git_is_object_name(move->host) &&
            git_is_object_name(move->to) && describe_branch(page, repository, move, &new_commits, error) < 0)
            return -1;
    return 0;
}

/* A tag has a message, and any ref may lead to a file or a folder in place of a commit. */
static int describe_other_objects(const struct git_page *page, struct git_dir *repository, struct error *error)
{
    AUTO_BUFFER struct buffer objects = { 0 }, types = { 0 };
    size_t count = 0;

    for_each_move(move, repository)
        if (!move->is_done && git_is_object_name(move->to))
            buffer_format(&objects, "%s\n%s^{}\n", move->to, move->to);
    if (git_run(git_in_quarantine(repository, &objects, &types),
                WORDS("cat-file", "--batch-check=%(objecttype) %(objectname)"), error) < 0)
        return -1;
    char *text = types.data;
    const char *previous = "";
    for (char *object; text && (object = next_line(&text));) {
        const char *type = strsep(&object, " ");
        bool is_repeated = object && strcmp(object, previous) == 0;
        previous = object ?: "";
        if (is_repeated || !is_one_of(type, WORDS("tag", "tree", "blob")) ||
            (++count > MOST_IN_A_LIST && !page->style.shows_all))
            continue;
        git_page_heading(page, "%s %s", type, object);
        if (show(page, git_in_quarantine(repository, NULL, NULL), WORDS("cat-file", "-p", object), error) < 0)
            return -1;
    }
    if (count > MOST_IN_A_LIST && !page->style.shows_all)
        git_page_heading(page, "%zu more tags: `agentsentry diff --all` shows them", count - MOST_IN_A_LIST);
    return 0;
}

static int show_staged_paths(const struct git_page *page, struct git_call call, const char *head,
                             const struct strings *paths, struct error *error)
{
    for (size_t start = 0; start < paths->count; start += PATHS_IN_ONE_CALL) {
        AUTO_STRINGS struct strings words = { 0 };

        for (const char *const *word = WORDS("diff-index", "--cached", PATCH_WORDS, head, "--"); *word; word++)
            strings_add(&words, *word);
        for (size_t index = start; index < MIN(start + PATHS_IN_ONE_CALL, paths->count); index++)
            strings_add(&words, paths->items[index]);
        if (words.failed || paths->failed)
            return error_set(error, "out of memory");
        if (show(page, call, strings_list(&words), error) < 0)
            return -1;
    }
    return 0;
}

static void describe_flags(const struct git_page *page, const struct git_staging *staging)
{
    for (size_t index = 0; index < staging->paths.count; index++) {
        const char *path = staging->paths.items[index];
        const struct git_index_entry *before = git_index_find(&staging->host, path);
        const struct git_index_entry *after = git_index_find(&staging->merged, path);

        if (after && git_entry_is_unwatched(after) != (before && git_entry_is_unwatched(before)))
            git_page_heading(page, "  git is %s to overlook changes to %s",
                             git_entry_is_unwatched(after) ? "now" : "no longer", path);
    }
}

/* What a commit or a working file has too is shown with that. */
static int describe_index(const struct git_page *page, struct git_dir *dir, struct error *error)
{
    AUTO_BUFFER struct buffer file = { 0 }, names = { 0 }, tree = { 0 };
    AUTO_STRINGS struct strings alone = { 0 };
    const struct git_staging *staging = dir->staging;
    struct git_call call = git_in_quarantine(dir, NULL, &tree);
    struct git_value head = git_moved_head(dir);

    if (!staging->paths.count || staging->flaw)
        return 0;
    describe_flags(page, staging);
    git_staging_write(dir, &file);
    int result = git_write_file(git_join(call.scratch, "index").text, &file);
    if (result < 0)
        return error_set_errno(error, result, "cannot write to %s", call.scratch);
    if (!*head.text && git_run(call, WORDS("mktree"), error) < 0)
        return -1;
    buffer_truncate(&tree, strcspn(buffer_text(&tree), "\n"));
    const char *base = *head.text ? head.text : buffer_text(&tree);
    call.output = &names;
    if (git_run(call, WORDS("diff-index", "--cached", "--name-only", "-z", base), error) < 0)
        return -1;
    for (const char *path = NULL; (path = argz_next(names.data, names.size, path));) {
        if (!git_stages(dir, path))
            continue;
        const struct git_index_entry *entry = git_index_find(&staging->merged, path);
        const struct change *change = git_working_change(dir, path);
        bool is_in_patch = change && change_is_real(change) && !change->is_ignored && !change->masking &&
                           (entry ? git_stages_working_file(dir, entry) : change->kind == CHANGE_DELETED);
        git_page_heading(page, "  staged  %s%s", path, is_in_patch ? "" : " (not as in the working tree)");
        if (!is_in_patch && page->style.has_patches)
            strings_add(&alone, path);
    }
    call.output = NULL;
    return show_staged_paths(page, call, base, &alone, error);
}

static void describe_new_settings(const struct git_page *page, struct git_dir *repository)
{
    AUTO_BUFFER struct buffer config = { 0 };

    git_harmless_settings(repository, &config);
    git_page_heading(page, "  a new repository, with these settings:");
    git_page_text(page, buffer_slice(&config));
}

static int describe_repository(const struct git_page *page, struct git_dir *repository, struct error *error)
{
    for_each_checkout(dir, repository) {
        if (!git_load(dir, false))
            continue;
        if (git_is_repository(dir) || !dir->is_on_host || git_has_moves(dir))
            git_page_heading(page, "git %s %s", git_is_repository(dir) ? "repository" : "worktree",
                             git_shown_path(dir).text);
        describe_refs(page, dir);
    }
    if (git_changes_shallow(repository))
        git_page_heading(page, "  the depth of its history changes");
    if (!repository->is_on_host && page->style.has_patches)
        describe_new_settings(page, repository);
    if (git_quarantine_open(repository, error) < 0)
        return -1;
    for_each_checkout(dir, repository)
        if (git_load(dir, false) && describe_index(page, dir, error) < 0)
            return -1;
    if (describe_branches(page, repository, error) < 0 || describe_commits(page, repository, error) < 0)
        return -1;
    return page->style.has_patches ? describe_other_objects(page, repository, error) : 0;
}

bool git_describe(struct change_set *set, FILE *out, struct git_style style)
{
    AUTO_BUFFER struct buffer path = { 0 };
    const struct git_page page = { out, style };
    struct error error;
    bool is_whole = true;

    git_judge(set);
    for_each_git_dir(dir, set) {
        if (git_is_repository(dir) && git_is_selected(dir) && git_has_work(dir) &&
            describe_repository(&page, dir, &error) < 0) {
            fflush(out);
            say("cannot show the commits of %s: %s", git_shown_path(dir).text, error.message);
            is_whole = false;
        }
    }
    for_each_change(change, set)
        if (change->is_selected && git_is_foreign(change))
            git_page_heading(&page, "never lands, since git does not know it: %s", change_path(change, &path));
    return is_whole;
}

static json_t *json_from_value(const char *value)
{
    return json_from_text(*value ? value : NULL);
}

static int add_ref(json_t *refs, struct git_dir *dir, const struct git_move *move)
{
    return json_array_append_new(refs, json_pack("{s:o, s:o, s:s, s:o, s:o, s:o}", "repository",
                                                 json_from_text(git_shown_path(dir).text), "name",
                                                 json_from_text(move->name), "kind", kind_of(move), "old",
                                                 json_from_value(move->host), "new", json_from_value(move->to),
                                                 "conflict", json_from_text(move->refusal ?: dir->outer->refusal)));
}

static int add_refs(json_t *refs, struct git_dir *dir)
{
    const struct git_moves *moves = dir->moves;
    int result = 0;

    for_each_move(move, dir)
        result |= move->is_done ? 0 : add_ref(refs, dir, move);
    for (size_t index = 0; index < moves->stashed.count; index++)
        result |= add_ref(
            refs, dir,
            &(struct git_move){ GIT_STASH, .to = git_stash_object(moves->stashed.items[index]).text, .host = "" });
    for (size_t index = 0; index < moves->dropped.count; index++)
        result |=
            add_ref(refs, dir,
                    &(struct git_move){ GIT_STASH, .to = "", .host = git_stash_object(moves->dropped.items[index]).text,
                                        .refusal = moves->stash_refusal });
    return result;
}

/* A repository that cannot be read has a `conflict` that says so. */
static int add_commits(json_t *commits, struct git_dir *repository)
{
    AUTO_BUFFER struct buffer revisions = { 0 }, log = { 0 };
    struct error error;

    if (git_quarantine_open(repository, &error) < 0)
        return 0;
    list_new_commits(repository, false, &revisions);
    if (!revisions.size ||
        git_run(git_in_quarantine(repository, &revisions, &log),
                WORDS("log", "--stdin", "--topo-order", "--reverse", "-z", "--format=%H%n%an <%ae>%n%s%n%B"),
                &error) < 0)
        return 0;
    for (char *next = log.data, *rest; (rest = next) && rest < log.data + log.size;) {
        next += strlen(next) + 1;
        const char *name = strsep(&rest, "\n"), *author = strsep(&rest, "\n"), *subject = strsep(&rest, "\n");
        if (json_array_append_new(commits, json_pack("{s:o, s:o, s:o, s:o, s:o}", "repository",
                                                     json_from_text(git_shown_path(repository).text), "id",
                                                     json_from_text(name), "author", json_from_text(author), "subject",
                                                     json_from_text(subject), "message", json_from_text(rest))) < 0)
            return -1;
    }
    return 0;
}

int git_describe_in_json(struct change_set *set, json_t *object)
{
    json_t *refs = json_ensure_member(object, "refs", json_array);
    json_t *commits = json_ensure_member(object, "commits", json_array);

    if (!refs || !commits)
        return -ENOMEM;
    git_judge(set);
    for_each_git_dir(dir, set)
        if (git_is_selected(dir) && git_load(dir, false) &&
            (add_refs(refs, dir) < 0 || (git_is_repository(dir) && git_has_work(dir) && add_commits(commits, dir) < 0)))
            return -ENOMEM;
    return 0;
}
