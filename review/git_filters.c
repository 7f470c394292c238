#include "review/git_filters.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "secrets/text/slice.h"

/* Appends git's output. False if it could not be run, or failed. */
static bool ask_git(const char *const *arguments, const struct buffer *question, struct buffer *answer)
{
    AUTO_CLOSE int input = memfd_create("question", MFD_CLOEXEC), output = memfd_create("answer", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    int status = -1;
    pid_t pid;

    if (input < 0 || output < 0 || pwrite(input, buffer_text(question), question->size, 0) != (ssize_t)question->size)
        return false;
    posix_spawn_file_actions_init(&actions);
    if (posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
        posix_spawnp(&pid, "git", &actions, NULL, (char **)arguments, environ) == 0)
        waitpid(pid, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return status == 0 && read_open_file(output, GIB, answer) == 0;
}

static void take_setting(void *context, const struct git_setting *setting, bool is_in_force)
{
    struct git_filters *filters = context;

    if (is_in_force && strcmp(setting->section, "extensions") == 0 && strcmp(setting->key, "objectformat") == 0)
        filters->is_sha256 = setting->value && strcmp(setting->value, "sha256") == 0;
    if (strcmp(setting->section, "filter") == 0 && setting->subsection &&
        (strcmp(setting->key, "clean") == 0 || strcmp(setting->key, "process") == 0))
        strings_add(&filters->drivers, setting->subsection);
}

static bool may_be_filtered(const struct change *change)
{
    return change->is_selected && change->kind > CHANGE_ADDED && S_ISREG(change->host.st_mode) && !change->git_path &&
           !change->masking && change->area->which == HELD_AREA_WORKSPACE;
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The answer has three texts for each path: itself, the attribute's name and its value. */
static void take_attributes(struct git_filters *filters, struct slice answer)
{
    for (const char *texts[3]; answer.start < answer.end;) {
        for (size_t index = 0; index < ARRAY_SIZE(texts); index++) {
            texts[index] = answer.start;
            answer.start = MIN(answer.start + strlen(answer.start) + 1, answer.end);
        }
        if (strings_contain(&filters->drivers, texts[2]))
            strings_add(&filters->filtered, texts[0]);
    }
    if (filters->filtered.count)
        qsort(filters->filtered.items, filters->filtered.count, sizeof(char *), compare_texts);
}

int git_filters_find(struct git_filters *filters, const struct change_set *set)
{
    AUTO_BUFFER struct buffer question = { 0 }, answer = { 0 }, path = { 0 };
    const char *top = set->state->repository;

    if (!top || !git_place_find(&filters->place, top, NULL))
        return 0;
    if (git_setup_visit(&filters->place, &(struct git_setup_visitor){ take_setting, NULL, filters }) < 0)
        return -ENOMEM;
    for_each_change(change, set) {
        if (!filters->drivers.count || !may_be_filtered(change))
            continue;
        buffer_append_text(&question, change_path(change, &path));
        buffer_append_char(&question, '\0');
        question.failed |= path.failed;
    }
    if (question.size && !question.failed &&
        ask_git((const char *[]){ "git", "-C", top, "check-attr", "-z", "--stdin", "filter", NULL }, &question,
                &answer))
        take_attributes(filters, buffer_slice(&answer));
    return question.failed || answer.failed || filters->drivers.failed || filters->filtered.failed ? -ENOMEM : 0;
}

void git_filters_free(struct git_filters *filters)
{
    strings_free(&filters->drivers);
    strings_free(&filters->filtered);
}

bool git_filters_name_old(const struct git_filters *filters, const struct change *change, struct blob_name *name)
{
    AUTO_BUFFER struct buffer buffer = { 0 }, answer = { 0 };

    if (!filters->filtered.count || !may_be_filtered(change))
        return false;
    const char *path = change_path(change, &buffer);
    if (!bsearch(&path, filters->filtered.items, filters->filtered.count, sizeof(char *), compare_texts) ||
        !ask_git((const char *[]){ "git", "-C", filters->place.top, "hash-object", "--", path, NULL },
                 &(struct buffer){ 0 }, &answer))
        return false;
    snprintf(name->text, sizeof(name->text), "%.*s", (int)strcspn(buffer_text(&answer), "\n"), buffer_text(&answer));
    return true;
}
