/* One walk over the changes applies the patterns. Then each repository's index takes back what it tracks. */
#include "review/ignored.h"

#include <linux/openat2.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "review/future.h"
#include "review/git_setup.h"
#include "review/ignore_rules.h"
#include "secrets/git_index.h"
#include "secrets/host_file.h"
#include "support/strings.h"

/* Bounds on what a guest's files can cost. The work is in bytes compared or read. */
#define PATTERNS_MAX MIB
#define WORK_AT_FIRST (1LL << 30)
#define WORK_FOR_EACH_CHANGE (1LL << 15)

/* A folder on the way down to the change at hand. */
struct level {
    const struct change *folder;   /* NULL at and above the area's root */
    size_t first_rule, rule_count; /* those of its repository, up to its own */
    bool is_ignored;
    bool is_replaced; /* by a file that is not ignored, and that cannot land while anything stays in it */
};

struct candidate {
    struct hash_node in_table;
    struct change *change;
};

struct walk {
    const struct change_set *set;
    const struct area *area;
    struct change *first, *end;
    struct ignore_rules rules;
    struct level *levels;
    size_t depth;
    struct strings tops;       /* of the repositories that were met */
    struct hash_table ignored; /* of struct candidate, by absolute path */
    const char *top;           /* of the index at hand */
    struct buffer path, previous;
    bool failed;
};

static void walk_free(struct walk *walk)
{
    ignore_rules_free(&walk->rules);
    mem_free(walk->levels);
    strings_free(&walk->tops);
    hash_destroy(&walk->ignored);
    buffer_free(&walk->path);
    buffer_free(&walk->previous);
}

static bool has_time(const struct walk *walk)
{
    return walk->rules.work < WORK_AT_FIRST + (walk->end - walk->first) * WORK_FOR_EACH_CHANGE;
}

static void add_patterns(struct walk *walk, int file, const char *folder)
{
    AUTO_BUFFER struct buffer text = { 0 };

    int result = read_and_close(file, PATTERNS_MAX - walk->rules.bytes, &text);
    if (result == 0)
        result = ignore_rules_add(&walk->rules, buffer_slice(&text), strlen(folder));
    walk->failed |= result == -ENOMEM;
}

static void take_excludes_file(void *context, const struct git_setting *setting, bool is_in_force)
{
    if (!is_in_force || strcmp(setting->section, "core") != 0 || strcmp(setting->key, "excludesfile") != 0)
        return;
    buffer_truncate(context, 0);
    buffer_append_text(context, setting->value ?: "");
}

static void enter_repository(struct walk *walk, struct level *level, const struct git_place *place)
{
    AUTO_BUFFER struct buffer named = { 0 };
    char path[PATH_MAX];

    *level = (struct level){ level->folder, .first_rule = walk->rules.count };
    strings_add(&walk->tops, place->top);
    buffer_append_text(&named, users_config_path(path, "git/ignore") ? path : "");
    walk->failed |= git_setup_visit(place, &(struct git_setup_visitor){ take_excludes_file, NULL, &named }) < 0;
    walk->failed |= named.failed;
    if (expand_path(path, place->top, buffer_text(&named)))
        add_patterns(walk, future_open(walk->set, path, 0), place->top);
    if (expand_path(path, place->common, "info/exclude"))
        add_patterns(walk, future_open(walk->set, path, 0), place->top);
}

/* Within an ignored folder only the user's own repositories count, and not those that a package manager cloned. */
static bool find_repository(const struct walk *walk, const struct level *level, const char *folder,
                            struct git_place *place)
{
    bool is_on_host = !level->folder || S_ISDIR(level->folder->host.st_mode);

    return (is_on_host && git_place_find(place, folder, NULL)) ||
           (!level->is_ignored && git_place_find(place, folder, walk->set));
}

/* `level` is a copy of the one above, with what is known of this folder itself. */
static void enter_folder(struct walk *walk, struct level level, const char *folder)
{
    bool is_in_git = level.folder && level.folder->git_path;
    bool is_going = level.folder && !S_ISDIR(change_mode(level.folder));
    struct git_place place;
    char path[PATH_MAX];

    if (!is_in_git && find_repository(walk, &level, folder, &place))
        enter_repository(walk, &level, &place);
    /* A folder that goes takes its patterns with it, but they still tell what it held. */
    if (!is_in_git && !level.is_ignored && path_text_join(path, folder, ".gitignore"))
        add_patterns(walk,
                     is_going ? present_open(path, RESOLVE_NO_SYMLINKS)
                              : future_open(walk->set, path, RESOLVE_NO_SYMLINKS),
                     folder);
    level.rule_count = walk->rules.count;
    if (MAKE_ROOM(walk->levels, walk->depth))
        walk->levels[walk->depth++] = level;
    else
        walk->failed = true;
}

/* The workspace may lie below the top of its repository. It is never ignored as a whole: the user is working in it. */
static void enter_root(struct walk *walk)
{
    const char *root = walk->area->root, *top = walk->set->state->repository;
    char folder[PATH_MAX];

    for (size_t length = strlen(top && path_text_beneath(root, top) ? top : root); !walk->failed;
         length += 1 + strcspn(root + length + 1, "/")) {
        *(char *)mempcpy(folder, root, length) = '\0';
        enter_folder(walk, walk->depth ? walk->levels[walk->depth - 1] : (struct level){ 0 }, folder);
        if (!root[length])
            return;
    }
}

/* A file that takes a folder's place, or the reverse, is ignored only if both are. */
static bool matches(struct walk *walk, const struct level *above, const struct change *change, const char *path)
{
    mode_t new = change_mode(change), old = change->host.st_mode ?: new;

    new = new ?: old;
    return ignore_rules_match(&walk->rules, above->first_rule, path, S_ISDIR(new)) &&
           (S_ISDIR(old) == S_ISDIR(new) || ignore_rules_match(&walk->rules, above->first_rule, path, S_ISDIR(old)));
}

static const char *absolute_path(struct walk *walk, const char *folder, struct slice inside)
{
    buffer_truncate(&walk->path, 0);
    buffer_append_text(&walk->path, strcmp(folder, "/") == 0 ? "" : folder);
    buffer_append_char(&walk->path, '/');
    buffer_append(&walk->path, inside.start, slice_size(inside));
    walk->failed |= walk->path.failed;
    return buffer_text(&walk->path);
}

static const char *path_of(struct walk *walk, const struct change *change)
{
    return absolute_path(walk, walk->area->root, slice_of(change->held->path, strlen(change->held->path)));
}

static size_t apply_patterns(struct walk *walk)
{
    size_t count = 0;

    enter_root(walk);
    for (struct change *change = walk->first; change < walk->end && !walk->failed && has_time(walk); change++) {
        while (walk->levels[walk->depth - 1].folder != change->parent)
            walk->depth--;
        struct level level = walk->levels[walk->depth - 1];
        const char *path = path_of(walk, change);
        if (walk->failed)
            break;
        ignore_rules_cut(&walk->rules, level.rule_count);
        level.is_ignored |= !change->git_path && !level.is_replaced && matches(walk, &level, change, path);
        level.is_replaced |= !level.is_ignored && change_mode(change) && !S_ISDIR(change_mode(change));
        level.folder = change;
        change->is_ignored = level.is_ignored;
        count += level.is_ignored;
        if (change + 1 < walk->end && change[1].parent == change)
            enter_folder(walk, level, path);
    }
    return count;
}

static uint64_t hash_path(const struct walk *walk, const char *path, size_t length)
{
    return hash_bytes(path, length, (uintptr_t)walk);
}

/* Takes back the entry, and the folders above it that the entry before did not share. */
static void take_back_entry(void *context, const struct git_entry *entry)
{
    struct walk *walk = context;
    const char *path = absolute_path(walk, walk->top, entry->path), *previous = buffer_text(&walk->previous);
    size_t at = 0;

    while (path[at] && path[at] == previous[at])
        at++;
    for (; at < walk->path.size; at++) {
        at += strcspn(path + at, "/");
        hash_for_each_match(found, &walk->ignored, hash_path(walk, path, at), struct candidate, in_table)
            found->change->is_ignored = false;
    }
    struct buffer spare = walk->previous;
    walk->previous = walk->path;
    walk->path = spare;
}

/* False if there is an index and it cannot be read, as a split one cannot. */
static bool take_back_index(struct walk *walk, int file)
{
    AUTO_CLOSE int fd = file;

    if (fd < 0 || !has_time(walk))
        return fd == -ENOENT;
    AUTO_UNMAP struct slice index = host_file_map(fd);
    walk->rules.work += (int64_t)slice_size(index);
    return git_index_visit(index, take_back_entry, walk);
}

static void take_back_tracked(struct walk *walk, const char *top)
{
    struct git_place place;
    char path[PATH_MAX];

    walk->top = top;
    if (git_place_find(&place, top, NULL) && path_text_join(path, place.own, "index") &&
        !take_back_index(walk, present_open(path, 0)))
        for (struct change *change = walk->first; change < walk->end; change++)
            change->is_ignored &= !change->host.st_mode || !path_text_beneath(path_of(walk, change), top);
    if (git_place_find(&place, top, walk->set) && path_text_join(path, place.own, "index"))
        take_back_index(walk, future_open_held(walk->set, path));
}

static int mark_area(const struct change_set *set, struct change *first, struct change *end)
{
    CLEANUP(walk_free) struct walk walk = { set, first->area, first, end };
    size_t count = apply_patterns(&walk);
    AUTO_FREE struct candidate *candidates = mem_alloc_array(count + 1, sizeof(*candidates));

    if (!candidates)
        return -ENOMEM;
    for (struct change *change = first; change < end && walk.tops.count; change++) {
        if (!change->is_ignored)
            continue;
        struct candidate *candidate = &candidates[walk.ignored.count];
        const char *path = path_of(&walk, change);
        candidate->change = change;
        hash_insert(&walk.ignored, &candidate->in_table, hash_path(&walk, path, walk.path.size));
    }
    for (size_t index = 0; count && index < walk.tops.count; index++)
        take_back_tracked(&walk, walk.tops.items[index]);
    for (struct change *change = end; change-- > first;)
        if (change->parent)
            change->parent->is_ignored &= change->is_ignored;
    for (struct change *change = first; change < end; change++)
        if (change->git_path && change->parent)
            change->is_ignored &= change->parent->is_ignored;
    return walk.failed || walk.tops.failed ? -ENOMEM : 0;
}

int ignored_mark(struct change_set *set)
{
    for (size_t first = 0, end = 0; first < set->count; first = end) {
        const struct area *area = set->changes[first].area;
        while (end < set->count && set->changes[end].area == area)
            set->changes[end++].is_ignored = false;
        if (area->which != HELD_AREA_GIT && mark_area(set, set->changes + first, set->changes + end) < 0)
            return -ENOMEM;
    }
    return 0;
}
