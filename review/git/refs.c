#include "review/git/refs.h"

#include <stdio.h>
#include <stdlib.h>

#include "review/git/reftable.h"
#include "support/files.h"

#define DEEPEST_SYMBOLIC_REF 5 /* as in git */

struct git_value git_value_of(const char *text)
{
    struct git_value value;

    if (snprintf(value.text, sizeof(value.text), "%s", text) >= (int)sizeof(value.text))
        value.text[0] = '\0';
    return value;
}

bool git_uses_reftable(struct git_dir *dir, enum git_side side)
{
    return git_has(dir->common, side, GIT_TABLE_LIST);
}

static void read_packed_refs(struct git_dir *dir, enum git_side side, json_t *table)
{
    AUTO_BUFFER struct buffer content = { 0 };

    if (git_read(dir, side, GIT_PACKED_REFS, &content) == -ENODATA)
        git_put(dir, table, GIT_UNKNOWN, "");
    char *text = content.data;
    for (char *name; text && (name = next_line(&text));) {
        const char *object = strsep(&name, " ");
        if (name && git_is_object_name(object) && git_is_ref_name(name))
            git_put(dir, table, name, object);
    }
}

json_t *git_ref_table(struct git_dir *dir, enum git_side side)
{
    if (dir->tables[side])
        return dir->tables[side];
    if (!(dir->tables[side] = json_object()))
        git_fail(dir, -ENOMEM);
    else if (!git_uses_reftable(dir, side))
        read_packed_refs(dir, side, dir->tables[side]);
    else if (!reftable_read(dir, side, dir->tables[side], NULL))
        git_put(dir, dir->tables[side], GIT_UNKNOWN, "");
    return dir->tables[side];
}

void git_forget_host_refs(struct git_dir *dir)
{
    json_decref(TAKE(dir->tables[GIT_HOST]));
}

static struct git_value checked(const char *text)
{
    const char *target = after_prefix(text, GIT_SYMBOLIC);

    return git_value_of((target ? git_is_ref_name(target) : git_is_object_name(text)) ? text : GIT_UNKNOWN);
}

struct git_value git_ref(struct git_dir *dir, enum git_side side, const char *name)
{
    AUTO_BUFFER struct buffer loose = { 0 };

    dir = after_prefix(name, "refs/") ? dir->common : dir;
    if (!git_uses_reftable(dir, side) && git_read(dir, side, name, &loose) != -ENOENT) {
        buffer_truncate(&loose, strcspn(buffer_text(&loose), "\r\n"));
        return checked(buffer_text(&loose));
    }
    const json_t *table = git_ref_table(dir, side);
    if (*git_get(table, name))
        return checked(git_get(table, name));
    return git_value_of(json_object_get(table, GIT_UNKNOWN) && !json_object_get(table, name) ? GIT_UNKNOWN : "");
}

struct git_value git_resolve(struct git_dir *dir, enum git_side side, const char *value, git_ref_reader *read)
{
    struct git_value found = git_value_of(value);

    for (int depth = 0; depth < DEEPEST_SYMBOLIC_REF && after_prefix(found.text, GIT_SYMBOLIC); depth++) {
        struct git_value name = git_value_of(found.text + strlen(GIT_SYMBOLIC));
        found = read(dir, side, name.text);
    }
    return git_is_object_name(found.text) ? found : git_value_of("");
}

struct git_value git_head(struct git_dir *dir, enum git_side side)
{
    return git_resolve(dir, side, git_ref(dir, side, "HEAD").text, git_ref);
}

struct git_value git_stash_object(const char *entry)
{
    struct git_value object = { 0 };

    memcpy(object.text, entry, MIN(strcspn(entry, " "), sizeof(object.text) - 1));
    return object;
}

struct git_stash_entry git_parse_stash_entry(const char *entry)
{
    const char *end = strchrnul(entry, '\t'), *name = skip_until(entry, end, " ");
    const char *open = skip_until(name, end, "<"), *close = skip_until(open, end, ">");
    struct git_stash_entry fields = { slice_trim((struct slice){ name, open }), { open + (open < close), close } };
    char *zone;

    fields.time = strtoull(close + (close < end), &zone, 10);
    fields.zone = (int16_t)strtol(zone, NULL, 10);
    return fields;
}

const char *git_stash_message(const char *entry)
{
    const char *tab = strchr(entry, '\t');

    return tab ? tab + 1 : "";
}

bool git_stash_has(const struct strings *entries, const char *entry)
{
    size_t length = strcspn(entry, " ");

    for (size_t index = 0; index < entries->count; index++)
        if (strncmp(entries->items[index], entry, length) == 0)
            return true;
    return false;
}

bool git_read_stash(struct git_dir *dir, enum git_side side, struct strings *entries)
{
    AUTO_BUFFER struct buffer log = { 0 };
    bool is_known = git_uses_reftable(dir, side) ? reftable_read(dir, side, NULL, entries)
                                                 : git_read(dir, side, GIT_STASH_LOG, &log) != -ENODATA;
    char *text = log.data;

    for (char *line; text && (line = next_line(&text));)
        if (strsep(&line, " ") && line && git_is_object_name(git_stash_object(line).text))
            strings_add(entries, line);

    struct git_value newest = git_ref(dir, side, GIT_STASH);
    if (!*newest.text)
        strings_free(entries);
    else if (git_is_object_name(newest.text) && !git_stash_has(entries, newest.text))
        strings_add(entries, newest.text);
    git_fail(dir, entries->failed ? -ENOMEM : 0);
    return is_known;
}

const struct git_operation *git_find_operation(struct git_dir *dir, enum git_side side)
{
    bool uses_reftable = git_uses_reftable(dir, side);

    for (const struct git_operation *operation = git_operations; operation->marker; operation++)
        if (git_has(dir, side, operation->marker) ||
            (uses_reftable && *git_get(git_ref_table(dir, side), operation->marker)))
            return operation;
    return NULL;
}
