#include "review/hidden.h"

#include <search.h>
#include <string.h>

#include "policy/path_text.h"
#include "support/files.h"

#define NOTE_NAME "hidden"
#define LARGEST_NOTE (64 * MIB)

static int read_note(const struct sandbox_state *state, char path[static PATH_MAX], struct buffer *note)
{
    path_text_join(path, state->folder, NOTE_NAME);

    int result = read_whole_file(path, LARGEST_NOTE, note);
    return result == -ENOENT ? 0 : result;
}

static const char *next_rule(const struct buffer *note, const char *rule)
{
    const char *next = rule ? rule + strlen(rule) + 1 : buffer_text(note);

    return next < buffer_text(note) + note->size && *next ? next : NULL;
}

static int compare_rules(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void keep_rule(void *rule)
{
}

static void forget_rules(void **tree)
{
    tdestroy(*tree, keep_rule);
}

int hidden_remember(const struct sandbox_state *state, const struct policy *policy)
{
    AUTO_BUFFER struct buffer note = { 0 }, added = { 0 };
    CLEANUP(forget_rules) void *noted = NULL;
    char path[PATH_MAX];
    int result = read_note(state, path, &note);

    if (result < 0)
        return result;
    for (const char *rule = NULL; (rule = next_rule(&note, rule));)
        if (!tsearch(rule, &noted, compare_rules))
            return -ENOMEM;
    for (const struct policy_hide *hide = policy->hides; hide < policy->hides + policy->hide_count; hide++) {
        size_t start = added.size;

        if (!hide->is_glob && !path_text_beneath(hide->pattern, state->workspace))
            continue;
        buffer_format(&added, "%c%s", hide->is_glob ? 'g' : 'p', hide->pattern);
        buffer_append_char(&added, '\0');
        if (added.failed)
            return -ENOMEM;
        if (tfind(added.data + start, &noted, compare_rules))
            buffer_truncate(&added, start);
    }
    if (!added.size)
        return 0;
    buffer_append(&note, added.data, added.size);
    return note.failed ? -ENOMEM : replace_file(path, note.data, note.size);
}

int hidden_recall(const struct sandbox_state *state, struct policy *rules)
{
    AUTO_BUFFER struct buffer note = { 0 };
    char path[PATH_MAX];
    int result = read_note(state, path, &note);

    for (const char *rule = NULL; result == 0 && (rule = next_rule(&note, rule));)
        result = policy_add_hide(rules, POLICY_HIDE_FLAG, rule[0] == 'g', rule + 1);
    return result;
}
