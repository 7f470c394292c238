#include "secrets/tracked.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sha1.h>
#include <sha2.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "secrets/git_index.h"
#include "secrets/host_file.h"

/* Files written within this time of each other may have the same time stamp. */
#define CLOCK_TICK (5 * NS_PER_MS)

struct staged_file {
    uint64_t path_hash; /* 0 for a free place */
    uint64_t object;    /* how its name starts */
    uint32_t stamp, change_stamp, size;
    bool is_sha256;
};

struct repository {
    struct hash_node in_table;
    char *index_path;
    int unread; /* the index, until it is needed; or negative */
    struct stat version;
    bool is_frozen;            /* a guest can write the index */
    struct staged_file *files; /* open addressing */
    size_t capacity;
    char top[];
};

static struct staged_file *place_of(const struct repository *repository, struct slice path, uint64_t *hash)
{
    *hash = hash_bytes(path.start, slice_size(path), 0) | 1;
    size_t index = (*hash >> 1) % repository->capacity;
    while (repository->files[index].path_hash && repository->files[index].path_hash != *hash)
        index = (index + 1) % repository->capacity;
    return &repository->files[index];
}

static void add_file(void *context, const struct git_entry *entry)
{
    uint64_t hash;
    struct staged_file *file = place_of(context, entry->path, &hash);

    if (entry->is_intent || entry->is_unwatched)
        return;
    *file = (struct staged_file){ hash,         0,
                                  entry->stamp, entry->change_stamp,
                                  entry->size,  slice_size(entry->object) == SHA256_DIGEST_LENGTH };
    memcpy(&file->object, entry->object.start, sizeof(file->object));
}

static void read_index(struct repository *repository)
{
    AUTO_CLOSE int fd = take_fd(&repository->unread);
    AUTO_UNMAP struct slice index = host_file_map(fd);
    size_t count = git_index_count(index);

    mem_free(repository->files);
    repository->capacity = count + count / 2 + 1;
    repository->files = count ? mem_alloc_array(repository->capacity, sizeof(*repository->files)) : NULL;
    if (repository->files)
        git_index_visit(index, add_file, repository);
}

static bool is_guests_to_write(const struct policy *policy, const char *path)
{
    for (const struct policy_mount *mount = policy->mounts; mount < policy->mounts + policy->mount_count; mount++)
        if (mount->kind == POLICY_MOUNT_HOST && mount->writes == POLICY_WRITES_THROUGH &&
            path_text_beneath(path, mount->host_path))
            return true;
    return false;
}

static bool may_be_guests(const struct tracked *tracked, const char *path, const struct stat *status)
{
    return timespec_to_ns(status->st_ctim) > tracked->started_at && is_guests_to_write(tracked->policy, path);
}

static void open_index(const struct tracked *tracked, struct repository *repository)
{
    struct stat status;
    AUTO_CLOSE int fd = host_file_open(AT_FDCWD, repository->index_path, RESOLVE_NO_MAGICLINKS, &status);

    if (fd < 0 || may_be_guests(tracked, repository->index_path, &status))
        return;
    close_variable(&repository->unread);
    repository->unread = take_fd(&fd);
    repository->version = status;
}

/* `.git` is a folder, or a file that says where that is. Leaves the index's path in `path`, or "". */
static bool find_index(const struct tracked *tracked, const char *top, char path[static PATH_MAX])
{
    AUTO_BUFFER struct buffer pointer = { 0 };
    struct stat status;

    if (!path_text_join(path, top, ".git") || fstatat(AT_FDCWD, path, &status, 0) < 0)
        return false;
    if (!S_ISDIR(status.st_mode)) {
        AUTO_CLOSE int fd =
            S_ISREG(status.st_mode) ? host_file_open(AT_FDCWD, path, RESOLVE_NO_MAGICLINKS, &status) : -1;
        bool is_sound = fd >= 0 && !may_be_guests(tracked, path, &status) && buffer_read(&pointer, fd, PATH_MAX) == 0 &&
                        slice_starts_with(buffer_slice(&pointer), "gitdir: ");
        buffer_truncate(&pointer, strcspn(buffer_text(&pointer), LINE_ENDS));
        if (!is_sound || !path_text_join(path, top, pointer.data + strlen("gitdir: ")))
            *path = '\0';
    }
    if (*path && !path_text_join(path, path, "index"))
        *path = '\0';
    return true;
}

static struct repository *add_repository(struct tracked *tracked, const char *top, const char *index_path)
{
    AUTO_FREE struct repository *repository = NEW_WITH_TEXT(struct repository, top, top);

    if (!repository || !(repository->index_path = mem_strdup(index_path)))
        return NULL;
    repository->unread = -1;
    repository->is_frozen = is_guests_to_write(tracked->policy, top) || is_guests_to_write(tracked->policy, index_path);
    open_index(tracked, repository);
    hash_insert(&tracked->repositories, &repository->in_table, hash_bytes(top, strlen(top), 0));
    return TAKE(repository);
}

/* The nearest at or above `folder`, which is cut to its top. */
static struct repository *find_repository(struct tracked *tracked, char *folder)
{
    char index_path[PATH_MAX];

    do {
        hash_for_each_match(known, &tracked->repositories, hash_bytes(folder, strlen(folder), 0), struct repository,
                            in_table)
            if (strcmp(known->top, folder) == 0)
                return known;
        if (find_index(tracked, folder, index_path))
            return add_repository(tracked, folder, index_path);
    } while (path_text_go_up(folder));
    return NULL;
}

void tracked_init(struct tracked *tracked, const struct policy *policy)
{
    char folder[PATH_MAX];

    *tracked = (struct tracked){ policy, .started_at = clock_now(CLOCK_REALTIME) };
    for (const struct policy_mount *mount = policy->mounts; mount < policy->mounts + policy->mount_count; mount++)
        if (mount->masks_secrets &&
            (mount->origin == POLICY_ORIGIN_WORKSPACE || mount->origin == POLICY_ORIGIN_VOLUME) &&
            path_text_join(folder, "/", mount->host_path))
            find_repository(tracked, folder);
}

void tracked_destroy(struct tracked *tracked)
{
    hash_for_each(repository, &tracked->repositories, struct repository, in_table) {
        close_variable(&repository->unread);
        mem_free(repository->index_path);
        mem_free(repository->files);
        mem_free(repository);
    }
    hash_destroy(&tracked->repositories);
}

static bool is_blob(const struct staged_file *file, struct slice content)
{
    char header[32];
    size_t header_size = (size_t)snprintf(header, sizeof(header), "blob %zu", slice_size(content)) + 1;
    uint8_t digest[SHA256_DIGEST_LENGTH];

    if (file->is_sha256) {
        SHA2_CTX hash;
        SHA256Init(&hash);
        SHA256Update(&hash, (const uint8_t *)header, header_size);
        SHA256Update(&hash, (const uint8_t *)content.start, slice_size(content));
        SHA256Final(digest, &hash);
    } else {
        SHA1_CTX hash;
        SHA1Init(&hash);
        SHA1Update(&hash, (const uint8_t *)header, header_size);
        SHA1Update(&hash, (const uint8_t *)content.start, slice_size(content));
        SHA1Final(digest, &hash);
    }
    return memcmp(digest, &file->object, sizeof(file->object)) == 0;
}

/* Under autocrlf, git stores with LF what it checks out with CRLF. */
static bool has_staged_content(const struct staged_file *file, struct slice content)
{
    AUTO_BUFFER struct buffer stored = { 0 };

    if (is_blob(file, content))
        return true;
    for (const char *end; (end = slice_find(content, "\r\n")); content.start = end + 1)
        buffer_append(&stored, content.start, (size_t)(end - content.start));
    buffer_append(&stored, content.start, slice_size(content));
    return is_blob(file, buffer_slice(&stored));
}

enum tracking tracked_find(struct tracked *tracked, const char *path, const struct stat *status,
                           const struct slice *content)
{
    char top[PATH_MAX];
    struct repository *repository = path_text_join(top, path, "..") ? find_repository(tracked, top) : NULL;
    struct stat now;
    uint64_t hash;

    if (!repository)
        return TRACKING_NONE;
    if (!repository->is_frozen && fstatat(AT_FDCWD, repository->index_path, &now, 0) == 0 &&
        !is_same_file_version(&now, &repository->version))
        open_index(tracked, repository);
    if (repository->unread >= 0)
        read_index(repository);

    const char *inside = path_text_beneath(path, top);
    const struct staged_file *file =
        repository->files ? place_of(repository, slice_of(inside, strlen(inside)), &hash) : NULL;
    /* A guest that staged this very version of the file saw another size, since it was masked. */
    bool is_staged_masked =
        file && file->stamp == git_time_stamp(status->st_mtim) && file->size &&
        file->size != (uint32_t)status->st_size &&
        timespec_to_ns(status->st_mtim) + 2 * CLOCK_TICK < timespec_to_ns(repository->version.st_mtim);
    if (!file || !file->path_hash || is_staged_masked)
        return TRACKING_NONE;
    /* A file that is no older than the index may have been written again with the same time stamp. */
    bool is_unchanged = git_entry_matches(file->stamp, file->change_stamp, file->size, status) &&
                        timespec_to_ns(status->st_mtim) < timespec_to_ns(repository->version.st_mtim);
    return is_unchanged || (content && has_staged_content(file, *content)) ? TRACKING_UNCHANGED : TRACKING_CHANGED;
}

void tracked_expect_write(struct tracked *tracked, const struct stat *status)
{
    hash_for_each(repository, &tracked->repositories, struct repository, in_table)
        if (repository->unread >= 0 && repository->version.st_ino == status->st_ino)
            read_index(repository);
}
