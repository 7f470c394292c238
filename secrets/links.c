#include "secrets/links.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"

#define LINKS_MAX 4096
/* A survey lists this many entries, nearest the top first, where a folder counts as 16. It takes about a millisecond.
 */
#define SURVEY_ENTRIES 2048
#define SURVEY_FOLDER_COST 16

struct link {
    struct hash_node in_table;
    enum treatment treatment;
    struct policy_file file; /* of a hard link */
    char path[];             /* behind a symbolic one */
};

static uint64_t hash_name(const char *name)
{
    return hash_bytes(name, strlen(name), 0);
}

static const struct link *find_by_path(const struct links *links, const char *folder, const char *name)
{
    hash_for_each_match(link, &links->by_name, hash_name(name), struct link, in_table) {
        const char *rest = path_text_beneath(link->path, folder);
        if (rest && strcmp(rest, name) == 0)
            return link;
    }
    return NULL;
}

static const struct link *find_by_inode(const struct links *links, const struct stat *status)
{
    hash_for_each_match(link, &links->by_inode, hash_integer(status->st_ino), struct link, in_table)
        if (link->file.inode == status->st_ino && link->file.device == status->st_dev)
            return link;
    return NULL;
}

enum treatment links_find(const struct links *links, const char *folder, const char *name, const struct stat *status)
{
    const struct link *link = links->by_name.count ? find_by_path(links, folder, name) : NULL;

    if (!link && status->st_nlink > 1)
        link = find_by_inode(links, status);
    return link ? link->treatment : TREAT_NONE;
}

static void add(struct hash_table *table, uint64_t hash, enum treatment treatment, struct policy_file file,
                const char *path)
{
    struct link *link = table->count < LINKS_MAX ? NEW_WITH_TEXT(struct link, path, path) : NULL;

    if (!link)
        return;
    link->treatment = treatment;
    link->file = file;
    hash_insert(table, &link->in_table, hash);
}

/* A path outlasts an editor's saving, which an inode does not. The file itself is not opened. */
static void note_target(struct links *links, int directory, const char *name, enum treatment treatment)
{
    AUTO_CLOSE int fd = host_open(directory, name, O_PATH, 0, RESOLVE_NO_MAGICLINKS);
    char path[PATH_MAX], folder[PATH_MAX];

    ssize_t length = fd < 0 ? -1 : readlinkat(AT_FDCWD, path_of_fd(fd).text, path, sizeof(path) - 1);
    if (length <= 0)
        return;
    path[length] = '\0';
    if (path_text_join(folder, path, "..") && !find_by_path(links, folder, path_text_last_name(path)))
        add(&links->by_name, hash_name(path_text_last_name(path)), treatment, (struct policy_file){ 0 }, path);
}

void links_note(struct links *links, int directory, const char *name, const struct stat *status,
                enum treatment treatment)
{
    if (treatment < TREAT_WHOLE || treatment > TREAT_SETTINGS)
        return;
    if (S_ISLNK(status->st_mode))
        note_target(links, directory, name, treatment);
    else if (S_ISREG(status->st_mode) && status->st_nlink > 1 && !find_by_inode(links, status))
        add(&links->by_inode, hash_integer(status->st_ino), treatment,
            (struct policy_file){ status->st_dev, status->st_ino }, "");
}

struct survey {
    struct links *links;
    const struct policy_mount *mount;
    struct buffer folders; /* to visit, each with a NUL */
    long entries_left;
};

static void survey_folder(struct survey *survey, const char *folder)
{
    unsigned kind = folder_kind_of(survey->mount, folder);
    AUTO_CLOSE int directory =
        kind && !(kind & FOLDER_GIT) ? host_open(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS) : -1;
    _Alignas(struct dirent64) char batch[8 * KIB];
    struct stat status;

    survey->entries_left -= SURVEY_FOLDER_COST;
    for (ssize_t size;
         directory >= 0 && survey->entries_left > 0 && (size = getdents64(directory, batch, sizeof(batch))) > 0;) {
        for (const char *at = batch; at < batch + size; survey->entries_left--) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            const char *name = entry->d_name;
            enum treatment treatment = treatment_of(kind, folder, name);

            at += entry->d_reclen;
            if (entry->d_type == DT_DIR && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
                buffer_format(&survey->folders, "%s/%s%c", folder[1] ? folder : "", name, '\0');
            else if (treatment != TREAT_NONE && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
                links_note(survey->links, directory, name, &status, treatment);
        }
    }
}

void links_survey(struct links *links, const struct policy_mount *mount)
{
    struct survey survey = { links, mount, .entries_left = SURVEY_ENTRIES };
    char folder[PATH_MAX];

    buffer_append(&survey.folders, mount->host_path, strlen(mount->host_path) + 1);
    for (size_t next = 0; next < survey.folders.size && survey.entries_left > 0;) {
        bool fits = path_text_join(folder, "/", survey.folders.data + next);
        next += strlen(survey.folders.data + next) + 1;
        if (fits)
            survey_folder(&survey, folder);
    }
    buffer_free(&survey.folders);
}

void links_destroy(struct links *links)
{
    hash_free_all(&links->by_name, offsetof(struct link, in_table));
    hash_free_all(&links->by_inode, offsetof(struct link, in_table));
}
