#include "review/git/own_edit.h"

#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "review/git/hashing.h"
#include "review/git/quarantine.h"
#include "review/git/settings.h"
#include "review/git/staging.h"
#include "review/merge.h"
#include "support/files.h"

#define MOST_COMMITS_BACK "--max-count=100"

struct git_value git_look_up(struct git_dir *dir, const char *commit, const char *suffix)
{
    AUTO_FREE char *name = mem_format("%s%s", commit, suffix);
    AUTO_BUFFER struct buffer output = { 0 };
    struct error ignored;

    git_fail(dir, name ? 0 : -ENOMEM);
    if (!name || !*commit ||
        git_run(git_in_quarantine(dir, NULL, &output), WORDS("rev-parse", "-q", "--verify", name), &ignored) < 0)
        return git_value_of("");
    buffer_truncate(&output, strcspn(buffer_text(&output), "\n"));
    return git_value_of(buffer_text(&output));
}

static struct git_value blob_at(struct git_dir *dir, const char *commit, const char *path)
{
    AUTO_FREE char *suffix = mem_format(":%s", path);

    git_fail(dir, suffix ? 0 : -ENOMEM);
    return suffix ? git_look_up(dir, commit, suffix) : git_value_of("");
}

/* "" if the guest began with no file there, or if that is not kept. */
static struct git_value base_blob(struct git_dir *dir, const struct change *change)
{
    AUTO_CLOSE int fd = change_open_base(change);

    return fd < 0 ? git_value_of("") : git_blob_of_file(fd, git_format_of(dir->common).hash_size);
}

static bool is_in_conflict(const struct change *change)
{
    return change->conflict && change->host_has_moved && !change->git_path && !change->masking &&
           !S_ISDIR(change_mode(change) ?: change->held->base.mode);
}

static bool read_blob_at(struct git_dir *dir, const char *commit, const char *path, struct buffer *content)
{
    struct git_value blob = blob_at(dir, commit, path);
    struct error ignored;

    return *blob.text &&
           git_run(git_in_quarantine(dir, NULL, content), WORDS("cat-file", "blob", blob.text), &ignored) == 0;
}

static bool is_base(const struct change *change, const struct buffer *content)
{
    return blob_hash(buffer_text(content), content->size) == change->held->original.hash;
}

static bool has_base(struct git_dir *dir, const char *commit, const struct change *change, const char *path)
{
    AUTO_BUFFER struct buffer content = { 0 };

    return read_blob_at(dir, commit, path, &content) ? is_base(change, &content) : !held_has_base(change->held);
}

static void go_before(struct git_dir *dir, const struct change *change, const char *path, struct git_value *commit)
{
    AUTO_BUFFER struct buffer log = { 0 };
    struct error ignored;

    if (has_base(dir, commit->text, change, path) ||
        git_run(git_in_quarantine(dir, NULL, &log),
                WORDS("rev-list", MOST_COMMITS_BACK, "--first-parent", commit->text, "--", path), &ignored) < 0)
        return;
    char *text = log.data;
    for (const char *line; text && (line = next_line(&text));) {
        struct git_value parent = git_look_up(dir, line, "^");
        if (*parent.text && has_base(dir, parent.text, change, path)) {
            *commit = parent;
            return;
        }
    }
}

void git_go_before_conflicts(struct git_dir *dir, struct git_value *commit)
{
    for_each_change(change, dir->set) {
        struct git_path whole = git_join(change->area->root, change->held->path);
        const char *path = path_text_beneath(whole.text, dir->top);

        if (path && is_in_conflict(change) && !change->is_ignored)
            go_before(dir, change, path, commit);
    }
}

static bool read_text(int fd, struct buffer *text)
{
    AUTO_CLOSE int own = fd;

    return own >= 0 && read_open_file(own, HELD_BASE_MAX, text) == 0 && is_mergeable_text(buffer_slice(text));
}

static bool merge_into(const struct change *change, const struct buffer *committed, struct buffer *text)
{
    AUTO_BUFFER struct buffer base = { 0 }, held = { 0 };

    return held_is_file(change->held) && is_mergeable_text(buffer_slice(committed)) &&
           read_text(change_open_base(change), &base) &&
           read_text(git_open_unmerged(change->area, change->held->path), &held) &&
           merge_texts(buffer_slice(&base), buffer_slice(&held), buffer_slice(committed), text) == 0;
}

/* It starts no git, since this is so for nearly every file. */
static bool began_as_staged(struct git_dir *dir, const struct git_index *index, const struct change *change,
                            const char *path)
{
    const struct git_index_entry *entry = git_index_find(index, path);

    return !entry || !change->held->original.number ||
           strcmp(git_entry_object(index, entry).text, base_blob(dir, change).text) == 0;
}

enum own_edit git_find_own_edit(struct git_dir *dir, const char *commit, const struct git_index *index,
                                const struct change *change, const char *path, struct buffer *text)
{
    AUTO_BUFFER struct buffer committed = { 0 };
    bool may_conflict = is_in_conflict(change) && !git_stages(dir, path);

    if (!may_conflict && !change->is_merged && (git_stages(dir, path) || began_as_staged(dir, index, change, path)))
        return OWN_EDIT_IS_THE_FILE;
    if (!read_blob_at(dir, commit, path, &committed))
        return OWN_EDIT_IS_THE_FILE;
    if (merge_into(change, &committed, text))
        return OWN_EDIT_IS_MERGED;
    return may_conflict && !is_base(change, &committed) ? OWN_EDIT_CONFLICTS : OWN_EDIT_IS_THE_FILE;
}
