#include "review/git/overlay.h"

#include "review/history/amend.h"
#include "secrets/text/mask.h"
#include "support/files.h"

void git_overlay_drop(struct git_dir *dir, const char *name)
{
    git_fail(dir, amend_drop(dir->area, git_area_path(dir, name).text));
}

void git_overlay_write(struct git_dir *dir, const char *name, const struct buffer *content)
{
    git_fail(dir, content->failed
                      ? -ENOMEM
                      : amend_write(dir->area, git_area_path(dir, name).text, buffer_text(content), content->size));
}

void git_overlay_write_or_delete(struct git_dir *dir, const char *name, const struct buffer *content)
{
    if (content->size || content->failed)
        git_overlay_write(dir, name, content);
    else if (git_has(dir, GIT_HOST, name))
        git_fail(dir, amend_delete(dir->area, git_area_path(dir, name).text));
    else
        git_overlay_drop(dir, name);
}

static void write_loose_ref(struct git_dir *dir, const char *name, const char *value)
{
    AUTO_BUFFER struct buffer line = { 0 };

    if (*value)
        buffer_format(&line, "%s\n", value);
    git_overlay_write_or_delete(dir, name, &line);
}

/* The host's messages are masked, as they would be in its file. */
void git_masked_stash(struct git_dir *dir, struct strings *entries)
{
    AUTO_STRINGS struct strings plain = { 0 };

    git_moved_stash(dir, &plain);
    for (size_t index = 0; index < plain.count; index++) {
        AUTO_BUFFER struct buffer masked = { 0 };
        int count = secrets_mask(slice_of(plain.items[index], strlen(plain.items[index])), SYNTAX_LOG, &masked);
        git_fail(dir, count);
        strings_add(entries, count ? buffer_text(&masked) : plain.items[index]);
    }
}

static void write_stash(struct git_dir *dir)
{
    AUTO_STRINGS struct strings entries = { 0 };
    AUTO_BUFFER struct buffer log = { 0 };
    struct git_value previous = { 0 };

    if (!git_changes_stash(dir)) {
        git_overlay_drop(dir, GIT_STASH);
        git_overlay_drop(dir, GIT_STASH_LOG);
        return;
    }
    git_masked_stash(dir, &entries);
    memset(previous.text, '0', entries.count ? strcspn(entries.items[0], " ") % sizeof(previous.text) : 0);
    for (size_t index = 0; index < entries.count; index++) {
        buffer_format(&log, "%s %s\n", previous.text, entries.items[index]);
        previous = git_stash_object(entries.items[index]);
    }
    git_overlay_write_or_delete(dir, GIT_STASH_LOG, &log);
    write_loose_ref(dir, GIT_STASH, previous.text);
}

static void write_packed_refs(struct git_dir *dir)
{
    AUTO_BUFFER struct buffer host = { 0 }, kept = { 0 };
    bool is_deleted = false, deletes_any = false;

    git_read(dir, GIT_HOST, GIT_PACKED_REFS, &host);
    char *text = host.data;
    for (const char *line; text && (line = next_line(&text));) {
        const char *name = *line == '#' ? NULL : strchr(line, ' ');
        const struct git_move *move = name ? git_find_move(dir, name + 1) : NULL;
        if (*line != '^') /* which continues the line before */
            is_deleted = move ? !*move->to : name && strcmp(name + 1, GIT_STASH) == 0 && git_changes_stash(dir);
        deletes_any |= is_deleted;
        if (!is_deleted)
            buffer_format(&kept, "%s\n", line);
    }
    if (deletes_any)
        git_overlay_write(dir, GIT_PACKED_REFS, &kept);
    else
        git_overlay_drop(dir, GIT_PACKED_REFS);
}

void git_write_loose_refs(struct git_dir *dir)
{
    AUTO_STRINGS struct strings names = { 0 };

    for_each_git_change(change, dir)
        if (change->held->kind == HELD_DELETED && S_ISDIR(change->held->base.mode) &&
            git_file_kind(git_name_of(change)) == GIT_FILE_REF)
            strings_add(&names, git_name_of(change));
    strings_add(&names, "HEAD");
    git_list_held(dir, "refs", &names);
    for (size_t index = 0; index < names.count; index++)
        if (git_is_landing_name(names.items[index]) && git_is_held(dir, names.items[index]) &&
            !git_find_move(dir, names.items[index]))
            git_overlay_drop(dir, names.items[index]);
    for_each_move(move, dir)
        if (!move->is_done)
            write_loose_ref(dir, move->name, move->to);
    if (git_is_repository(dir)) {
        write_packed_refs(dir);
        write_stash(dir);
    }
}
