#include "review/risk/links_out.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "policy/path_text.h"
#include "review/future.h"
#include "review/risk/risk_names.h"
#include "support/files.h"

static const char leads_out[] = "a link that leads out of the workspace";
static const char leads_into_git[] = "a link into a git directory";
static const char leads_to_risk[] = "a link to a file that the host runs";

struct journey {
    const struct change_set *set; /* NULL if no other change lands */
    const struct change *link;
    char start[PATH_MAX];
    bool has_left; /* it has been elsewhere than in the area and the folders above that */
};

static int read_link(void *context, const char *path, char target[static PATH_MAX])
{
    struct journey *journey = context;
    const char *root = journey->link->area->root;

    journey->has_left |= !path_text_beneath(path, root) && !path_text_beneath(root, path);
    if (strcmp(path, journey->start) == 0) {
        int length = snprintf(target, PATH_MAX, "%s", journey->link->held->link_text);
        return length < PATH_MAX ? length : -ENAMETOOLONG;
    }
    /* The link cannot land without the folders above it. */
    if (path_text_beneath(journey->start, path))
        return 0;
    return journey->set ? future_read_link(journey->set, path, target) : present_read_link(path, target);
}

/* No virtual environment works without these. */
static bool is_python_of_environment(const char *link, const char *target)
{
    struct stat status;

    return fnmatch("*/bin/@(python|pypy)*([0-9.t])", link, FNM_EXTMATCH) == 0 &&
           fnmatch("*/bin/@(python|pypy)*([0-9.t])", target, FNM_EXTMATCH) == 0 && stat(target, &status) == 0 &&
           S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR);
}

static const char *follow(const struct change_set *set, const struct change *link)
{
    struct journey journey = { set, link };
    char end[PATH_MAX];

    if (!path_text_join(journey.start, link->area->root, link->held->path))
        return leads_out;
    int result = walk_links(journey.start, end, read_link, &journey);
    if (result == -ELOOP && !journey.has_left)
        return NULL;
    if (result == 0 && is_python_of_environment(journey.start, end))
        return NULL;
    const char *inside = result < 0 || journey.has_left ? NULL : path_text_beneath(end, link->area->root);
    if (!inside)
        return leads_out;
    if (find_git_path(inside))
        return leads_into_git;
    return risky_names_match(inside, false) ? leads_to_risk : NULL;
}

/* The links on its way may land with it, or stay held. */
const char *link_leads_astray(const struct change_set *set, const struct change *change)
{
    return follow(set, change) ?: follow(NULL, change);
}

bool is_about_stray_link(const char *words)
{
    return words == leads_out || words == leads_into_git || words == leads_to_risk;
}
