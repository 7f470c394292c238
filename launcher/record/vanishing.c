#include "launcher/record/vanishing.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "launcher/record/secrets.h"
#include "policy/path_text.h"

#define MOST_PLACES 16384
#define MOST_LISTED 100
#define MOST_NAMED 3

/* What tools write in passing, and make again when it is missing. */
static const char *const caches[] = {
    "**/__pycache__/**",
    "**/.cache/**",
    "**/*.lock/**",
    "**/.lock/**",
    "/var/cache/**",
    "/var/log/**",
    "/var/lib/*/lock*/**",
    "/var/lib/dpkg/triggers/Lock/**",
    "/var/lib/apt/lists/**",
    "/var/lib/rpm/*-shm/**",
    "/var/lib/texmf/**",
    "/etc/ld.so.cache/**",
    "**/*cargo/registry/**",
    "**/*cargo/git/**",
    "**/*cargo/.package-cache*/**",
    "**/*cargo/.global-cache*/**",
    "**/*rustup/tmp/**",
    "**/*rustup/downloads/**",
    "**/pkg/mod/**",
    "**/pkg/sumdb/**",
    "**/go/telemetry/**",
    "**/.npm/**",
    "**/*conda*/pkgs/**",
    "**/*forge*/pkgs/**",
    "**/.*/shims/**",
    "**/.*/cache/**",
    "**/.*/caches/**",
    "**/.*/tmp/**",
    "**/.m2/repository/**",
    "**/.*_history/**",
    "**/.lesshst/**",
    "**/.viminfo/**",
    "**/.wget-hsts/**",
};

struct place {
    struct hash_node node;
    bool is_new;               /* so removing it leaves nothing to tell, and it stands for all beneath it */
    bool is_folder;            /* that was made empty */
    bool has_files, has_cache; /* beneath such a folder */
    char path[];
};

/* A toolchain that lies in a cache, as Poetry's environments do, is none itself. */
static bool is_in_cache(const char *path, const char *mount_point)
{
    char in_path[PATH_MAX], in_mount[PATH_MAX];

    /* A last `**` needs a name to match. */
    if (!path_text_join(in_path, path, "-") ||
        !path_text_join(in_mount, mount_point[0] == '/' ? mount_point : "/", "-"))
        return false;
    for (size_t index = 0; index < ARRAY_SIZE(caches); index++)
        if (path_text_matches(caches[index], in_path) &&
            (caches[index][0] == '/' || !path_text_matches(caches[index], in_mount)))
            return true;
    return false;
}

static struct place *find(const struct vanishing *vanishing, const char *path)
{
    hash_for_each_match(place, &vanishing->places, hash_bytes(path, strlen(path), 0), struct place, node)
        if (strcmp(place->path, path) == 0)
            return place;
    return NULL;
}

static struct place *find_new_above(const struct vanishing *vanishing, const char *path)
{
    char folder[PATH_MAX];

    for (strcpy(folder, path); path_text_go_up(folder);) {
        struct place *place = find(vanishing, folder);

        if (place && place->is_new)
            return place;
    }
    return NULL;
}

/* A full table still takes the folders at the top of the tree, so that every change is covered. */
static void add(struct vanishing *vanishing, char *path, int64_t change)
{
    if (vanishing->places.count >= MOST_PLACES) {
        *strchrnul(path + 1, '/') = '\0';
        change = VANISHING_CHANGED;
    }
    if (vanishing->places.count >= MOST_PLACES + MOST_LISTED || find(vanishing, path))
        return;

    struct place *place = NEW_WITH_TEXT(struct place, path, path);
    if (!place)
        return;
    place->is_folder = change == VANISHING_MADE_FOLDER;
    place->is_new = place->is_folder || change == VANISHING_MADE;
    hash_insert(&vanishing->places, &place->node, hash_bytes(path, strlen(path), 0));
}

void vanishing_take(struct vanishing *vanishing, const struct event *event, const struct strings *secrets)
{
    AUTO_BUFFER struct buffer redacted = { 0 };
    char path[PATH_MAX];

    if (!path_text_join(path, "/", secrets_redact(secrets, event->target, &redacted)))
        return;

    struct place *above = find_new_above(vanishing, path), *same = find(vanishing, path);
    if (above && above->has_files)
        return;
    if (same && same->is_new && event->number == VANISHING_REMOVED) {
        hash_remove(&vanishing->places, &same->node);
        mem_free(same);
    } else if (is_in_cache(path, event->detail)) {
        if (above)
            above->has_cache = true;
    } else if (above) {
        above->has_files = event->number == VANISHING_MADE;
    } else {
        add(vanishing, path, event->number);
    }
}

/* With a slash before every other byte, all that is beneath a folder follows it directly. */
static int compare_paths(const void *left, const void *right)
{
    const unsigned char *one = *(const unsigned char *const *)left, *other = *(const unsigned char *const *)right;

    for (; *one && *one == *other; one++)
        other++;
    return (*one == '/' ? 1 : *one * 2) - (*other == '/' ? 1 : *other * 2);
}

/* The length of the deepest folder that has both, or of `one` if that is `other` or above it. 0 stands for the root. */
static size_t common_length(const char *one, size_t length, const char *other)
{
    size_t common = 0;

    for (size_t index = 0; index <= length; index++) {
        if ((index == length || one[index] == '/') && (!other[index] || other[index] == '/'))
            common = index;
        if (index == length || one[index] != other[index])
            break;
    }
    return common;
}

static size_t depth_of(const char *path, size_t length)
{
    size_t depth = 0;

    for (size_t index = 0; index < length; index++)
        depth += path[index] == '/';
    return depth;
}

/* Sorted paths that share their first `depth` names become the folder that they have in common. */
static void merge(const char **paths, size_t count, size_t depth, struct strings *merged)
{
    for (size_t first = 0, next; first < count; first = next) {
        size_t length = strlen(paths[first]);

        for (next = first + 1; next < count; next++) {
            size_t common = common_length(paths[first], length, paths[next]);

            if (common < length && depth_of(paths[first], common) < depth)
                break;
            length = common;
        }
        strings_adopt(merged, mem_strndup(paths[first], length));
    }
}

/* The most exact list of no more than `most` places, unless there are more than that at the top of the tree. */
static void summarise(const struct vanishing *vanishing, size_t most, struct strings *summary)
{
    AUTO_FREE const char **paths = mem_alloc_array(vanishing->places.count + 1, sizeof(*paths));
    size_t count = 0, depth = 1;

    if (!paths)
        return;
    hash_for_each(place, &vanishing->places, struct place, node)
        if (!place->is_folder || place->has_files || !place->has_cache) {
            paths[count++] = place->path;
            depth = MAX(depth, depth_of(place->path, strlen(place->path)));
        }
    qsort(paths, count, sizeof(*paths), compare_paths);
    do {
        strings_free(summary);
        merge(paths, count, depth, summary);
    } while (summary->count > most && --depth > 0);
}

static bool loses_home(const struct policy *policy)
{
    for (const struct policy_mount *mount = policy->mounts; mount < policy->mounts + policy->mount_count; mount++)
        if (mount->origin == POLICY_ORIGIN_HOME && mount->writes == POLICY_WRITES_HELD)
            return false;
    return true;
}

void vanishing_explain(const struct vanishing *vanishing, const struct settings *settings, struct strings *lines)
{
    AUTO_STRINGS struct strings places = { 0 };
    AUTO_BUFFER struct buffer line = { 0 };

    if (!settings->drop_changes)
        summarise(vanishing, MOST_NAMED, &places);
    if (!places.count)
        return;
    for (size_t index = 0; index < MIN(places.count, MOST_NAMED); index++)
        buffer_format(&line, "%s%s", index ? ", " : "not kept once the sandbox stops: the changes to ",
                      places.items[index]);
    if (places.count > MOST_NAMED)
        buffer_format(&line, " and %zu more", places.count - MOST_NAMED);
    buffer_append_text(&line, loses_home(&settings->policy)
                                  ? "; to keep files, put them in a -v HOST:GUEST:hold, or in $HOME under --name"
                                  : "; to keep files, put them in the workspace, $HOME or a -v HOST:GUEST:hold");
    strings_adopt(lines, buffer_take(&line));
}

json_t *vanishing_to_json(const struct vanishing *vanishing)
{
    AUTO_STRINGS struct strings places = { 0 };

    summarise(vanishing, MOST_LISTED, &places);
    return json_from_texts(strings_list(&places));
}

void vanishing_free(struct vanishing *vanishing)
{
    hash_free_all(&vanishing->places, offsetof(struct place, node));
}
