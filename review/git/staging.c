#include "review/git/staging.h"

#include <stdlib.h>

#include "base/host.h"
#include "base/memory.h"
#include "review/git/hashing.h"
#include "review/git/moves.h"
#include "review/git/settings.h"

/* The entries of one path, which has several while it is unmerged. */
struct run {
    const struct git_index *index;
    size_t start, count;
};

static const struct git_index_entry *first_of(const struct run *run)
{
    return run->start < run->index->count ? &run->index->entries[run->start] : NULL;
}

static bool runs_match(const struct run *left, const struct run *right)
{
    return git_entries_match(first_of(left), left->count, first_of(right), right->count);
}

/* Moves each run on to the next path that any has, and returns that, or NULL. */
static const char *next_path(struct run runs[static GIT_SIDES])
{
    const char *path = NULL;

    for (struct run *run = runs; run < runs + GIT_SIDES; run++) {
        run->start += run->count;
        run->count = 0;
        if (first_of(run) && (!path || strcmp(first_of(run)->path, path) < 0))
            path = first_of(run)->path;
    }
    for (struct run *run = runs; path && run < runs + GIT_SIDES; run++)
        while (run->start + run->count < run->index->count && strcmp(first_of(run)[run->count].path, path) == 0)
            run->count++;
    return path;
}

/* As git's own check of what it stages. A sparse index has entries for folders. */
static bool is_sound(const struct git_index_entry *entry)
{
    static const char *const forbidden[] = { "", ".", "..", ".git", "git~1" };
    uint32_t mode = git_entry_mode(entry);
    struct slice rest = slice_of(entry->path, strlen(entry->path));

    if (mode == S_IFDIR && slice_ends_with(rest, "/"))
        rest.end--;
    else if (mode != (S_IFREG | 0644) && mode != (S_IFREG | 0755) && mode != S_IFLNK && mode != GIT_MODE_LINK_TO_COMMIT)
        return false;
    for (const char *end; rest.start <= rest.end; rest.start = end + 1) {
        struct slice name = { rest.start, end = skip_until(rest.start, rest.end, "/") };
        for (size_t index = 0; index < ARRAY_SIZE(forbidden); index++)
            if (slice_is_word(name, forbidden[index]) || (mode == S_IFLNK && slice_is_word(name, ".gitmodules")))
                return false;
    }
    return true;
}

static int open_working_file(struct git_dir *dir, const char *path)
{
    struct git_path inside;
    struct area *area = git_working_area(dir, path, &inside);

    return area ? git_open_unmerged(area, inside.text) : -ENODATA;
}

bool git_stages_working_file(struct git_dir *dir, const struct git_index_entry *entry)
{
    const struct git_index *guest = &dir->staging->guest;
    AUTO_CLOSE int fd = open_working_file(dir, entry->path);

    return fd >= 0 && strcmp(git_blob_of_file(fd, guest->hash_size).text, git_entry_object(guest, entry).text) == 0;
}

/* With no base to go by, the guest has staged a path if it has changed the file, or has written the object. */
static bool seems_staged(struct git_dir *dir, const char *path, const struct run *guest)
{
    AUTO_CLOSE int fd = open_working_file(dir, path);
    AUTO_BUFFER struct buffer loose = { 0 };

    if (fd != -ENODATA || !guest->count)
        return fd != -ENODATA;
    struct git_value object = git_entry_object(guest->index, first_of(guest));
    buffer_format(&loose, "objects/%.2s/%s", object.text, object.text + 2);
    return git_is_held(dir->common, buffer_text(&loose));
}

static void note_conflict(struct git_staging *staging, const char *path)
{
    if (!staging->conflict)
        staging->merged.failed |= !(staging->conflict = mem_strdup(path));
}

static void merge(struct git_dir *dir, const struct git_index *base, struct git_staging *staging)
{
    struct run runs[] = { [GIT_BASE] = { base }, [GIT_GUEST] = { &staging->guest }, [GIT_HOST] = { &staging->host } };
    const struct run *guest = &runs[GIT_GUEST], *host = &runs[GIT_HOST];

    for (const char *path; (path = next_path(runs));) {
        bool is_guests = !runs_match(guest, host) && (staging->is_base_known ? !runs_match(guest, &runs[GIT_BASE])
                                                                             : seems_staged(dir, path, guest));
        if (is_guests && staging->is_base_known && !runs_match(host, &runs[GIT_BASE])) {
            /* The working file has the guest's change too, and is merged with the host's. */
            if (guest->count == 1 && !*dir->moves->start.text && git_stages_working_file(dir, first_of(guest)))
                is_guests = false;
            else
                note_conflict(staging, path);
        }
        const struct run *chosen = is_guests ? guest : host;

        if (is_guests)
            strings_add(&staging->paths, path);
        staging->host_has_changed |= !runs_match(chosen, guest);
        for (size_t at = 0; at < chosen->count; at++) {
            struct git_index_entry entry = first_of(chosen)[at];
            if (is_guests) {
                git_entry_forget_status(&entry);
                staging->has_unmerged |= git_entry_is_unmerged(&entry);
                staging->flaw = is_sound(&entry) ? staging->flaw : "its index has a path that git forbids";
            }
            git_index_add(&staging->merged, &entry);
        }
    }
}

/* One side may have staged a file where the other has staged a folder. */
static const char *find_clash(const struct git_index *index)
{
    for (size_t at = 0; at + 1 < index->count; at++) {
        const struct git_index_entry *entry = &index->entries[at];
        const char *rest;

        for (size_t next = at + 1;
             next < index->count && (rest = after_prefix(index->entries[next].path, entry->path)) &&
             (uint8_t)*rest <= '/';
             next++)
            if (*rest == '/' && !git_entry_is_unmerged(entry) && !git_entry_is_unmerged(&index->entries[next]))
                return entry->path;
        if (S_ISDIR(git_entry_mode(entry)) && after_prefix(entry[1].path, entry->path))
            return entry->path;
    }
    return NULL;
}

bool git_staging_load(struct git_dir *dir)
{
    AUTO_INDEX struct git_index base = { 0 };

    if (dir->staging)
        return true;
    struct git_staging *staging = dir->staging = NEW(struct git_staging);
    git_fail(dir, staging ? 0 : -ENOMEM);
    if (!staging || !dir->top || !dir->is_in_guest || !git_change(dir, "index"))
        return staging;

    int guest = git_index_read(dir, GIT_GUEST, "index", &staging->guest);
    int host = git_index_read(dir, GIT_HOST, "index", &staging->host);
    staging->is_base_known = git_index_read(dir, GIT_BASE, "index", &base) == 0;
    staging->merged.hash_size = staging->host.hash_size ?: staging->guest.hash_size;
    if (guest < 0 || host < 0)
        staging->flaw = guest < 0 ? "its index cannot be read" : "the host's index cannot be read";
    else if (staging->guest.count && staging->guest.hash_size != staging->merged.hash_size)
        staging->flaw = "its index has another hash function than the host's";
    else
        merge(dir, &base, staging);

    const char *clash = staging->paths.count ? find_clash(&staging->merged) : NULL;
    if (clash) {
        note_conflict(staging, clash);
        staging->flaw = "its index and the host's have a file and a folder of one name";
    }
    git_fail(dir, guest == -ENOMEM || host == -ENOMEM || staging->merged.failed || staging->paths.failed ? -ENOMEM : 0);
    return true;
}

void git_staging_free(struct git_staging *staging)
{
    if (!staging)
        return;
    git_index_free(&staging->host);
    git_index_free(&staging->guest);
    git_index_free(&staging->merged);
    strings_free(&staging->paths);
    mem_free(staging->conflict);
    mem_free(staging);
}

bool git_stages_the_same(struct git_dir *dir, const struct git_index *base, const struct git_index *other)
{
    const struct git_index *merged = &dir->staging->merged;
    struct git_staging trial = { dir->staging->host, *other, .is_base_known = base };

    merge(dir, base ?: &(struct git_index){ 0 }, &trial);
    bool is_same = !trial.conflict && !trial.merged.failed &&
                   git_entries_match(trial.merged.entries, trial.merged.count, merged->entries, merged->count);
    git_index_free(&trial.merged);
    strings_free(&trial.paths);
    mem_free(trial.conflict);
    return is_same;
}

const char *git_merge_indexes(const struct git_index *base, const struct git_index *side, const struct git_index *host,
                              struct git_index *merged)
{
    struct run runs[] = { [GIT_BASE] = { base }, [GIT_GUEST] = { side }, [GIT_HOST] = { host } };

    for (const char *path; (path = next_path(runs));) {
        bool is_sides =
            !runs_match(&runs[GIT_GUEST], &runs[GIT_BASE]) && !runs_match(&runs[GIT_GUEST], &runs[GIT_HOST]);
        const struct run *chosen = &runs[is_sides ? GIT_GUEST : GIT_HOST];

        if (is_sides && !runs_match(&runs[GIT_HOST], &runs[GIT_BASE]))
            return path;
        for (size_t at = 0; at < chosen->count; at++)
            git_index_add(merged, &first_of(chosen)[at]);
    }
    return find_clash(merged);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

bool git_stages(const struct git_dir *dir, const char *path)
{
    const struct strings *paths = &dir->staging->paths;

    return paths->count &&
           bsearch((const void *)&path, (const void *)paths->items, paths->count, sizeof(path), compare_paths);
}

bool git_changes_index(const struct git_dir *dir)
{
    return dir->staging->paths.count || dir->staging->flaw;
}

void git_staging_write(struct git_dir *dir, struct buffer *file)
{
    git_index_write(&dir->staging->merged, git_format_of(dir->common).hash_size, file);
    git_fail(dir, file->failed ? -ENOMEM : 0);
}
