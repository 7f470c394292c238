#include "state/personal.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/path_text.h"
#include "support/files.h"
#include "support/strings.h"

#define MOST_PLACES 128

static const char *const shared_in_home[] = {
    ".config", ".local", ".local/share", ".local/state", ".cache", ".var", ".var/app", "snap",
};
static const char *const shared_by_variable[] = { "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
                                                  "XDG_CACHE_HOME", "XDG_RUNTIME_DIR" };

/* Containers keep projects in /home too, so these tell somebody's home from a project. */
static const char *const marks_of_a_home[] = { ".profile", ".bashrc", ".zshrc", ".bash_history", ".ssh" };

static const char *const meeting_places[] = {
    "/tmp", "/var", "/var/tmp", "/var/lib", "/run", "/run/user", "/dev/shm", "/mnt", "/media", "/srv", NULL,
};

/* By inode, since a bind mount gives a folder a second path with no link in it. */
struct place {
    dev_t device;
    ino_t inode;
    enum personal_kind kind;
};

/* Found once: every folder of PATH and every refusal asks. */
static struct {
    bool is_filled;
    char home_paths[2][PATH_MAX];
    const char *homes[3];
    struct place places[MOST_PLACES];
    size_t count;
} known;

static void note_place(const char *path, enum personal_kind kind)
{
    struct stat status;

    if (path && path[0] == '/' && known.count < MOST_PLACES && stat(path, &status) == 0)
        known.places[known.count++] = (struct place){ status.st_dev, status.st_ino, kind };
}

static void note_folders_above(const char *home)
{
    char path[PATH_MAX];

    if (path_text_join(path, "/", home))
        while (path_text_go_up(path))
            note_place(path, PERSONAL_ABOVE_HOME);
}

static void note_home(const char *named)
{
    size_t slot = known.homes[0] != NULL;
    char *real = known.home_paths[slot];
    char path[PATH_MAX];

    if (!named || named[0] != '/' || !realpath(named, real) || (slot && strcmp(real, known.homes[0]) == 0))
        return;
    known.homes[slot] = real;
    note_place(real, PERSONAL_HOME);
    note_folders_above(real);
    if (strcmp(named, real) != 0)
        note_folders_above(named);
    for (size_t index = 0; index < ARRAY_SIZE(shared_in_home); index++)
        if (path_text_join(path, real, shared_in_home[index]))
            note_place(path, PERSONAL_SETTINGS);
}

const char *listed_home(const char *accounts_file, uid_t uid)
{
    FILE *accounts = fopen(accounts_file, "re");
    const struct passwd *account;

    if (!accounts)
        return NULL;
    while ((account = fgetpwent(accounts)) && account->pw_uid != uid)
        continue;
    fclose(accounts);
    return account ? account->pw_dir : NULL;
}

static void find_places(void)
{
    if (known.is_filled)
        return;
    known.is_filled = true;
    note_place("/", PERSONAL_ABOVE_HOME);
    note_place("/home", PERSONAL_ABOVE_HOME);
    note_place("/root", PERSONAL_HOME);
    note_home(getenv("HOME"));
    note_home(listed_home("/etc/passwd", geteuid()));
    for (size_t index = 0; index < ARRAY_SIZE(shared_by_variable); index++)
        note_place(getenv(shared_by_variable[index]), PERSONAL_SETTINGS);
}

static bool is_in_home_folder(const char *folder)
{
    const char *name = path_text_beneath(folder, "/home") ?: path_text_beneath(folder, "/var/home");

    return name && !strchr(name, '/');
}

enum personal_kind personal_kind_of(const char *folder)
{
    struct stat status;

    find_places();
    if (stat(folder, &status) < 0)
        return PERSONAL_NONE;
    for (const struct place *place = known.places; place < known.places + known.count; place++)
        if (place->device == status.st_dev && place->inode == status.st_ino)
            return place->kind;
    for (size_t index = 0; is_in_home_folder(folder) && index < ARRAY_SIZE(marks_of_a_home); index++)
        if (folder_has(folder, marks_of_a_home[index]))
            return PERSONAL_HOME;
    return PERSONAL_NONE;
}

bool folder_is_broad(const char *folder)
{
    return is_one_of(folder, meeting_places) || is_in_home_folder(folder) || personal_kind_of(folder) != PERSONAL_NONE;
}

const char *const *personal_homes(void)
{
    find_places();
    return known.homes;
}
