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
#include "state/ending.h"
#include "state/folders.h"
#include "state/record.h"
#include "support/files.h"
#include "support/say.h"

#define RUN_NAME "run"
#define LOCK_RETRY_MICROSECONDS 1000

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

int state_subfolder(char path[static PATH_MAX], const char *name, struct error *error)
{
    if (state_root(path, error) < 0)
        return -1;
    path_text_join(path, path, name);
    return 0;
}

bool is_name_character(char character)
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

int state_locate(struct sandbox_state *state, const char *sandboxes, const char *name)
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
    int result = state_locate(state, sandboxes, name);

    if (result == 0)
        result = state_record_read(state);
    if (result < 0) {
        state_close(state);
        return result;
    }
    state->running = state_is_running(state);
    return 0;
}

int state_explain_unreadable(const char *name, int result, struct error *error)
{
    if (result == -ENOENT)
        return error_set(error, "no sandbox is named %s; `agentsentry ls` lists them", name);
    if (result == -EBADMSG)
        return error_set(error,
                         "the record of sandbox %s is damaged, so its workspace is not known; its content is still in "
                         "its folder, and `agentsentry discard %s` removes it",
                         name, name);
    if (result == -EPROTONOSUPPORT)
        return error_set(error, "sandbox %s was made by a newer agentsentry; use that one", name);
    return error_set_errno(error, result, "cannot read the state of sandbox %s", name);
}

int state_open(struct sandbox_state *state, const char *name, struct error *error)
{
    char sandboxes[PATH_MAX];

    *state = STATE_CLOSED;
    if (state_subfolder(sandboxes, "sandboxes", error) < 0)
        return -1;

    int result = state_check_name(name, error) < 0 ? -ENOENT : read_state(state, sandboxes, name);
    return result < 0 ? state_explain_unreadable(name, result, error) : 0;
}

int state_open_even_if_damaged(struct sandbox_state *state, const char *name, struct error *error)
{
    char sandboxes[PATH_MAX];

    if (state_open(state, name, error) == 0)
        return 0;
    struct error ignored;
    if (state_subfolder(sandboxes, "sandboxes", &ignored) == 0 && state_check_name(name, &ignored) == 0 &&
        state_locate(state, sandboxes, name) == 0 && state_record_read(state) == -EBADMSG)
        return 0;
    state_close(state);
    return -1;
}

static int read_sibling(struct sandbox_state *sibling, const struct sandbox_state *state, const char *name)
{
    char parent[PATH_MAX];

    return path_text_join(parent, state->folder, "..") ? read_state(sibling, parent, name) : -ENAMETOOLONG;
}

int state_open_holder(struct sandbox_state *holder, const struct sandbox_state *state, struct error *error)
{
    int result = state->holder ? read_sibling(holder, state, state->holder) : -ENOENT;

    /* Once the store that it shared has gone, it holds nothing. */
    if (result == -ENOENT)
        result = read_sibling(holder, state, state->name);
    return result < 0 ? state_explain_unreadable(state->name, result, error) : 0;
}

int state_note_run(const struct sandbox_state *state, uint32_t run)
{
    char number[16];

    snprintf(number, sizeof number, "%u", run);
    return (int)host_result(symlinkat(number, state->lock, RUN_NAME));
}

uint32_t state_recall_run(const struct sandbox_state *state)
{
    char number[16] = "";

    return readlinkat(state->lock, RUN_NAME, number, sizeof number - 1) < 0 ? 0 : (uint32_t)strtoul(number, NULL, 10);
}

static int compare_latest_first(const void *left, const void *right)
{
    const struct sandbox_state *first = left, *second = right;
    int64_t left_time = first->discarded_at ?: first->last_run, right_time = second->discarded_at ?: second->last_run;

    return (left_time < right_time) - (left_time > right_time);
}

static bool same_path(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

static void say_damaged(const char *sandboxes, const char *name)
{
    static bool has_said;

    if (!has_said)
        say("%s/%s is damaged, and is left out; `agentsentry discard %s` removes it", sandboxes, name, name);
    has_said = true;
}

int state_list_join(struct state_list *list, struct state_list *more)
{
    for (; more->count; more->count--) {
        if (!MAKE_ROOM(list->items, list->count))
            return -ENOMEM;
        list->items[list->count++] = more->items[more->count - 1];
    }
    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), compare_latest_first);
    return 0;
}

int state_list_in(struct state_list *list, const char *sandboxes, const char *prefix, const char *workspace)
{
    AUTO_LISTING DIR *folder = opendir(sandboxes);
    int result = 0;

    *list = (struct state_list){ 0 };
    if (!folder)
        return errno == ENOENT ? 0 : -errno;
    for (const struct dirent *entry; result == 0 && (entry = listing_next(folder));) {
        struct sandbox_state state;

        int status = entry->d_name[0] == '.' || !after_prefix(entry->d_name, prefix)
                         ? -ENOENT
                         : read_state(&state, sandboxes, entry->d_name);

        if (status == -EBADMSG)
            say_damaged(sandboxes, entry->d_name);
        if (status < 0) {
            result = status == -ENOMEM ? status : 0;
            continue;
        }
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
    if (state_subfolder(sandboxes, "sandboxes", error) < 0)
        return -1;

    int result = state_list_in(list, sandboxes, "", workspace);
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

int state_try_lock(struct sandbox_state *state, int attempts)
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
    int result = state_try_lock(state, LOCK_ATTEMPTS);

    if (result == -EWOULDBLOCK)
        return error_set(error, "sandbox %s is running; wait for it to end, or `agentsentry stop %s`", state->name,
                         state->name);
    return result < 0 ? state_explain_unreadable(state->name, result, error) : 0;
}

/* It is renamed first, so that a removal that is cut short leaves no damaged sandbox in sight. */
int state_remove(struct sandbox_state *state, struct error *error)
{
    char doomed[PATH_MAX];
    const char *name = path_text_last_name(state->folder);

    snprintf(doomed, sizeof(doomed), "%.*s.%s", (int)(name - state->folder), state->folder, name);

    int result = (int)host_result(rename(state->folder, doomed));
    if (result == -ENOTEMPTY && remove_tree(AT_FDCWD, doomed) == 0)
        result = (int)host_result(rename(state->folder, doomed));
    if (result == 0)
        result = remove_tree(AT_FDCWD, doomed);
    return result < 0 && result != -ENOENT ? error_set_errno(error, result, "cannot remove %s", state->folder) : 0;
}

int state_lock_all(const char *sandboxes)
{
    AUTO_CLOSE int fd = open_folder(sandboxes);
    int result = fd < 0 && errno == ENOENT ? make_folders(sandboxes, 0700) : 0;

    if (fd < 0 && (result < 0 || (fd = open_folder(sandboxes)) < 0))
        return result ?: -errno;
    while (flock(fd, LOCK_EX) < 0)
        if (errno != EINTR)
            return -errno;
    return take_fd(&fd);
}

char *state_find_sharer(const struct sandbox_state *state)
{
    CLEANUP(state_list_free) struct state_list list = { 0 };
    char parent[PATH_MAX];

    if (state->named || state->holder || !state->workspace || !path_text_join(parent, state->folder, ".."))
        return NULL;
    state_list_in(&list, parent, state_stem(state->workspace).text, state->workspace);
    for (struct sandbox_state *item = list.items; item < list.items + list.count; item++)
        if (item->running && item->holder && strcmp(item->holder, state->name) == 0)
            return TAKE(item->name);
    return NULL;
}

bool state_has_layers(const struct sandbox_state *state)
{
    AUTO_LISTING DIR *folder = opendir(state->folder);
    char layers[PATH_MAX];

    for (const struct dirent *entry; (entry = listing_next(folder));)
        if (after_prefix(entry->d_name, "open-") ||
            is_one_of(entry->d_name, (const char *[]){ "workspace", "home", NULL }))
            return true;
    return path_text_join(layers, state->folder, "layers") && folder_has_entries(layers);
}

int state_remove_unless_shared(struct sandbox_state *state, struct error *error)
{
    char parent[PATH_MAX];
    ONLY_HELD AUTO_CLOSE int all = path_text_join(parent, state->folder, "..") ? state_lock_all(parent) : -1;
    AUTO_FREE char *sharer = state_find_sharer(state);

    return sharer ? 1 : state_remove(state, error);
}

static bool is_spare(const struct sandbox_state *state)
{
    /* One that shares it seals before it ends, so it is looked for first. */
    AUTO_FREE char *sharer = state_find_sharer(state);

    return !sharer && !folder_has(state->folder, STATE_LOG) && !state_has_layers(state);
}

int state_release(struct sandbox_state *state, int ending, struct error *error)
{
    char parent[PATH_MAX];
    ONLY_HELD AUTO_CLOSE int all = path_text_join(parent, state->folder, "..") ? state_lock_all(parent) : -1;
    AUTO_STATE struct sandbox_state holder = STATE_CLOSED;
    bool goes = is_spare(state);
    int result = goes ? state_remove(state, error) : 0;

    if (!goes || result < 0)
        ending_record(state, ending);
    close_variable(&state->lock);
    if (result == 0 && state->holder && read_sibling(&holder, state, state->holder) == 0 && !holder.running &&
        !holder.named && state_try_lock(&holder, LOCK_ATTEMPTS) == 0 && is_spare(&holder))
        result = state_remove(&holder, error);
    return result;
}

void state_close(struct sandbox_state *state)
{
    mem_free(state->holder);
    strings_free(&state->volumes);
    close_variable(&state->lock);
    mem_free(state->name);
    mem_free(state->folder);
    mem_free(state->workspace);
    mem_free(state->git_directory);
    mem_free(state->repository);
    *state = STATE_CLOSED;
}
