#include "review/git/edit.h"

#include <inttypes.h>

#include "base/memory.h"
#include "review/git/command.h"
#include "review/git/index.h"
#include "review/git/writing.h"

void git_edit_add_ref(struct git_edit *edit, const char *name, const char *before, const char *after)
{
    strings_add(&edit->names, name);
    strings_add(&edit->refs[GIT_BEFORE], before);
    strings_add(&edit->refs[GIT_AFTER], after);
    git_fail(edit->dir, edit->names.failed || edit->refs[0].failed || edit->refs[1].failed ? -ENOMEM : 0);
}

void git_edit_free(struct git_edit *edit)
{
    strings_free(&edit->names);
    buffer_free(&edit->config);
    for (int time = GIT_BEFORE; time <= GIT_AFTER; time++) {
        strings_free(&edit->refs[time]);
        strings_free(&edit->stash[time]);
        buffer_free(&edit->index[time]);
        buffer_free(&edit->shallow[time]);
    }
}

/* A mere refresh makes no difference. */
static bool has_index(struct git_dir *dir, const void *file)
{
    AUTO_INDEX struct git_index host = { 0 }, other = { 0 };

    return git_index_read(dir, GIT_HOST, "index", &host) == 0 && git_index_parse(buffer_slice(file), &other) == 0 &&
           git_entries_match(host.entries, host.count, other.entries, other.count);
}

static bool has_shallow(struct git_dir *dir, const void *file)
{
    AUTO_BUFFER struct buffer host = { 0 };

    git_read(dir, GIT_HOST, "shallow", &host);
    return slice_equals(buffer_slice(&host), buffer_slice(file));
}

int git_edit_check(const struct git_edit *edit, struct error *error)
{
    AUTO_STRINGS struct strings stash = { 0 };
    struct git_dir *dir = edit->dir;

    git_forget_host_refs(dir);
    git_forget_host_refs(dir->common);
    for (size_t index = 0; index < edit->names.count; index++) {
        struct git_value value = git_ref(dir, GIT_HOST, edit->names.items[index]);
        if (strcmp(value.text, edit->refs[GIT_BEFORE].items[index]) != 0 &&
            strcmp(value.text, edit->refs[GIT_AFTER].items[index]) != 0)
            return error_set(error, "%s has moved since, from %s; move it back first", edit->names.items[index],
                             *edit->refs[GIT_AFTER].items[index] ? edit->refs[GIT_AFTER].items[index] : "nowhere");
    }
    if (edit->changes_stash)
        git_read_stash(dir, GIT_HOST, &stash);
    for (size_t index = 0; index < stash.count; index++)
        if (!git_stash_has(&edit->stash[GIT_BEFORE], stash.items[index]) &&
            !git_stash_has(&edit->stash[GIT_AFTER], stash.items[index]))
            return error_set(error, "the stash has a new entry since");
    if (edit->changes_index && !has_index(dir, &edit->index[GIT_BEFORE]) && !has_index(dir, &edit->index[GIT_AFTER]))
        return error_set(error, "something else has been staged since");
    if (edit->changes_shallow && !has_shallow(dir, &edit->shallow[GIT_BEFORE]) &&
        !has_shallow(dir, &edit->shallow[GIT_AFTER]))
        return error_set(error, "its depth has changed since");
    return dir->common->failure ? error_set_errno(error, dir->common->failure, "cannot read it") : 0;
}

/* In this order, each is one transaction or has one for each ref, and no commit is unreachable in between. */
enum turn {
    TURN_MAKE_WAY, /* git cannot delete refs/heads/a and make refs/heads/a/b at once */
    TURN_UPDATE,
    TURN_ALONE, /* HEAD and symbolic refs */
    TURN_DELETE,
    TURN_COUNT,
};

static bool is_in_the_way(const struct git_edit *edit, enum git_time time, const char *name)
{
    for (size_t index = 0; index < edit->names.count; index++) {
        const char *other = edit->names.items[index], *rest = after_prefix(other, name) ?: after_prefix(name, other);
        if (*edit->refs[time].items[index] && rest && *rest == '/')
            return true;
    }
    return false;
}

static enum turn turn_of(const struct git_edit *edit, enum git_time time, size_t index)
{
    const char *name = edit->names.items[index], *value = edit->refs[time].items[index];

    if (!strchr(name, '/') || after_prefix(value, GIT_SYMBOLIC) ||
        after_prefix(edit->refs[!time].items[index], GIT_SYMBOLIC))
        return TURN_ALONE;
    return *value ? TURN_UPDATE : is_in_the_way(edit, time, name) ? TURN_MAKE_WAY : TURN_DELETE;
}

static int commit(struct git_dir *dir, struct buffer *transaction, const char *reason, struct error *error)
{
    int result = transaction->size || transaction->failed
                     ? git_run((struct git_call){ dir, .input = transaction },
                               WORDS("update-ref", "--no-deref", "-m", reason, "--stdin"), error)
                     : 0;

    buffer_truncate(transaction, 0);
    git_forget_host_refs(dir);
    git_forget_host_refs(dir->common);
    return result;
}

static int take_turn(const struct git_edit *edit, enum git_time time, enum turn turn, const char *reason,
                     struct error *error)
{
    AUTO_BUFFER struct buffer transaction = { 0 };

    for (size_t index = 0; index < edit->names.count; index++) {
        const char *name = edit->names.items[index], *value = edit->refs[time].items[index];
        const char *old = edit->refs[!time].items[index], *target = after_prefix(value, GIT_SYMBOLIC);

        if (turn_of(edit, time, index) != turn || strcmp(git_ref(edit->dir, GIT_HOST, name).text, value) == 0)
            continue;
        if (target) {
            if (git_run((struct git_call){ edit->dir }, WORDS("symbolic-ref", "-m", reason, name, target), error) < 0)
                return -1;
            continue;
        }
        buffer_format(&transaction, "%s %s%s%s",
                      !*value ? "delete"
                      : *old  ? "update"
                              : "create",
                      name, *value ? " " : "", value);
        buffer_format(&transaction, git_is_object_name(old) ? " %s\n" : "%.0s\n", old);
        if (turn == TURN_ALONE && commit(edit->dir, &transaction, reason, error) < 0)
            return -1;
    }
    return commit(edit->dir, &transaction, reason, error);
}

static int drop_stash_entry(struct git_dir *dir, const struct strings *stash, size_t index, struct error *error)
{
    AUTO_FREE char *entry = mem_format(GIT_STASH "@{%zu}", stash->count - 1 - index);
    struct git_value object = git_stash_object(stash->items[index]);

    if (!entry)
        return error_set(error, "out of memory");
    return git_run((struct git_call){ dir },
                   stash->count == 1 ? WORDS("update-ref", "-d", GIT_STASH, object.text)
                                     : WORDS("reflog", "delete", "--updateref", "--rewrite", entry),
                   error);
}

static int push_stash_entry(struct git_dir *dir, const char *entry, const char *newest, struct error *error)
{
    AUTO_STRINGS struct strings identity = { 0 };
    struct git_stash_entry fields = git_parse_stash_entry(entry);

    if (fields.time && slice_size(fields.name)) {
        strings_adopt(&identity,
                      mem_format("GIT_COMMITTER_NAME=%.*s", (int)slice_size(fields.name), fields.name.start));
        strings_adopt(&identity,
                      mem_format("GIT_COMMITTER_EMAIL=%.*s", (int)slice_size(fields.email), fields.email.start));
        strings_adopt(&identity, mem_format("GIT_COMMITTER_DATE=@%" PRIu64 " %+05d", fields.time, fields.zone));
    }
    return git_run((struct git_call){ dir, .variables = strings_list(&identity) },
                   WORDS("update-ref", "--create-reflog", "-m",
                         *git_stash_message(entry) ? git_stash_message(entry) : "WIP", GIT_STASH,
                         git_stash_object(entry).text, git_stash_object(newest).text),
                   error);
}

/* An entry can be dropped anywhere, but added only at the end. */
static int set_stash(struct git_dir *dir, const struct strings *wanted, struct error *error)
{
    for (size_t steps = 0, most = SIZE_MAX; steps <= most; steps++) {
        AUTO_STRINGS struct strings stash = { 0 };
        size_t same = 0, unwanted = 0;

        git_forget_host_refs(dir);
        git_read_stash(dir, GIT_HOST, &stash);
        most = MIN(most, steps + stash.count + wanted->count);
        while (same < MIN(stash.count, wanted->count) &&
               strcmp(git_stash_object(stash.items[same]).text, git_stash_object(wanted->items[same]).text) == 0)
            same++;
        while (unwanted < stash.count && git_stash_has(wanted, stash.items[unwanted]))
            unwanted++;
        if (same == stash.count && same == wanted->count)
            return 0;
        if ((same < stash.count
                 ? drop_stash_entry(dir, &stash, MIN(unwanted, stash.count - 1), error)
                 : push_stash_entry(dir, wanted->items[same], same ? stash.items[same - 1] : "", error)) < 0)
            return -1;
    }
    return error_set(error, "cannot put the stash in order");
}

static int replace(struct git_dir *dir, const char *name, const struct buffer files[static 2], enum git_time time,
                   bool (*has)(struct git_dir *dir, const void *file), struct error *error)
{
    git_remove_draft(dir, name);
    int result = has(dir, &files[time])
                     ? 0
                     : git_replace_locked(dir, name, files[time].size ? &files[time] : NULL, has, &files[!time]);

    if (result == -ESTALE || result == -EBUSY)
        return error_set(error, "a git is at work on its %s; if none is, remove %s/%s.lock", name, dir->location, name);
    return result < 0 ? error_set_errno(error, result, "cannot write its %s", name) : 0;
}

int git_edit_make(const struct git_edit *edit, enum git_time time, const char *reason, struct error *error)
{
    struct git_dir *dir = edit->dir;

    if (git_edit_check(edit, error) < 0)
        return -1;
    if (edit->changes_shallow && time == GIT_AFTER &&
        replace(dir, "shallow", edit->shallow, time, has_shallow, error) < 0)
        return -1;
    for (enum turn turn = 0; turn < TURN_COUNT; turn++)
        if (take_turn(edit, time, turn, reason, error) < 0)
            return -1;
    if ((edit->changes_stash && set_stash(dir, &edit->stash[time], error) < 0) ||
        (edit->changes_index && replace(dir, "index", edit->index, time, has_index, error) < 0))
        return -1;
    return edit->changes_shallow ? replace(dir, "shallow", edit->shallow, time, has_shallow, error) : 0;
}
