#include "review/apply/hunks.h"

#include <ctype.h>
#include <unistd.h>

#include "base/memory.h"
#include "review/diff/moves.h"
#include "review/diff/notes.h"
#include "review/diff/patch.h"
#include "review/diff/versions.h"
#include "review/git/git.h"
#include "review/selection.h"
#include "review/ties.h"
#include "secrets/text/slice.h"
#include "support/say.h"

#define HELP                                            \
    "y - apply this\n"                                  \
    "n - leave this held\n"                             \
    "q - leave this and all the rest held\n"            \
    "a - apply this and the rest of the file\n"         \
    "d - leave this and the rest of the file held\n"    \
    "s - split this hunk, where it has several parts\n" \
    "? - show this help\n"

struct dialogue {
    struct change_set *set;
    struct patch_style style;
    bool *is_answered; /* for each change */
    bool has_quit;
    char rest_of_file; /* 'y' or 'n' once the user has answered for all of it */
};

/* A text that is being put together from the hunks that were taken. */
struct choice {
    struct lines old, new;
    struct buffer text;
    size_t copied; /* how many of the old lines have been dealt with */
    bool has_taken, has_left;
};

static void choice_free(struct choice *choice)
{
    lines_free(&choice->old);
    lines_free(&choice->new);
    buffer_free(&choice->text);
}

/* The first character of a line, in lower case. */
static int read_answer(void)
{
    int answer = 0;

    fflush(stdout);
    for (int next; (next = getchar()) != '\n';) {
        if (next == EOF)
            return answer ?: EOF;
        answer = answer || isspace(next) ? answer : tolower(next);
    }
    return answer;
}

static bool is_asking(const struct dialogue *dialogue)
{
    return !dialogue->has_quit && !dialogue->rest_of_file;
}

/* Gives 'y', 'n' or, if `may_split`, 's'. */
static int ask(struct dialogue *dialogue, const char *subject, bool may_split)
{
    while (is_asking(dialogue)) {
        printf("Apply %s [y,n,q,a,d%s,?]? ", subject, may_split ? ",s" : "");
        int answer = read_answer();
        if (answer == EOF || !isatty(STDIN_FILENO))
            putchar('\n');
        if (answer == 'y' || answer == 'n' || (answer == 's' && may_split))
            return answer;
        if (answer == 'a' || answer == 'd')
            dialogue->rest_of_file = answer == 'a' ? 'y' : 'n';
        else if (answer == 'q' || answer == EOF)
            dialogue->has_quit = true;
        else if (answer)
            fputs(HELP, stdout);
    }
    return dialogue->has_quit ? 'n' : dialogue->rest_of_file;
}

static void append_lines(struct buffer *text, const struct lines *lines, size_t start, size_t end)
{
    for (size_t index = start; index < end; index++)
        buffer_append(text, lines->items[index].start, lines->items[index].size);
}

static void settle_hunk(struct choice *choice, struct hunk hunk, bool is_taken)
{
    choice->has_taken |= is_taken;
    choice->has_left |= !is_taken;
    if (!is_taken)
        return;
    append_lines(&choice->text, &choice->old, choice->copied, hunk.start.old);
    append_lines(&choice->text, &choice->new, hunk.start.new, hunk.end.new);
    choice->copied = hunk.end.old;
}

static int ask_about_hunk(struct dialogue *dialogue, struct choice *choice, struct hunk hunk)
{
    struct hunk part = { .end = hunk.start };

    if (is_asking(dialogue) && patch_write_hunk(stdout, &choice->old, &choice->new, hunk, dialogue->style) < 0)
        return -ENOMEM;
    hunk_find_next(&choice->old, &choice->new, 0, &part);
    int answer = ask(dialogue, "this hunk", part.end.old != hunk.end.old);
    if (answer != 's') {
        settle_hunk(choice, hunk, answer == 'y');
        return 0;
    }
    do {
        if (ask_about_hunk(dialogue, choice, part) < 0)
            return -ENOMEM;
    } while (part.end.old != hunk.end.old && hunk_find_next(&choice->old, &choice->new, 0, &part));
    return 0;
}

static void note_change(const struct dialogue *dialogue, const struct change *change)
{
    note_details(stdout, dialogue->set, change);
    note_warnings(stdout, change);
}

static int ask_about_hunks(struct dialogue *dialogue, struct change *change, const struct versions *versions)
{
    CLEANUP(choice_free) struct choice choice = { 0 };
    bool changes_mode = versions->old.mode != versions->new.mode;

    if (versions_compare(versions, &choice.old, &choice.new) < 0 ||
        patch_write_heading(stdout, change, versions, dialogue->style) < 0)
        return -ENOMEM;
    note_change(dialogue, change);
    bool takes_mode = changes_mode && ask(dialogue, "this change of mode", false) == 'y';
    for (struct hunk hunk = { 0 }; hunk_find_next(&choice.old, &choice.new, 2 * HUNK_CONTEXT, &hunk);)
        if (ask_about_hunk(dialogue, &choice, hunk) < 0)
            return -ENOMEM;
    change->is_selected = choice.has_taken || takes_mode;
    if (!change->is_selected || (!choice.has_left && takes_mode == changes_mode))
        return 0;
    append_lines(&choice.text, &choice.old, choice.copied, choice.old.count);
    if (!buffer_extend(&choice.text, 0))
        return -ENOMEM;
    change->chosen = choice.text;
    choice.text = (struct buffer){ 0 };
    if (changes_mode && !takes_mode)
        change->merged_mode = versions->old.mode;
    return 0;
}

static void show_whole(const struct dialogue *dialogue, const struct change *change)
{
    AUTO_BUFFER struct buffer path = { 0 };

    if (change->moved && !change_moved_from(change))
        return;
    if (!change_is_real(change) || !patch_can_say(change) || patch_write(stdout, change, dialogue->style) < 0)
        note(stdout, "%s: %s", change_kind_name(change), change_path(change, &path));
    note_change(dialogue, change);
}

/* A placeholder gets its secret back only as the whole file lands. */
static bool may_have_hunks(const struct change *change)
{
    return change->kind == CHANGE_MODIFIED && S_ISREG(change->host.st_mode) && S_ISREG(change_mode(change)) &&
           !change->masking && !change->tied && !change->git_path;
}

static void take_answer(struct dialogue *dialogue, struct change *change, bool is_taken)
{
    dialogue->is_answered[change - dialogue->set->changes] = true;
    change->is_selected &= is_taken;
    change->is_named |= is_taken;
}

static int ask_about_change(struct dialogue *dialogue, struct change *change)
{
    AUTO_VERSIONS struct versions versions = NO_VERSIONS;

    if (may_have_hunks(change) && versions_load(&versions, change) == 0 && !versions_are_binary(&versions) &&
        !slice_equals(buffer_slice(&versions.old.content), buffer_slice(&versions.new.content))) {
        int result = ask_about_hunks(dialogue, change, &versions);
        take_answer(dialogue, change, change->is_selected);
        return result;
    }
    show_whole(dialogue, change);
    for_each_tied(other, change) show_whole(dialogue, other);
    bool is_taken = ask(dialogue, change->tied && !change->moved ? "these changes" : "this change", false) == 'y';
    take_answer(dialogue, change, is_taken);
    for_each_tied(other, change) take_answer(dialogue, other, is_taken);
    return 0;
}

/* Its hooks and settings are questions of their own. */
static void ask_about_git_directory(struct dialogue *dialogue, struct change *first)
{
    size_t count = 0;

    for_each_change(change, dialogue->set)
        count += git_land_together(first, change) && change->is_selected && change_is_listed(change);
    note(stdout, "%zu change%s in the git directory %s, as `agentsentry diff` tells", count, plural(count),
         git_shown_directory(first).text);
    bool is_taken = ask(dialogue, "them", false) == 'y';
    for_each_change(change, dialogue->set)
        if (git_land_together(first, change))
            take_answer(dialogue, change, is_taken);
}

/* What lies in a new folder would bring that along, although it was refused. */
static bool needs_refused_folder(const struct change *change)
{
    for (const struct change *above = change->parent; above && !S_ISDIR(above->host.st_mode); above = above->parent)
        if (change_is_listed(above) && !above->is_selected)
            return true;
    return false;
}

static bool is_worth_asking(const struct change *change)
{
    return change_is_listed(change) || (change->kind == CHANGE_TOUCHED && change->held->xattrs_size);
}

static int take_turn(struct dialogue *dialogue, struct change *change)
{
    dialogue->rest_of_file = 0;
    if (!change->is_selected || change->is_folded || dialogue->is_answered[change - dialogue->set->changes])
        return 0;
    if (dialogue->has_quit || needs_refused_folder(change)) {
        change->is_selected &= change->kind == CHANGE_NONE;
        return 0;
    }
    if (!is_worth_asking(change))
        note_details(stdout, dialogue->set, change);
    else if (git_lands_with_directory(change))
        ask_about_git_directory(dialogue, change);
    else
        return ask_about_change(dialogue, change);
    return 0;
}

int hunks_choose(struct change_set *set, struct error *error)
{
    AUTO_FREE bool *is_answered = mem_alloc_array(set->count + 1, sizeof(*is_answered));
    struct dialogue dialogue = { set, patch_style_for_reading(STDOUT_FILENO), is_answered };
    int result = is_answered ? 0 : -ENOMEM;

    moves_pair(set);
    for_each_change(change, set)
        result = result ?: take_turn(&dialogue, change);
    if (result < 0)
        return error_set(error, "out of memory");
    return fflush(stdout) == 0 ? 0 : error_set_errno(error, errno, "nothing was applied: cannot write the questions");
}
