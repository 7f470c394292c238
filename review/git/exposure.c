#include "review/git/exposure.h"

#include <argz.h>

#include "base/memory.h"
#include "review/git/quarantine.h"
#include "review/git/staging.h"
#include "review/masking.h"

/* Returns the area, or NULL if the host has nothing there. */
static struct area *find_on_host(struct git_dir *dir, const char *path, struct git_path *inside, struct stat *status)
{
    struct area *area = git_working_area(dir, path, inside);

    if (!area || (area->host.root < 0 && host_tree_open(&area->host, area->root) < 0))
        return NULL;
    return host_tree_status(&area->host, inside->text, status) == 0 && status->st_mode ? area : NULL;
}

static enum screen_outcome judge(struct git_dir *dir, const char *path)
{
    struct git_path inside;
    struct stat status;
    struct area *area = find_on_host(dir, path, &inside, &status);

    return area && S_ISREG(status.st_mode) ? masking_judge(dir->set, area, inside.text, &status, -1).outcome
                                           : SCREEN_SHOWN;
}

const char *git_concealment(struct git_dir *dir, const char *path)
{
    struct git_path inside;
    struct stat status;

    if (dir->top && policy_hide_above(&dir->set->rules, git_join(dir->top, path).text) &&
        find_on_host(dir, path, &inside, &status))
        return "hidden";
    enum screen_outcome outcome = judge(dir, path);
    return outcome <= SCREEN_CLEAN ? NULL : outcome == SCREEN_HIDDEN ? "hidden" : "masked";
}

static bool tracks(const struct git_index *index, const char *path)
{
    const struct git_index_entry *entry = git_index_find(index, path);

    return entry && !git_entry_is_intent(entry) && !git_entry_is_unwatched(entry);
}

int git_examine_exposure(struct git_dir *dir)
{
    const struct git_staging *staging = dir->staging;
    struct change *change = git_change(dir, "index");
    struct buffer exposed = { 0 };
    struct git_path inside;

    for (size_t index = 0; index < staging->paths.count; index++) {
        const char *path = staging->paths.items[index];
        if (tracks(&staging->merged, path) && !tracks(&staging->host, path) && judge(dir, path) > SCREEN_CLEAN &&
            git_working_area(dir, path, &inside))
            buffer_append(&exposed, inside.text, strlen(inside.text) + 1);
    }
    if (!exposed.size && !exposed.failed)
        return 0;
    if (exposed.failed || !(change->masking = NEW(struct masking))) {
        buffer_free(&exposed);
        return -ENOMEM;
    }
    *change->masking = (struct masking){ .altered = exposed, .exposes = true };
    return 0;
}

int git_find_concealed(struct git_dir *dir, const struct buffer *pairs, struct strings *paths, struct error *error)
{
    AUTO_BUFFER struct buffer names = { 0 };

    if ((pairs->size || pairs->failed) &&
        git_run(git_in_quarantine(dir, pairs, &names),
                WORDS("diff-tree", "--stdin", "--no-commit-id", "-r", "--name-only", "-z"), error) < 0)
        return -1;
    for (const char *path = NULL; (path = argz_next(names.data, names.size, path));)
        if (git_concealment(dir, path))
            strings_add(paths, path);
    return paths->failed ? error_set(error, "out of memory") : 0;
}
