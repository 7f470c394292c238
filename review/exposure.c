#include "review/exposure.h"

#include <stdlib.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "review/masking.h"
#include "secrets/git_index.h"
#include "secrets/host_file.h"
#include "support/strings.h"

struct search {
    const struct change_set *set;
    struct area *workspace;
    char top[PATH_MAX];    /* of the index's working tree */
    struct buffer tracked; /* hashes of the paths that the host's index tracks, sorted */
    struct buffer exposed;
};

static uint64_t hash_path(const struct git_entry *entry)
{
    return hash_bytes(entry->path.start, slice_size(entry->path), 0);
}

static int compare_hashes(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t));
}

static void note_tracked(void *context, const struct git_entry *entry)
{
    struct search *search = context;
    uint64_t hash = hash_path(entry);

    if (!entry->is_intent && !entry->is_unwatched)
        buffer_append(&search->tracked, &hash, sizeof(hash));
}

static void check_entry(void *context, const struct git_entry *entry)
{
    struct search *search = context;
    uint64_t hash = hash_path(entry);
    char name[PATH_MAX], path[PATH_MAX];
    struct stat status;

    if (slice_size(entry->path) >= sizeof(name) || entry->is_intent || entry->is_unwatched)
        return;
    *(char *)mempcpy(name, entry->path.start, slice_size(entry->path)) = '\0';
    const char *inside =
        path_text_join(path, search->top, name) ? path_text_beneath(path, search->workspace->root) : NULL;
    if (!inside || !*inside)
        return;
    /* A file that is tracked already is shown once the index says that it has not changed. */
    bool is_tracked = bsearch(&hash, buffer_text(&search->tracked), search->tracked.size / sizeof(hash), sizeof(hash),
                              compare_hashes);
    if ((!is_tracked || masking_has_settings_name(search->set, search->workspace, inside)) &&
        host_tree_status(&search->workspace->host, inside, &status) == 0 && S_ISREG(status.st_mode) &&
        (!is_tracked || git_entry_matches(entry->stamp, entry->change_stamp, entry->size, &status)) &&
        masking_judge(search->set, search->workspace, inside, &status, -1).outcome > SCREEN_CLEAN)
        buffer_append(&search->exposed, inside, strlen(inside) + 1);
}

/* A submodule's index is .git/modules/NAME/index, and git names a submodule after its folder. */
static bool find_top(const struct change_set *set, const struct change *change, char top[static PATH_MAX])
{
    AUTO_BUFFER struct buffer path = { 0 };
    const char *rest = change->git_path;

    if (change->area->which == HELD_AREA_GIT)
        return path_text_join(top, "/", set->state->repository ? set->state->repository : set->state->workspace);
    buffer_format(&path, "%.*s..", (int)(rest - change->held->path), change->held->path);
    for (const char *name; (name = after_prefix(rest, "modules/"));) {
        const char *end = strstr(name, "/modules/") ? strstr(name, "/modules/") : strrchr(name - 1, '/');
        buffer_format(&path, "/%.*s", (int)MAX(end - name, 0), name);
        rest = end + 1;
    }
    return !path.failed && path_text_join(top, change->area->root, path.data);
}

static void visit_file(int file, git_entry_visitor *visit, struct search *search)
{
    AUTO_CLOSE int fd = file;
    AUTO_UNMAP struct slice index = host_file_map(fd);

    git_index_visit(index, visit, search);
}

int exposure_examine(struct change_set *set, struct change *change)
{
    struct search search = { set, change_set_area(set, HELD_AREA_WORKSPACE) };

    if (change->masking || !S_ISREG(change_mode(change)) ||
        strcmp(path_text_last_name(change->git_path), "index") != 0 || !find_top(set, change, search.top) ||
        (search.workspace->host.root < 0 && host_tree_open(&search.workspace->host, search.workspace->root) < 0))
        return 0;
    visit_file(change_open_old(change), note_tracked, &search);
    if (search.tracked.size)
        qsort(search.tracked.data, search.tracked.size / sizeof(uint64_t), sizeof(uint64_t), compare_hashes);
    visit_file(change_open_new(change), check_entry, &search);
    buffer_free(&search.tracked);
    if (!search.exposed.size && !search.exposed.failed)
        return 0;
    if (search.exposed.failed || !(change->masking = NEW(struct masking))) {
        buffer_free(&search.exposed);
        return -ENOMEM;
    }
    *change->masking = (struct masking){ .altered = search.exposed, .exposes = true };
    return 0;
}
