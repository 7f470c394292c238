#include "review/shown.h"

#include <sys/stat.h>
#include <unistd.h>

#include "policy/path_text.h"
#include "review/masking.h"
#include "support/files.h"

/* An empty file in the sandbox's folder, until a run of it is shown a secret. */
#define NOTE_NAME "masked"

bool shown_secrets_may_be_held(const struct sandbox_state *state)
{
    return !folder_has(state->folder, NOTE_NAME);
}

static bool is_shown(const struct change *change, const struct policy *shows)
{
    char path[PATH_MAX];

    return shows && path_text_join(path, change->area->root, change->held->path) && policy_shows(shows, path);
}

/* `shows` is NULL to mask everything. */
static int rewrite_held_copies(const struct sandbox_state *state, const struct policy *shows, struct error *error)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };

    if (change_set_load(&set, state, NULL, error) < 0)
        return -1;
    for_each_change(change, &set) {
        if (!change->masking || !change->masking->restored.data)
            continue;
        const struct buffer *text = is_shown(change, shows) ? &change->masking->restored : &change->masking->stored;
        if (!change->conflict)
            change->held->base.masked_as = change->masking->syntax;
        int result = held_replace_content(&change->area->store, change->held, text->data, text->size);
        if (result < 0)
            return error_set(error, "cannot update sandbox %s: %s", state->name, held_strerror(result));
    }
    return 0;
}

int shown_secrets_begin(const struct sandbox_state *state, const struct policy *policy, struct error *error)
{
    char note[PATH_MAX];

    path_text_join(note, state->folder, NOTE_NAME);
    if (policy->show_count && unlink(note) < 0 && errno != ENOENT)
        return error_set_errno(error, errno, "cannot update sandbox %s", state->name);
    if (!state->is_new)
        return shown_secrets_may_be_held(state) ? rewrite_held_copies(state, policy, error) : 0;
    /* Without the note, later runs only take more care. */
    if (!policy->show_count)
        mknod(note, S_IFREG | 0600, 0);
    return 0;
}

int shown_secrets_end(const struct sandbox_state *state, const struct policy *policy, struct error *error)
{
    return policy->show_count ? rewrite_held_copies(state, NULL, error) : 0;
}
