#include "review/risk/obeyed.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/listing.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "review/future.h"
#include "review/git_setup.h"
#include "review/risk/script_words.h"
#include "support/files.h"

/* This follows every command, so the search beyond the places that it is given is bounded. */
#define MOST_CALLS 10000
#define MOST_ENTRIES 1000 /* of one folder */
#define DEEPEST 4
#define SCRIPT_MAX (64 * KIB)

struct seen {
    struct hash_node in_table;
};

struct visit {
    struct obeyed *obeyed;
    const char *folder;
    struct obedience how;
};

static bool is_first_visit(struct obeyed *obeyed, const char *path, const struct obedience *how)
{
    uint64_t hash =
        hash_bytes(path, strlen(path), (uintptr_t)how->names + (uintptr_t)how->run_from + how->names_commands);

    if (hash_next_match(&obeyed->seen, NULL, hash, offsetof(struct seen, in_table)))
        return false;
    struct seen *seen = NEW(struct seen);
    if (seen)
        hash_insert(&obeyed->seen, &seen->in_table, hash);
    obeyed->failed |= !seen;
    return seen;
}

void obeyed_free(struct obeyed *obeyed)
{
    hash_free_all(&obeyed->seen, offsetof(struct seen, in_table));
}

/* A link counts wherever it stands for a folder that the pattern may lead through. */
static bool is_named(const struct obedience *how, const char *rest, mode_t mode)
{
    if (!how->names)
        return true;
    if (S_ISLNK(mode) && (!*rest || (strchr(how->names, '/') && !strchr(rest, '/'))))
        return true;
    return *rest && fnmatch(how->names, rest, FNM_PATHNAME | FNM_EXTMATCH) == 0 &&
           (!how->needs_execute_bit || (mode & (S_IXUSR | S_IXGRP | S_IXOTH)));
}

static void mark(struct change *change, const char *what)
{
    if (!change->risk && change_is_real(change) && change_mode(change) && !S_ISDIR(change_mode(change)))
        change->risk = what;
}

static void mark_beneath(struct change_set *set, const char *place, const struct obedience *how)
{
    char path[PATH_MAX];

    for (const struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++) {
        const char *inside = area->root ? path_text_beneath(place, area->root) : NULL;
        if (!inside && !(area->root && !how->names && path_text_beneath(area->root, place)))
            continue;
        for (struct change *change = change_set_seek(set, area, inside ?: "");
             change < set->changes + set->count && change->area == area; change++) {
            const char *rest =
                path_text_join(path, area->root, change->held->path) ? path_text_beneath(path, place) : "";
            if (!rest)
                break;
            if (is_named(how, rest, change_mode(change)))
                mark(change, how->what);
        }
    }
}

/* Each name on the way is a place where a new link would turn the host aside. */
static int read_link(void *context, const char *path, char target[static PATH_MAX])
{
    const struct visit *visit = context;
    struct change_set *set = visit->obeyed->set;
    int length = present_read_link(path, target);

    visit->obeyed->calls++;
    for (const struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++) {
        const char *inside = area->root ? path_text_beneath(path, area->root) : NULL;
        struct change *change = inside ? area_find_change(area, inside) : NULL;
        if (change && (length > 0 || S_ISLNK(change_mode(change))))
            mark(change, visit->how.what);
    }
    return length;
}

static void search_folder(struct obeyed *obeyed, const char *folder, struct obedience how)
{
    AUTO_LISTING DIR *listing = opendir(folder);
    struct obedience within = { how.what, .names_commands = how.names_commands, how.run_from };
    const struct dirent *entry;
    char path[PATH_MAX];

    for (size_t count = 0; count < MOST_ENTRIES && obeyed->calls < MOST_CALLS && (entry = listing_next(listing));
         count++) {
        bool may_lead_on = entry->d_type == DT_DIR ? !how.names : entry->d_type != DT_REG || how.names_commands;
        if (!may_lead_on || fnmatch("*.sample", entry->d_name, 0) == 0 ||
            (how.names && fnmatch(how.names, entry->d_name, FNM_EXTMATCH) != 0) ||
            !path_text_join(path, folder, entry->d_name))
            continue;
        within.names = how.names ? "" : NULL;
        obeyed_add_path(obeyed, path, within);
    }
}

static void search_script(struct obeyed *obeyed, char *path, struct obedience how)
{
    AUTO_BUFFER struct buffer text = { 0 };

    int result = read_and_close(present_open(path, 0), SCRIPT_MAX, &text);
    obeyed->failed |= result == -ENOMEM;
    if (result == 0 && path_text_go_up(path))
        obeyed_add_commands(obeyed, buffer_text(&text), path, how);
}

/* What the system installed leads into nobody's project. */
static bool is_users(const struct change_set *set, const char *path)
{
    char home[PATH_MAX];

    for (const struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++)
        if (area->root && path_text_beneath(path, area->root))
            return true;
    return (set->state->repository && path_text_beneath(path, set->state->repository)) ||
           (realpath(getenv("HOME") ?: "", home) && path_text_beneath(path, home));
}

void obeyed_add_path(struct obeyed *obeyed, const char *path, struct obedience how)
{
    char place[PATH_MAX];
    struct stat status;

    if (!is_first_visit(obeyed, path, &how) ||
        walk_links(path, place, read_link, &(struct visit){ obeyed, NULL, how }) < 0)
        return;
    bool is_one_file = how.names && !*how.names;
    bool exists = stat(place, &status) == 0;
    if (is_one_file && exists && S_ISDIR(status.st_mode))
        return;
    struct obedience here = how;
    here.names = is_one_file ? NULL : how.names;
    mark_beneath(obeyed->set, place, &here);
    if (!exists || obeyed->depth == DEEPEST || obeyed->calls >= MOST_CALLS || !is_users(obeyed->set, place))
        return;
    obeyed->depth++;
    if (S_ISDIR(status.st_mode))
        search_folder(obeyed, place, how);
    else if (how.names_commands)
        search_script(obeyed, place, how);
    obeyed->depth--;
}

static void add_script(void *context, const char *word, bool follows_unknown)
{
    const struct visit *visit = context;
    struct obedience how = { visit->how.what, "", .names_commands = true, visit->how.run_from };
    char path[PATH_MAX];

    if (visit->obeyed->calls >= MOST_CALLS)
        return;
    if (expand_path(path, how.run_from, word))
        obeyed_add_path(visit->obeyed, path, how);
    if (follows_unknown && expand_path(path, visit->folder, word))
        obeyed_add_path(visit->obeyed, path, how);
}

void obeyed_add_commands(struct obeyed *obeyed, const char *text, const char *folder, struct obedience how)
{
    script_words_visit(text, add_script, &(struct visit){ obeyed, folder, how });
}
