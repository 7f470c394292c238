#include "review/crossing.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "review/compare.h"
#include "review/risk/risk.h"
#include "secrets/host_file.h"
#include "secrets/screen.h"
#include "state/guest_made.h"
#include "support/say.h"

int crossing_open(struct crossing *crossing, const char *host_path)
{
    const struct policy_mount mount = {
        .kind = POLICY_MOUNT_HOST,
        .origin = POLICY_ORIGIN_WORKSPACE,
        .guest_path = crossing->top,
        .host_path = crossing->top,
        .live = true,
        .masks_secrets = true,
    };
    struct stat status;

    if (!realpath(host_path, crossing->top) || stat(crossing->top, &status) < 0)
        return 0;
    crossing->is_folder = S_ISDIR(status.st_mode);
    if (!crossing->is_folder)
        path_text_go_up(crossing->top);
    if (policy_add_mount(&crossing->rules, &mount) < 0)
        return -ENOMEM;
    guest_made_recall(&crossing->rules);
    crossing->screen = screen_new(&crossing->rules);
    return crossing->screen ? 0 : -ENOMEM;
}

void crossing_close(struct crossing *crossing)
{
    screen_free(crossing->screen);
    policy_destroy(&crossing->rules);
}

struct place {
    char folder[PATH_MAX], path[PATH_MAX];
    struct stat status; /* zero if nothing is there */
    struct screened_file file;
};

static bool find_place(const struct crossing *crossing, int folder, const char *name, struct place *place)
{
    const struct policy_mount *mount = crossing->rules.mounts;

    *place = (struct place){ 0 };
    if (readlink(path_of_fd(folder).text, place->folder, PATH_MAX - 1) < 0 ||
        !path_text_join(place->path, place->folder, name))
        return false;
    fstatat(folder, name, &place->status, AT_SYMLINK_NOFOLLOW);
    place->file = (struct screened_file){ mount,          place->folder, name,    folder_kind_of(mount, place->folder),
                                          &place->status, folder,        .fd = -1 };
    return true;
}

static int copy_masked(const struct buffer *text, const struct stat *status)
{
    const struct timespec times[] = { status->st_atim, status->st_mtim };
    AUTO_CLOSE int copy = host_memfd("masked");
    int result = copy < 0 ? copy : host_write_all(copy, text->data, text->size);

    if (result == 0 && (fchmod(copy, status->st_mode & ACCESSPERMS) < 0 || futimens(copy, times) < 0))
        result = -errno;
    return result < 0 ? result : take_fd(&copy);
}

int crossing_show(struct crossing *crossing, int folder, const char *name, int fd)
{
    AUTO_BUFFER struct buffer text = { 0 };
    AUTO_CLOSE int real = fd;
    struct place place;

    if (!crossing->screen || !find_place(crossing, folder, name, &place) || host_fstat(real, &place.status) < 0)
        return -ESTALE;
    struct verdict verdict = screen_judge(crossing->screen, &place.file, SCREEN_CONTENT);
    if (verdict.outcome <= SCREEN_CLEAN)
        return take_fd(&real);

    int result = verdict.outcome == SCREEN_MASKED ? screen_read(crossing->screen, &place.file, &verdict, &text) : 0;
    if (result < 0)
        return result;
    say("%s %s; to copy it as it is, name that file",
        verdict.outcome == SCREEN_HIDDEN ? "left out the credential" : "masked the secrets in", place.path);
    return verdict.outcome == SCREEN_HIDDEN ? -ENOENT : copy_masked(&text, &place.status);
}

static bool is_same_content(int folder, const char *left, const char *right)
{
    char targets[2][PATH_MAX];
    ssize_t length = readlinkat(folder, left, targets[0], PATH_MAX);
    struct stat status[2];

    if (length > 0)
        return readlinkat(folder, right, targets[1], PATH_MAX) == length && memcmp(targets[0], targets[1], length) == 0;
    AUTO_CLOSE int left_fd = host_file_open(folder, left, RESOLVE_NO_SYMLINKS, &status[0]);
    AUTO_CLOSE int right_fd = host_file_open(folder, right, RESOLVE_NO_SYMLINKS, &status[1]);
    return left_fd >= 0 && right_fd >= 0 && status[0].st_size == status[1].st_size &&
           same_bytes(left_fd, right_fd, status[0].st_size);
}

/* The folder's own name counts, since a copy may go over `.git` or `.vscode` itself. */
static const char *find_risk(const struct crossing *crossing, const struct place *place, bool is_link)
{
    const char *path = place->path + (path_text_last_name(crossing->top) - crossing->top);

    return crossing->is_folder && path_text_beneath(place->path, crossing->top) ? risk_of_name(path, is_link) : NULL;
}

bool crossing_may_land(struct crossing *crossing, int folder, const char *draft, const char *name)
{
    struct place place;
    struct stat status;

    if (!crossing->screen)
        return true;
    if (!find_place(crossing, folder, name, &place) || fstatat(folder, draft, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        say("left out %s, whose path is too long", name);
        return false;
    }
    bool has_secrets = screen_judge(crossing->screen, &place.file, SCREEN_CONTENT).outcome > SCREEN_CLEAN;
    const char *risk = find_risk(crossing, &place, S_ISLNK(status.st_mode));
    if ((!has_secrets && !risk) || is_same_content(folder, draft, name))
        return true;
    if (has_secrets)
        say("left %s as it is, since its secrets would be lost; `apply` lands changes to it and keeps them",
            place.path);
    else
        say("left out %s, which the host would obey (%s); to copy it, name that file", place.path, risk);
    return false;
}
