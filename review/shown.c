#include "review/shown.h"

#include <sys/stat.h>
#include <unistd.h>

#include "policy/path_text.h"
#include "review/copied.h"
#include "review/masking.h"
#include "support/files.h"

/* An empty file in the sandbox's folder, until a run of it is shown a secret. */
#define NOTE_NAME "masked"
/* Another, after such a run, while the stores hold no secret that it was shown. */
#define MASKED_AGAIN_NAME "masked-again"

void shown_secrets_recall(struct change_set *set)
{
    set->may_hold_shown = !folder_has(set->state->folder, NOTE_NAME);
    set->may_hold_unmasked = set->may_hold_shown && !folder_has(set->state->folder, MASKED_AGAIN_NAME);
}

/* Without a note, later runs only take more care. */
static void leave_note(const struct sandbox_state *state, const char *name)
{
    char note[PATH_MAX];

    if (path_text_join(note, state->folder, name))
        mknod(note, S_IFREG | 0600, 0);
}

static bool remove_note(const struct sandbox_state *state, const char *name)
{
    char note[PATH_MAX];

    return path_text_join(note, state->folder, name) && (unlink(note) == 0 || errno == ENOENT);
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
    int result = copied_set_aside(&set);
    if (result < 0)
        return error_set_errno(error, result, "cannot update sandbox %s", state->name);
    for_each_change(change, &set) {
        if (!change->masking || !change->masking->restored.data)
            continue;
        const struct buffer *text = is_shown(change, shows) ? &change->masking->restored : &change->masking->stored;
        if (!change->conflict && change->masking->syntax)
            change->held->base.masked_as = change->masking->syntax;
        result = held_replace_content(&change->area->store, change->held, text->data, text->size);
        if (result < 0)
            return error_set(error, "cannot update sandbox %s: %s", state->name, held_strerror(result));
    }
    copied_prune(&set);
    if (!shows || !shows->show_count)
        leave_note(state, MASKED_AGAIN_NAME);
    return 0;
}

int shown_secrets_begin(const struct sandbox_state *state, const struct policy *policy, struct error *error)
{
    if (policy->show_count && !(remove_note(state, NOTE_NAME) && remove_note(state, MASKED_AGAIN_NAME)))
        return error_set_errno(error, errno, "cannot update sandbox %s", state->name);
    if (!state->is_new)
        return folder_has(state->folder, NOTE_NAME) ? 0 : rewrite_held_copies(state, policy, error);
    if (!policy->show_count)
        leave_note(state, NOTE_NAME);
    return 0;
}

int shown_secrets_end(const struct sandbox_state *state, const struct policy *policy, struct error *error)
{
    return policy->show_count ? rewrite_held_copies(state, NULL, error) : 0;
}
