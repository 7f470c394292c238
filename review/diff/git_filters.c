#include "review/diff/git_filters.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/host.h"
#include "review/git/bytes.h"
#include "review/git/command.h"
#include "review/git/hashing.h"
#include "review/git/large_files.h"
#include "secrets/text/slice.h"

static bool ask_git(const struct git_filters *filters, const struct change_set *set, const char *const *words,
                    const struct buffer *question, struct buffer *answer)
{
    const struct git_dir dir = { .set = (struct change_set *)set, .location = (char *)filters->place.own };
    struct error ignored;

    return git_run((struct git_call){ &dir, .work = filters->place.top, .input = question, .output = answer }, words,
                   &ignored) == 0;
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

static void sort(struct strings *paths)
{
    if (paths->count)
        qsort(paths->items, paths->count, sizeof(char *), compare_texts);
}

static bool has(const struct strings *paths, const char *path)
{
    return paths->count && bsearch(&path, paths->items, paths->count, sizeof(char *), compare_texts);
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
            strings_add(strcmp(texts[2], "lfs") == 0 ? &filters->large : &filters->filtered, texts[0]);
    }
    sort(&filters->large);
    sort(&filters->filtered);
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
        ask_git(filters, set, WORDS("check-attr", "-z", "--stdin", "filter"), &question, &answer))
        take_attributes(filters, buffer_slice(&answer));
    return question.failed || answer.failed || filters->drivers.failed || filters->filtered.failed ||
                   filters->large.failed
               ? -ENOMEM
               : 0;
}

void git_filters_free(struct git_filters *filters)
{
    strings_free(&filters->drivers);
    strings_free(&filters->filtered);
    strings_free(&filters->large);
}

static struct git_value name_pointer(const struct git_filters *filters, const struct change *change)
{
    AUTO_BUFFER struct buffer pointer = { 0 };
    AUTO_CLOSE int old = change_open_old(change), fd = host_memfd("pointer");

    if (old < 0 || fd < 0 || git_is_pointer(old) || !git_append_pointer(old, &pointer) ||
        host_write_all(fd, buffer_text(&pointer), pointer.size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return git_value_of("");
    return git_blob_of_file(fd, filters->is_sha256 ? GIT_SHA256_BYTES : GIT_SHA1_BYTES);
}

bool git_filters_name_old(const struct git_filters *filters, const struct change *change, struct blob_name *name)
{
    AUTO_BUFFER struct buffer buffer = { 0 }, staged = { 0 }, answer = { 0 };

    if (!(filters->filtered.count + filters->large.count) || !may_be_filtered(change))
        return false;
    const char *path = change_path(change, &buffer);
    buffer_format(&staged, ":0:%s", path);
    if (has(&filters->large, path))
        buffer_append_text(&answer, name_pointer(filters, change).text);
    else if (!has(&filters->filtered, path) ||
             !ask_git(filters, change->area->set, WORDS("rev-parse", "--verify", buffer_text(&staged)), NULL, &answer))
        return false;
    snprintf(name->text, sizeof(name->text), "%.*s", (int)strcspn(buffer_text(&answer), "\n"), buffer_text(&answer));
    return *name->text;
}
