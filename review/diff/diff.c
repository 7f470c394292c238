/* Held changes as a patch, a table or JSON. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "review/diff/folding.h"
#include "review/diff/git_filters.h"
#include "review/diff/line_count.h"
#include "review/diff/moves.h"
#include "review/diff/notes.h"
#include "review/diff/patch.h"
#include "review/git/git.h"
#include "review/masking.h"
#include "review/progress.h"
#include "review/review.h"
#include "review/risk/risk.h"
#include "review/seen.h"
#include "review/selection.h"
#include "support/json.h"
#include "support/pager.h"
#include "support/say.h"
#include "support/strings.h"

#define JSON_VERSION 1
#define STAT_PATH_COLUMNS 50
/* Lines about the files of git directories, other than warnings, before the rest are only counted. */
#define MOST_GIT_NOTES 100

static bool is_shown(const struct change *change)
{
    return change->is_selected && !change->is_folded;
}

static bool is_in_patch(const struct change *change)
{
    return is_shown(change) && change_is_real(change) && !change->git_path && patch_can_say(change);
}

/* A rename is written where its new name comes. */
static bool has_own_patch(const struct change *change)
{
    return is_in_patch(change) && (!change->moved || change_moved_from(change));
}

/* A hook, or settings. `git apply` would refuse its path, so its patch is only for reading. */
static bool is_git_text(const struct change *change)
{
    return is_shown(change) && change_is_real(change) && change->git_path && !git_lands_with_directory(change) &&
           patch_can_say(change) &&
           (change->risk ||
            (change->host.st_mode && (path_is_risky(change) || strcmp(change->git_path, "info/exclude") == 0)));
}

static const char *type_name(const struct change *change)
{
    mode_t mode = change->kind == CHANGE_DELETED ? change->held->base.mode : change_mode(change);

    if (S_ISDIR(mode))
        return "directory";
    if (S_ISLNK(mode))
        return "link";
    return S_ISREG(mode) ? "file" : "special";
}

static json_t *describe_harm_to_secrets(const struct change *change)
{
    AUTO_BUFFER struct buffer harm = { 0 };

    if (!change_alters_secrets(change))
        return json_null();
    masking_describe(change, &harm);
    return json_from_text(buffer_text(&harm));
}

static json_t *changes_as_json(const struct change_set *set, bool in_full)
{
    AUTO_JSON json_t *list = json_array();
    AUTO_BUFFER struct buffer path = { 0 };

    for_each_change(change, set) {
        if (!change->is_selected || !change_is_listed(change))
            continue;
        json_t *entry = json_pack("{s:o, s:s}", "path", json_from_text(change_path(change, &path)), "kind",
                                  change_kind_name(change));
        if (json_array_append_new(list, entry) < 0)
            return NULL;
        if (in_full && json_object_update_new(
                           entry, json_pack("{s:s, s:s?, s:s?, s:o, s:b}", "type", type_name(change), "conflict",
                                            change->conflict, "runs_on_host", change->risk, "alters_secrets",
                                            describe_harm_to_secrets(change), "ignored", change->is_ignored)) < 0)
            return NULL;
    }
    return TAKE(list);
}

json_t *review_list_changes(const struct sandbox_state *state, uint32_t also)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    struct error error;

    return change_set_load(&set, state, also, &error) < 0 ? NULL : changes_as_json(&set, false);
}

static int print_json(struct change_set *set)
{
    git_judge(set);
    AUTO_JSON json_t *whole =
        json_pack("{s:i, s:o, s:o, s:o}", "version", JSON_VERSION, "name", json_from_text(set->state->name),
                  "workspace", json_from_text(set->state->workspace), "changes", changes_as_json(set, true));
    return json_print(git_describe_in_json(set, whole) < 0 ? NULL : TAKE(whole));
}

/* All that is not in the patch; see note(). Only an agent gets no description of repositories. Returns an exit status.
 */
static int note_the_rest(FILE *out, const struct change_set *set, bool is_for_agent)
{
    AUTO_BUFFER struct buffer path = { 0 };
    size_t in_git = 0, touched = 0;

    fflush(stdout);
    for_each_change(change, set) {
        touched +=
            is_shown(change) && change->kind == CHANGE_TOUCHED && !change->git_path && !change->alters_attributes;
        if (!is_shown(change) || !change_is_listed(change) || is_in_patch(change) || (change->is_gits && !is_for_agent))
            continue;
        if (!change->git_path || ++in_git <= MOST_GIT_NOTES)
            note(out, "not in the patch: %s %s%s", change_kind_name(change), change_path(change, &path),
                 strcmp(type_name(change), "directory") == 0 ? "/" : "");
    }
    if (in_git > MOST_GIT_NOTES)
        note(out, "not in the patch: %zu more in git directories, which `agentsentry diff --json` lists",
             in_git - MOST_GIT_NOTES);
    if (touched)
        note(out, "not in the patch: new times on %zu file%s whose content is the same", touched, plural(touched));
    int result = folding_note(out, set);
    if (result < 0)
        note(out, "cannot list the ignored files: out of memory");
    for_each_change(change, set)
        if (is_shown(change))
            note_details(out, set, change);
    for_each_change(change, set)
        if (is_shown(change))
            note_warnings(out, change);
    return result < 0;
}

/* Returns an exit status. */
static int say_left_out(const struct change *change, int result)
{
    AUTO_BUFFER struct buffer path = { 0 };
    char text[64];
    const char *cause = result == -EFBIG     ? "too large for a patch; `agentsentry apply` lands it"
                        : result == -ELIBACC ? "a binary patch needs libz.so.1; install zlib1g"
                                             : errno_text(result, text);

    fflush(stdout);
    note(NULL, "cannot show %s: %s", change_path(change, &path), cause);
    return 1;
}

/* Returns whether the change is one of a renamed folder's files, which get one line together. */
static bool note_folder_move(FILE *out, struct folder_move *move, const struct change *change)
{
    AUTO_BUFFER struct buffer from = { 0 }, to = { 0 };
    bool is_covered = folder_move_covers(move, change);

    if (is_covered && change == move->first)
        note(out, "renamed %s/ to %s/, with %zu unchanged files", change_path(move->from, &from),
             change_path(move->to, &to), move->count);
    return is_covered;
}

static int print_for_reading(const struct change_set *set, struct patch_style style)
{
    struct folder_move move = { 0 };
    int status = 0;

    for_each_change(change, set) {
        if (ferror(stdout) || !(has_own_patch(change) || is_git_text(change)) ||
            note_folder_move(stdout, &move, change))
            continue;
        int result = patch_write(stdout, change, style);
        if (result < 0)
            status = say_left_out(change, result);
    }
    return status;
}

/* What the patch for git cannot carry, or carries unreadably, goes to standard error. */
static int write_for_git(const struct change *change, const struct git_filters *filters, struct progress *progress)
{
    AUTO_BUFFER struct buffer path = { 0 };
    struct blob_name name;
    struct patch_style style = { .is_sha256 = filters->is_sha256 };
    int result = 0;

    if (has_own_patch(change)) {
        if (!change_has_same_content(change) &&
            git_filters_name_old(filters, change_moved_from(change) ?: change, &name))
            style.filtered_old = &name;
        result = patch_write(stdout, change, style);
    }
    if (result == 0 && !style.filtered_old && !is_git_text(change))
        return 0;
    progress_clear(progress);
    fflush(stdout);
    if (result == PATCH_HAS_INVISIBLE)
        note(NULL, "invisible characters in %s; `agentsentry diff` spells them out on a terminal",
             change_path(change, &path));
    if (result != 0)
        return MIN(result, 0);
    if (style.filtered_old)
        note(NULL, "%s is under a filter of git's, so the patch has it whole, in binary; it reads:",
             change_path(change, &path));
    return patch_write(stderr, change, patch_style_for_reading(STDERR_FILENO));
}

static int print_for_git(const struct change_set *set)
{
    CLEANUP(git_filters_free) struct git_filters filters = { 0 };
    AUTO_PROGRESS struct progress progress = progress_start("writing", set->count);
    int status = 0;

    if (git_filters_find(&filters, set) < 0) {
        say("out of memory");
        return EXIT_OUR_FAILURE;
    }
    for_each_change(change, set) {
        int result = write_for_git(change, &filters, &progress);
        if (result < 0)
            status = say_left_out(change, result);
        progress_step(&progress);
    }
    return status;
}

/* The first column of --stat. */
static const char *stat_name(const struct change *change, const struct folder_move *move, struct buffer *name)
{
    AUTO_BUFFER struct buffer from = { 0 }, to = { 0 };

    buffer_truncate(name, 0);
    if (move)
        buffer_format(name, "%s/ => %s/", change_path(move->from, &from), change_path(move->to, &to));
    else if (change->moved)
        buffer_format(name, "%s => %s", change_path(change->moved, &from), change_path(change, &to));
    else
        change_path(change, name);
    return buffer_text(name);
}

static void print_stat_line(const struct change *change, const struct folder_move *move, struct line_count count,
                            size_t width)
{
    AUTO_BUFFER struct buffer name = { 0 };

    putchar(' ');
    size_t written = patch_write_readable_path(stdout, stat_name(change, move, &name));
    printf("%*s | %-8s ", (int)(width - MIN(written, width)), "", change->moved ? "renamed" : change_kind_name(change));
    if (move) {
        printf("%zu files\n", move->count);
    } else if (S_ISLNK(change_mode(change))) {
        fputs("link to ", stdout);
        patch_write_readable_path(stdout, change->held->link_text);
        putchar('\n');
    } else if (count.is_binary) {
        puts("binary");
    } else {
        printf("+%zu -%zu\n", count.insertions, count.deletions);
    }
}

static size_t stat_width(const struct change_set *set)
{
    AUTO_BUFFER struct buffer name = { 0 };
    struct folder_move move = { 0 };
    size_t width = 0;

    for_each_change(change, set) {
        if (!has_own_patch(change))
            continue;
        size_t length = strlen(stat_name(change, folder_move_covers(&move, change) ? &move : NULL, &name));
        width = MAX(width, MIN(length, STAT_PATH_COLUMNS));
    }
    return width;
}

static int print_stat(const struct change_set *set)
{
    size_t files = 0, insertions = 0, deletions = 0, width = stat_width(set);
    struct folder_move move = { 0 };
    int status = 0;

    for_each_change(change, set) {
        struct line_count count;
        if (!has_own_patch(change))
            continue;
        int result = line_count_measure(change, &count);
        if (result < 0) {
            status = say_left_out(change, result);
            continue;
        }
        bool is_covered = folder_move_covers(&move, change);
        if (!is_covered || change == move.first)
            print_stat_line(change, is_covered ? &move : NULL, count, width);
        files++;
        insertions += count.insertions;
        deletions += count.deletions;
    }
    if (files)
        printf(" %zu file%s changed, %zu insertion%s(+), %zu deletion%s(-)\n", files, plural(files), insertions,
               plural(insertions), deletions, plural(deletions));
    return status;
}

static int print_changes(struct change_set *set, const struct review_request *request)
{
    bool is_terminal = isatty(STDOUT_FILENO);
    struct patch_style style = patch_style_for_reading(STDOUT_FILENO);
    int git_stream = is_terminal ? STDOUT_FILENO : STDERR_FILENO;
    const struct git_style git_style = { isatty(git_stream) ? patch_style_for_reading(git_stream)
                                                            : (struct patch_style){ 0 },
                                         request->form != DIFF_STAT, request->is_for_all };

    pager_start();
    int status = !git_describe(set, is_terminal ? stdout : stderr, git_style);
    if (request->form == DIFF_STAT)
        status |= print_stat(set);
    else
        status |= is_terminal ? print_for_reading(set, style) : print_for_git(set);
    status |= note_the_rest(NULL, set, false);
    if (!request->paths && !request->has_step)
        note_home(NULL, set);
    if (is_terminal && change_set_count(set).total == 0)
        review_say_nothing_is_held();
    return pager_finish(status);
}

int review_diff(const struct sandbox_state *state, const struct review_request *request)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    struct error error;
    int result = request->has_step ? change_set_load_step(&set, state, request->step, &error)
                                   : change_set_load(&set, state, 0, &error);

    if (result < 0 || select_paths(&set, request, &error) < 0)
        return say_failure(&error);
    bool is_damaged = holdings_say_damage(set.holdings);
    for_each_change(change, &set)
        if (is_shown(change) && change_is_real(change) && !change_verify(change))
            is_damaged = true;
    moves_pair(&set);
    /* Before it is shown, since the reader may quit the pager. */
    seen_remember(&set, !request->paths && !request->has_step);
    return (request->form == DIFF_JSON ? print_json(&set) : print_changes(&set, request)) ?: is_damaged;
}

int review_write_patch(const struct sandbox_state *state, FILE *out, struct error *error)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    AUTO_BUFFER struct buffer path = { 0 };
    struct folder_move move = { 0 };

    if (change_set_load(&set, state, 0, error) < 0)
        return -1;
    moves_pair(&set);
    for_each_change(change, &set) {
        if ((has_own_patch(change) || is_git_text(change)) && !note_folder_move(out, &move, change) &&
            (change->conflict || patch_write(out, change, (struct patch_style){ .is_for_reading = true }) < 0))
            note(out, "%s: %s", change_kind_name(change), change_path(change, &path));
    }
    note_the_rest(out, &set, true);
    return 0;
}
