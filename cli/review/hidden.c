#include "cli/review/hidden.h"

#include <string.h>

#include "cli/support/files.h"
#include "policy/path_text.h"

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

static bool is_noted(const struct buffer *note, const struct policy_hide *hide)
{
    for (const char *rule = NULL; (rule = next_rule(note, rule));)
        if ((rule[0] == 'g') == hide->is_glob && strcmp(rule + 1, hide->pattern) == 0)
            return true;
    return false;
}

int hidden_remember(const struct sandbox_state *state, const struct policy *policy)
{
    AUTO_BUFFER struct buffer note = { 0 };
    char path[PATH_MAX];
    int result = read_note(state, path, &note);
    size_t earlier_size = note.size;

    for (const struct policy_hide *hide = policy->hides; hide < policy->hides + policy->hide_count; hide++) {
        if ((hide->is_glob || path_text_beneath(hide->pattern, state->workspace)) && !is_noted(&note, hide)) {
            buffer_format(&note, "%c%s", hide->is_glob ? 'g' : 'p', hide->pattern);
            buffer_append_char(&note, '\0');
        }
    }
    if (result < 0 || note.failed)
        return result < 0 ? result : -ENOMEM;
    return note.size > earlier_size ? replace_file(path, note.data, note.size) : 0;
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
