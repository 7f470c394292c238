/* Held changes as a patch, a table or JSON. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "review/masking.h"
#include "review/patch.h"
#include "review/progress.h"
#include "review/review.h"
#include "review/selection.h"
#include "support/json.h"
#include "support/say.h"
#include "support/strings.h"

#define JSON_VERSION 1
#define STAT_PATH_COLUMNS 50
/* Lines about what is outside the patch, other than warnings, before the rest are only counted. */
#define MOST_NOTES 100

static bool is_shown(const struct change *change)
{
    return change->is_selected && change_is_listed(change);
}

static bool is_in_patch(const struct change *change)
{
    return change->is_selected && change_is_real(change) && !change->git_path && patch_can_say(change);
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
        if (!is_shown(change))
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

json_t *review_list_changes(const struct sandbox_state *state, const struct held_run *const *runs)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    struct error error;

    return change_set_load(&set, state, runs, &error) < 0 ? NULL : changes_as_json(&set, false);
}

static int print_json(const struct sandbox_state *state, const struct change_set *set)
{
    return json_print(json_pack("{s:i, s:o, s:o, s:o}", "version", JSON_VERSION, "name", json_from_text(state->name),
                                "workspace", json_from_text(state->workspace), "changes", changes_as_json(set, true)));
}

/* A loose object or a pack. Their names tell a reader nothing, unlike those under objects/info. */
static bool is_git_object(const char *git_path)
{
    return after_prefix(git_path, "objects/") && !after_prefix(git_path, "objects/info");
}

/* A placeholder looks the same whether or not its secret will come back, so a patch cannot say this. */
static bool describe_secrets(const struct change_set *set, const struct change *change, struct buffer *note)
{
    AUTO_BUFFER struct buffer path = { 0 };

    buffer_truncate(note, 0);
    if (change_alters_secrets(change)) {
        buffer_format(note, "lands only if named: %s, which would ", change_path(change, &path));
        masking_describe(change, note);
        buffer_append_text(note, change_drops_secrets(change) ? "; the secret will not be carried over" : "");
    } else if (change_lands_placeholders(set, change)) {
        buffer_format(note, "%s will land with placeholders: " PLACEHOLDERS_STAY, change_path(change, &path));
    }
    return note->size > 0;
}

static void say_notes(const struct change_set *set)
{
    AUTO_BUFFER struct buffer path = { 0 }, note = { 0 };
    size_t notes = 0, objects = 0;

    fflush(stdout);
    for_each_change(change, set) {
        if (!is_shown(change) || is_in_patch(change))
            continue;
        if (change->git_path && change->kind == CHANGE_ADDED && is_git_object(change->git_path))
            objects++;
        else if (++notes <= MOST_NOTES)
            say("not in the patch: %s %s%s", change_kind_name(change), change_path(change, &path),
                strcmp(type_name(change), "directory") == 0 ? "/" : "");
    }
    if (objects)
        say("not in the patch: added %zu file%s under .git/objects/", objects, plural(objects));
    if (notes > MOST_NOTES)
        say("not in the patch: %zu more, which `agentsentry diff --json` lists", notes - MOST_NOTES);
    for_each_change(change, set) {
        if (change->is_selected && change->conflict)
            say("conflict: %s: %s", change_path(change, &path), change->conflict);
        if (change->is_selected && change->risk)
            say("would run on the host: %s (%s)", change_path(change, &path), change->risk);
        if (change->is_selected && describe_secrets(set, change, &note))
            say("%s", buffer_text(&note));
    }
}

static void say_left_out(const struct change *change, int result)
{
    AUTO_BUFFER struct buffer path = { 0 };
    char text[64];
    const char *cause = result == -EFBIG     ? "too large for a patch; `agentsentry apply` lands it"
                        : result == -ELIBACC ? "a binary patch needs libz.so.1; install zlib1g"
                                             : errno_text(result, text);

    say("cannot show %s: %s", change_path(change, &path), cause);
}

static int print_patch(const struct change_set *set)
{
    bool is_terminal = isatty(STDOUT_FILENO);
    const char *no_colour = getenv("NO_COLOR");
    const struct patch_style style = { .is_coloured = is_terminal && !(no_colour && *no_colour),
                                       .is_for_reading = is_terminal };
    AUTO_PROGRESS struct progress progress = progress_start("writing", set->count);
    int status = 0;

    for_each_change(change, set) {
        int result = is_in_patch(change) ? patch_write(stdout, change, style) : 0;
        if (result < 0) {
            progress_clear(&progress);
            say_left_out(change, result);
            status = 1;
        }
        if (!is_terminal)
            progress_step(&progress);
    }
    return status;
}

static int print_stat(const struct change_set *set)
{
    AUTO_BUFFER struct buffer path = { 0 };
    size_t files = 0, insertions = 0, deletions = 0, width = 0;
    int status = 0;

    for_each_change(change, set) {
        size_t length = is_in_patch(change) ? strlen(change_path(change, &path)) : 0;
        width = MAX(width, MIN(length, STAT_PATH_COLUMNS));
    }
    for_each_change(change, set) {
        struct patch_size size;
        if (!is_in_patch(change))
            continue;
        int result = patch_measure(change, &size);
        if (result < 0) {
            say_left_out(change, result);
            status = 1;
            continue;
        }
        putchar(' ');
        size_t written = patch_write_readable_path(stdout, change_path(change, &path));
        printf("%*s | %-8s ", (int)(width - MIN(written, width)), "", change_kind_name(change));
        if (size.is_binary)
            puts("binary");
        else
            printf("+%zu -%zu\n", size.insertions, size.deletions);
        files++;
        insertions += size.insertions;
        deletions += size.deletions;
    }
    if (files)
        printf(" %zu file%s changed, %zu insertion%s(+), %zu deletion%s(-)\n", files, plural(files), insertions,
               plural(insertions), deletions, plural(deletions));
    return status;
}

int review_diff(const struct sandbox_state *state, enum diff_form form, char **paths)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    struct error error;

    if (change_set_load(&set, state, NULL, &error) < 0 || select_paths(&set, paths, &error) < 0)
        return say_failure(&error);
    if (form == DIFF_JSON)
        return print_json(state, &set);

    int status = form == DIFF_STAT ? print_stat(&set) : print_patch(&set);
    say_notes(&set);
    if (change_set_count(&set).total == 0 && isatty(STDOUT_FILENO))
        review_say_nothing_is_held();
    return finish_output(status);
}

int review_write_patch(const struct sandbox_state *state, FILE *out, struct error *error)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    AUTO_BUFFER struct buffer path = { 0 }, note = { 0 };

    if (change_set_load(&set, state, NULL, error) < 0)
        return -1;
    for_each_change(change, &set) {
        if (!change_is_listed(change))
            continue;
        if (describe_secrets(&set, change, &note)) {
            buffer_truncate(&path, 0);
            buffer_append_printable(&path, note.data, note.size);
            fprintf(out, "# %s\n", buffer_text(&path));
        }
        if (is_in_patch(change) && !change->conflict &&
            patch_write(out, change, (struct patch_style){ .is_for_reading = true }) == 0)
            continue;
        fprintf(out, "# %s: ", change_kind_name(change));
        patch_write_readable_path(out, change_path(change, &path));
        fprintf(out, "%s%s\n", change->conflict ? ": " : "", change->conflict ? change->conflict : "");
    }
    return 0;
}
