#include "review/git_index.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/host.h"
#include "policy/path_text.h"
#include "review/review.h"
#include "secrets/git_index.h"
#include "state/workspace.h"
#include "support/files.h"
#include "support/strings.h"

/* In the sandbox's folder: "1 INODE MTIME DIGEST", the first two from the version of the index that the guest saw. */
#define NOTE_NAME "git-index"
#define INDEX_MAX (512 * MIB)
#define NO_DIGEST 0

/* Everything of an entry but its file status. */
static void digest_entry(void *context, const struct git_entry *entry)
{
    uint64_t *digest = context;

    *digest = hash_bytes(entry->mode.start, slice_size(entry->mode), *digest);
    *digest = hash_bytes(entry->staged.start, slice_size(entry->staged), *digest);
}

static uint64_t digest_file(int fd)
{
    AUTO_BUFFER struct buffer index = { 0 };
    uint64_t digest = 1;

    if (fd < 0 || read_open_file(fd, INDEX_MAX, &index) < 0)
        return NO_DIGEST;
    return git_index_visit(buffer_slice(&index), digest_entry, &digest) ? digest : NO_DIGEST;
}

static bool find_index(const struct sandbox_state *state, char path[static PATH_MAX])
{
    if (!state->workspace)
        return false;
    if (state->git_directory && read_git_pointer(state->workspace, ".git", "gitdir: ", path))
        return path_text_join(path, path, "index");
    return path_text_join(path, state->workspace, ".git/index");
}

/* git replaces its index by renaming, so the version that is opened here stays readable. */
int review_begin_run(const struct sandbox_state *state)
{
    char path[PATH_MAX];
    return find_index(state, path) ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
}

static bool is_index(const struct change *change)
{
    return change->git_path && change->held->kind == HELD_MODIFIED && S_ISREG(change_mode(change)) &&
           strcmp(path_text_last_name(change->held->path), "index") == 0;
}

static void start_note(const struct change *change, struct buffer *note)
{
    buffer_format(note, "1 %" PRIu64 " %" PRId64 " ", change->held->base.inode, change->held->base.mtime);
}

static uint64_t recall(const struct sandbox_state *state, const struct change *change)
{
    AUTO_BUFFER struct buffer note = { 0 }, start = { 0 };
    char path[PATH_MAX];

    start_note(change, &start);
    if (start.failed || !path_text_join(path, state->folder, NOTE_NAME) || read_whole_file(path, PAGE_BYTES, &note) < 0)
        return NO_DIGEST;
    const char *digest = after_prefix(buffer_text(&note), buffer_text(&start));
    return digest ? strtoull(digest, NULL, 10) : NO_DIGEST;
}

bool git_index_remember(const struct sandbox_state *state, const struct change *change, int original)
{
    AUTO_BUFFER struct buffer note = { 0 };
    char own[PATH_MAX], path[PATH_MAX];

    if (!is_index(change) || !find_index(state, own) || !path_text_join(path, change->area->root, change->held->path) ||
        strcmp(own, path) != 0 || recall(state, change) != NO_DIGEST)
        return false;
    start_note(change, &note);
    buffer_format(&note, "%" PRIu64 "\n", digest_file(original));
    return !note.failed && path_text_join(path, state->folder, NOTE_NAME) &&
           replace_file(path, note.data, note.size) == 0;
}

void git_index_reconsider(const struct sandbox_state *state, struct change *change)
{
    if (!is_index(change) || !S_ISREG(change->host.st_mode))
        return;
    AUTO_CLOSE int held_file = change_open_new(change);
    AUTO_CLOSE int host_file = change_open_old(change);
    uint64_t held = digest_file(held_file), host = digest_file(host_file);
    if (held == NO_DIGEST || host == NO_DIGEST)
        return;

    uint64_t original = change->conflict ? recall(state, change) : host;
    if (held == host || held == original)
        change->kind = CHANGE_NONE;
    if (change->kind == CHANGE_NONE || host == original)
        change->conflict = NULL;
}
