#include "state/state.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "state/record.h"
#include "support/files.h"
#include "support/strings.h"

#define LONGEST_NAME 64
#define LONGEST_STEM 24
#define MOST_SANDBOXES_OF_A_WORKSPACE 10000
/* `ls` holds a lock for an instant to see whether it is free, so a busy lock is tried again before it is believed. */
#define LOCK_ATTEMPTS 20
#define LOCK_RETRY_MICROSECONDS 1000

static const char *const area_names[] = {
    [HELD_AREA_WORKSPACE] = "workspace",
    [HELD_AREA_GIT] = "git",
    [HELD_AREA_HOME] = "home",
};

int state_root(char path[static PATH_MAX], struct error *error)
{
    const char *state_home = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    bool fits;

    if (state_home && state_home[0] == '/')
        fits = path_text_join(path, state_home, "agentsentry");
    else if (home && home[0] == '/')
        fits = path_text_join(path, home, ".local/state/agentsentry");
    else
        return error_set(error, "no place for held changes: set HOME or XDG_STATE_HOME to an absolute path");
    if (!fits || strlen(path) > PATH_MAX / 2)
        return error_set(error, "the path of the state folder is too long: set XDG_STATE_HOME to a shorter one");
    return 0;
}

static int sandboxes_folder(char path[static PATH_MAX], struct error *error)
{
    if (state_root(path, error) < 0)
        return -1;
    path_text_join(path, path, "sandboxes");
    return 0;
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '.' || character == '-';
}

int state_check_name(const char *name, struct error *error)
{
    size_t length = 0;

    while (is_name_character(name[length]))
        length++;
    if (name[length] || length > LONGEST_NAME || !isalnum((unsigned char)name[0]))
        return error_set(error,
                         "a sandbox's name has up to %d letters, digits, '_', '.' and '-', and begins with a "
                         "letter or a digit",
                         LONGEST_NAME);
    return 0;
}

static int open_folder(const char *folder)
{
    return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int locate(struct sandbox_state *state, const char *sandboxes, const char *name)
{
    *state = STATE_CLOSED;
    state->name = mem_strdup(name);
    state->folder = mem_format("%s/%s", sandboxes, name);
    return state->name && state->folder ? 0 : -ENOMEM;
}

bool state_is_running(const struct sandbox_state *state)
{
    AUTO_CLOSE int probe = open_folder(state->folder);

    return flock(probe, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

static int read_state(struct sandbox_state *state, const char *sandboxes, const char *name)
{
    int result = locate(state, sandboxes, name);

    if (result == 0)
        result = state_record_read(state);
    if (result < 0) {
        state_close(state);
        return result;
    }
    state->running = state_is_running(state);
    return 0;
}

static int explain_unreadable(const char *name, int result, struct error *error)
{
    if (result == -ENOENT)
        return error_set(error, "no sandbox is named %s; `agentsentry ls` lists them", name);
    if (result == -EPROTONOSUPPORT)
        return error_set(error, "sandbox %s was made by a newer agentsentry; use that one", name);
    return error_set_errno(error, result, "cannot read the state of sandbox %s", name);
}

int state_open(struct sandbox_state *state, const char *name, struct error *error)
{
    char sandboxes[PATH_MAX];

    *state = STATE_CLOSED;
    if (sandboxes_folder(sandboxes, error) < 0)
        return -1;

    int result = state_check_name(name, error) < 0 ? -ENOENT : read_state(state, sandboxes, name);
    return result < 0 ? explain_unreadable(name, result, error) : 0;
}

static int compare_latest_first(const void *left, const void *right)
{
    int64_t left_time = ((const struct sandbox_state *)left)->last_run;
    int64_t right_time = ((const struct sandbox_state *)right)->last_run;

    return (left_time < right_time) - (left_time > right_time);
}

static bool same_path(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

static int list_matching(struct state_list *list, const char *sandboxes, const char *prefix, const char *workspace)
{
    AUTO_LISTING DIR *folder = opendir(sandboxes);
    int result = 0;

    *list = (struct state_list){ 0 };
    if (!folder)
        return errno == ENOENT ? 0 : -errno;
    for (const struct dirent *entry; result == 0 && (entry = listing_next(folder));) {
        struct sandbox_state state;

        if (entry->d_name[0] == '.' || !after_prefix(entry->d_name, prefix) ||
            read_state(&state, sandboxes, entry->d_name) < 0)
            continue;
        if (workspace && !same_path(state.workspace, workspace)) {
            state_close(&state);
        } else if (MAKE_ROOM(list->items, list->count)) {
            list->items[list->count++] = state;
        } else {
            state_close(&state);
            result = -ENOMEM;
        }
    }
    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), compare_latest_first);
    return result;
}

int state_list(struct state_list *list, const char *workspace, struct error *error)
{
    char sandboxes[PATH_MAX];

    *list = (struct state_list){ 0 };
    if (sandboxes_folder(sandboxes, error) < 0)
        return -1;

    int result = list_matching(list, sandboxes, "", workspace);
    if (result == 0)
        return 0;
    state_list_free(list);
    return error_set_errno(error, result, "cannot list %s", sandboxes);
}

void state_list_free(struct state_list *list)
{
    for (size_t index = 0; index < list->count; index++)
        state_close(&list->items[index]);
    mem_free(list->items);
    *list = (struct state_list){ 0 };
}

/* Gives -ENOENT also if the folder was removed before we had the lock. */
static int try_lock(struct sandbox_state *state, int attempts)
{
    AUTO_CLOSE int fd = open_folder(state->folder);
    struct stat locked, named;

    if (fd < 0)
        return -errno;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || --attempts == 0)
            return -errno;
        usleep(LOCK_RETRY_MICROSECONDS);
    }
    if (fstat(fd, &locked) < 0 || stat(state->folder, &named) < 0 || locked.st_ino != named.st_ino)
        return -ENOENT;
    state->lock = take_fd(&fd);
    state->running = false;
    return 0;
}

int state_lock(struct sandbox_state *state, struct error *error)
{
    int result = try_lock(state, LOCK_ATTEMPTS);

    if (result == -EWOULDBLOCK)
        return error_set(error, "sandbox %s is running; wait for it to end, or `agentsentry stop %s`", state->name,
                         state->name);
    return result < 0 ? explain_unreadable(state->name, result, error) : 0;
}

/* Makes and locks a sandbox's folder. One that exists is taken too, if it is idle. */
static int claim_folder(struct sandbox_state *state, const char *sandboxes, const char *name, int attempts)
{
    if (locate(state, sandboxes, name) < 0)
        return -ENOMEM;
    for (;;) {
        int result = make_folders(state->folder, 0700);
        if (result < 0 || (result = try_lock(state, attempts)) != -ENOENT)
            return result;
    }
}

static int claim_named(struct sandbox_state *state, const char *sandboxes, const struct state_request *request,
                       struct error *error)
{
    const char *name = request->name;
    int result = claim_folder(state, sandboxes, name, LOCK_ATTEMPTS);

    if (result == -EWOULDBLOCK)
        return error_set(error, "sandbox %s is running; use `agentsentry exec %s -- COMMAND`, or another --name", name,
                         name);
    if (result < 0)
        return error_set_errno(error, result, "cannot keep state in %s (set XDG_STATE_HOME)", sandboxes);

    result = state_record_read(state);
    if (result == -ENOENT) {
        state->named = state->is_new = true;
        return 0;
    }
    if (result < 0)
        return explain_unreadable(name, result, error);
    if (state->workspace && request->workspace && !same_path(state->workspace, request->workspace))
        return error_set(error,
                         "sandbox %s belongs to %s; run it there, pick another --name, or `agentsentry discard %s`",
                         name, state->workspace, name);
    return 0;
}

/* The workspace's own name, for people, and a hash of its path. */
static void name_after_workspace(const char *workspace, char stem[static LONGEST_NAME])
{
    const char *last = workspace ? path_text_last_name(workspace) : "";
    size_t length = 0;

    for (; *last && length < LONGEST_STEM; last++)
        if (length ? is_name_character(*last) : isalnum((unsigned char)*last))
            stem[length++] = *last;
    snprintf(stem + length, LONGEST_NAME - length, "%s-%04x", length ? "" : "sandbox",
             workspace ? (unsigned)(hash_bytes(workspace, strlen(workspace), 0) & 0xffff) : 0);
}

static bool is_retired(const struct sandbox_state *state)
{
    return folder_has(state->folder, STATE_LOG) && !folder_has(state->folder, area_names[HELD_AREA_WORKSPACE]);
}

static bool claim_latest(struct sandbox_state *state, const char *sandboxes, const char *stem, const char *workspace,
                         bool *has_passed_over)
{
    struct state_list earlier;
    bool found = false;

    if (list_matching(&earlier, sandboxes, stem, workspace) == 0) {
        for (size_t index = 0; !found && index < earlier.count; index++) {
            struct sandbox_state *candidate = &earlier.items[index];

            *has_passed_over |= !candidate->named && candidate->running && folder_has(candidate->folder, STATE_LOG);
            found = !candidate->named && !candidate->running && !is_retired(candidate) &&
                    try_lock(candidate, LOCK_ATTEMPTS) == 0;
            if (found) {
                *state = *candidate;
                *candidate = STATE_CLOSED;
            }
        }
    }
    state_list_free(&earlier);
    return found;
}

static int claim_unnamed(struct sandbox_state *state, const char *sandboxes, const struct state_request *request,
                         bool *has_passed_over, struct error *error)
{
    char stem[LONGEST_NAME];
    int result = 0;

    name_after_workspace(request->workspace, stem);
    if (request->workspace && claim_latest(state, sandboxes, stem, request->workspace, has_passed_over))
        return 0;
    for (int number = 1; number <= MOST_SANDBOXES_OF_A_WORKSPACE; number++) {
        char name[2 * LONGEST_NAME];

        snprintf(name, sizeof(name), number == 1 ? "%s" : "%s-%d", stem, number);
        result = claim_folder(state, sandboxes, name, 1);
        if (result < 0 && result != -EWOULDBLOCK)
            break;
        /* A record with no workspace is what a killed run left, and holds nothing. */
        int recorded = result == 0 ? state_record_read(state) : -EBUSY;
        if (recorded == -ENOENT || (recorded == 0 && !state->workspace && !state->named && !is_retired(state))) {
            state->is_new = true;
            return 0;
        }
        state_close(state);
    }
    return error_set_errno(error, result, "cannot keep state in %s (set XDG_STATE_HOME)", sandboxes);
}

int state_claim(struct sandbox_state *state, const struct state_request *request, struct error *error)
{
    char sandboxes[PATH_MAX];
    bool has_passed_over = false;

    *state = STATE_CLOSED;
    if (sandboxes_folder(sandboxes, error) < 0)
        return -1;

    int result = request->name ? claim_named(state, sandboxes, request, error)
                               : claim_unnamed(state, sandboxes, request, &has_passed_over, error);
    state->has_passed_over = has_passed_over;
    if (result == 0 && (result = state_record_update(state, request)) < 0)
        error_set_errno(error, result, "cannot write the state of sandbox %s in %s", state->name, sandboxes);
    if (result == 0)
        return 0;
    state_close(state);
    return -1;
}

void state_store_path(const struct sandbox_state *state, enum held_area area, char path[static PATH_MAX])
{
    path_text_join(path, state->folder, area_names[area]);
}

/* It is renamed first, so that a removal that is cut short leaves no damaged sandbox in sight. */
int state_remove(struct sandbox_state *state, struct error *error)
{
    char doomed[PATH_MAX];

    snprintf(doomed, sizeof(doomed), "%.*s.%s", (int)(strlen(state->folder) - strlen(state->name)), state->folder,
             state->name);

    int result = (int)host_result(rename(state->folder, doomed));
    if (result == -ENOTEMPTY && remove_tree(AT_FDCWD, doomed) == 0)
        result = (int)host_result(rename(state->folder, doomed));
    if (result == 0)
        result = remove_tree(AT_FDCWD, doomed);
    return result < 0 && result != -ENOENT ? error_set_errno(error, result, "cannot remove %s", state->folder) : 0;
}

int state_retire(struct sandbox_state *state, struct error *error)
{
    int result = 0;

    if (!folder_has(state->folder, STATE_LOG))
        return state_remove(state, error);
    for (int area = HELD_AREA_COUNT - 1; area >= 0 && (result == 0 || result == -ENOENT); area--)
        result = remove_tree(state->lock, area_names[area]);
    return result < 0 && result != -ENOENT ? error_set_errno(error, result, "cannot clear %s", state->folder) : 0;
}

void state_close(struct sandbox_state *state)
{
    close_variable(&state->lock);
    mem_free(state->name);
    mem_free(state->folder);
    mem_free(state->workspace);
    mem_free(state->git_directory);
    mem_free(state->repository);
    *state = STATE_CLOSED;
}
