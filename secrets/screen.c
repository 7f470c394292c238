#include "secrets/screen.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "secrets/host_file.h"
#include "secrets/keys.h"
#include "secrets/links.h"
#include "secrets/shipped.h"
#include "secrets/text/mask.h"
#include "secrets/tracked.h"

#define FINDINGS_MAX 16384
#define GUEST_FILES_MAX 500000
/* A larger file is compared with git's index by its status alone. */
#define HASHED_BYTES_MAX (64 * MIB)
/* A cloud's service account is JSON of this size, and is named after its project. */
#define ACCOUNT_BYTES_MIN 2200
#define ACCOUNT_BYTES_MAX 2600

/* What one version of a file was found to hold, whoever tracks or shows it. */
struct finding {
    struct hash_node in_table;
    struct stat version;
    enum treatment treatment;
    struct verdict verdict;
};

struct screen {
    const struct policy *policy;
    struct tracked tracked;
    struct links links;
    struct hash_table findings;
    struct hash_table guest_files; /* bare nodes, whose hash is all there is to know */
    bool is_surveyed;
    void (*pause)(void), (*resume)(void);
};

static void do_nothing(void)
{
}

struct screen *screen_new(const struct policy *policy)
{
    struct screen *screen = NEW(struct screen);

    if (!screen)
        return NULL;
    screen->policy = policy;
    screen->pause = screen->resume = do_nothing;
    tracked_init(&screen->tracked, policy);
    return screen;
}

void screen_free(struct screen *screen)
{
    if (!screen)
        return;
    tracked_destroy(&screen->tracked);
    links_destroy(&screen->links);
    hash_free_all(&screen->findings, offsetof(struct finding, in_table));
    hash_free_all(&screen->guest_files, 0);
    mem_free(screen);
}

void screen_set_stalling(struct screen *screen, void (*pause)(void), void (*resume)(void))
{
    screen->pause = pause;
    screen->resume = resume;
}

/* The host reuses inode numbers, so the name counts too. */
static uint64_t hash_guest_file(const char *name, const struct stat *status)
{
    return hash_bytes(name, strlen(name), hash_integer(status->st_ino) ^ status->st_dev);
}

static bool is_guests(const struct screen *screen, const char *name, const struct stat *status)
{
    return screen->guest_files.count && hash_next_match(&screen->guest_files, NULL, hash_guest_file(name, status), 0);
}

void screen_give_to_guest(struct screen *screen, const char *name, const struct stat *status)
{
    tracked_expect_write(&screen->tracked, status);
    if (screen->guest_files.count >= GUEST_FILES_MAX || is_guests(screen, name, status))
        return;
    struct hash_node *node = NEW(struct hash_node);
    if (node)
        hash_insert(&screen->guest_files, node, hash_guest_file(name, status));
}

uint64_t screen_digest(struct slice content)
{
    return hash_bytes(content.start, slice_size(content), 0);
}

static struct finding *find_finding(const struct screen *screen, const struct stat *status)
{
    hash_for_each_match(finding, &screen->findings, hash_integer(status->st_ino), struct finding, in_table)
        if (finding->version.st_ino == status->st_ino && finding->version.st_dev == status->st_dev)
            return finding;
    return NULL;
}

static void remember(struct screen *screen, const struct stat *status, enum treatment treatment, struct verdict verdict)
{
    struct finding *finding = find_finding(screen, status);

    if (!finding) {
        if (screen->findings.count >= FINDINGS_MAX)
            hash_free_all(&screen->findings, offsetof(struct finding, in_table));
        if (!(finding = NEW(struct finding)))
            return;
        hash_insert(&screen->findings, &finding->in_table, hash_integer(status->st_ino));
    }
    finding->version = *status;
    finding->treatment = treatment;
    finding->verdict = verdict;
}

static int open_file(const struct screen *screen, const struct screened_file *file, struct stat *status)
{
    screen->pause();
    int fd = file->fd < 0 ? host_file_open(file->directory, file->name, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS, status)
                          : host_file_open(AT_FDCWD, path_of_fd(file->fd).text, 0, status);
    screen->resume();
    return fd;
}

/* As buffer_read() into an empty buffer. */
static int read_start(const struct screen *screen, struct buffer *content, int fd, size_t size)
{
    char *bytes = size ? buffer_extend(content, size) : NULL;
    size_t done = 0;
    long count = 0;

    if (!bytes)
        return size ? -ENOMEM : 0;
    screen->pause();
    while (done < size && (count = host_result(read(fd, bytes + done, size - done))) > 0)
        done += (size_t)count;
    screen->resume();
    buffer_truncate(content, done);
    return (int)MIN(count, 0);
}

/* Judges by content alone. For SCREEN_MASKED it appends the masked form. */
static struct verdict examine(enum treatment treatment, enum secret_syntax syntax, struct slice content,
                              struct buffer *masked)
{
    struct verdict verdict = { SCREEN_CLEAN, syntax, slice_size(content) };
    bool is_key = treatment == TREAT_KEY_RING ? text_holds_private_key(content) : text_starts_private_key(content);

    if (is_key || (treatment == TREAT_WHOLE && slice_size(content)))
        return (struct verdict){ SCREEN_HIDDEN };
    if (verdict.syntax == SYNTAX_NONE)
        return (struct verdict){ SCREEN_SHOWN };
    int count =
        memchr(content.start, '\0', slice_size(content)) ? -E2BIG : secrets_mask(content, verdict.syntax, masked);
    if (count < 0)
        return (struct verdict){ count == -E2BIG && treatment >= TREAT_ANY_SETTINGS ? SCREEN_SHOWN : SCREEN_HIDDEN };
    if (count > 0) {
        verdict.outcome = SCREEN_MASKED;
        verdict.size = masked->size;
    }
    return verdict;
}

static bool is_withheld(struct verdict verdict)
{
    return verdict.outcome == SCREEN_MASKED || verdict.outcome == SCREEN_HIDDEN;
}

bool screen_finds_secrets(const char *folder, const char *name, struct slice content)
{
    AUTO_BUFFER struct buffer masked = { 0 };
    enum treatment treatment = treatment_of(FOLDER_SCREENED | FOLDER_USERS, folder, name) ?: TREAT_ANY_SETTINGS;

    return is_withheld(examine(treatment, treatment_syntax(treatment), content, &masked));
}

static bool join_path(const struct screened_file *file, char path[static PATH_MAX])
{
    return path_text_join(path, file->folder, file->name);
}

static bool is_nobodys_secret(const struct screen *screen, const struct screened_file *file, struct slice content)
{
    char path[PATH_MAX];

    if (file->folder_kind & FOLDER_USERS)
        return policy_has_guest_content(screen->policy, screen_digest(content));
    return file->mount->origin == POLICY_ORIGIN_SYSTEM && join_path(file, path) && is_as_shipped(path, content);
}

static bool is_shown_by_flag(const struct screen *screen, const struct screened_file *file)
{
    char path[PATH_MAX];

    return screen->policy->show_count && join_path(file, path) && policy_shows(screen->policy, path);
}

static enum tracking find_tracking(struct screen *screen, const struct screened_file *file, const struct stat *status,
                                   const struct slice *content)
{
    char path[PATH_MAX];

    if ((file->folder_kind & FOLDER_GIT) || !join_path(file, path))
        return TRACKING_NONE;
    return tracked_find(&screen->tracked, path, status, content);
}

/* What was found in a file that git has as it is. The user may yet add a secret to it. */
static struct verdict as_unchanged(struct verdict verdict, const struct stat *status)
{
    if (verdict.outcome == SCREEN_MASKED)
        return (struct verdict){ SCREEN_CLEAN, verdict.syntax, (uint64_t)status->st_size };
    return (struct verdict){ SCREEN_SHOWN };
}

/* Applies --show and git's index to what was found earlier. False if the file must be read for that. */
static bool make_exceptions(struct screen *screen, const struct screened_file *file, struct verdict *verdict)
{
    if (is_withheld(*verdict) && is_shown_by_flag(screen, file))
        *verdict = (struct verdict){ SCREEN_SHOWN };
    enum tracking tracking = is_withheld(*verdict) ? find_tracking(screen, file, file->status, NULL) : TRACKING_NONE;
    if (tracking == TRACKING_UNCHANGED)
        *verdict = as_unchanged(*verdict, file->status);
    return tracking != TRACKING_CHANGED;
}

/* Most of a tracked file is in git for all to read. So where the user has changed one, only credentials are masked. */
static struct verdict examine_changed(enum treatment treatment, struct slice content, struct buffer *masked)
{
    enum secret_syntax syntax = treatment_syntax(treatment);

    if (syntax == SYNTAX_NONE)
        return (struct verdict){ SCREEN_SHOWN };
    buffer_truncate(masked, 0);
    return examine(treatment, syntax == SYNTAX_ENV ? SYNTAX_TRACKED_ENV : MAX(syntax, SYNTAX_SETTINGS), content,
                   masked);
}

/* Reads the file into `content`, as far as it must, and leaves the masked form in `masked`. */
static int inspect(struct screen *screen, const struct screened_file *file, enum treatment treatment,
                   struct verdict *verdict, struct buffer *content, struct buffer *masked)
{
    struct stat status = *file->status;
    AUTO_CLOSE int opened = file->is_readable ? -1 : open_file(screen, file, &status);
    int fd = file->is_readable ? file->fd : opened;
    size_t size = MIN((size_t)status.st_size, SECRET_TEXT_MAX + 1);
    int result =
        fd < 0 ? fd : read_start(screen, content, fd, treatment >= TREAT_KEY_RING ? size : MIN(size, KEY_HEAD_BYTES));

    if (result < 0) {
        bool is_secret = treatment >= TREAT_WHOLE;
        *verdict = (struct verdict){ is_secret ? SCREEN_MASKED : SCREEN_SHOWN, treatment_syntax(treatment),
                                     (uint64_t)file->status->st_size };
        make_exceptions(screen, file, verdict);
        return result;
    }
    *verdict = examine(treatment, treatment_syntax(treatment), buffer_slice(content), masked);
    if (is_withheld(*verdict) && buffer_read(content, fd, size) == 0 &&
        is_nobodys_secret(screen, file, buffer_slice(content)))
        *verdict = (struct verdict){ verdict->syntax ? SCREEN_CLEAN : SCREEN_SHOWN, verdict->syntax, content->size };
    if (treatment != TREAT_NONE || is_withheld(*verdict))
        remember(screen, &status, treatment, *verdict);
    if (make_exceptions(screen, file, verdict) ||
        buffer_read(content, fd, MIN((size_t)status.st_size, HASHED_BYTES_MAX)) < 0)
        return 0;
    struct slice text = buffer_slice(content);
    enum tracking tracking = find_tracking(screen, file, &status, &text);
    if (tracking != TRACKING_NONE)
        *verdict =
            tracking == TRACKING_UNCHANGED ? as_unchanged(*verdict, &status) : examine_changed(treatment, text, masked);
    return 0;
}

static void survey(struct screen *screen)
{
    const struct policy *policy = screen->policy;

    screen->is_surveyed = true;
    for (const struct policy_mount *mount = policy->mounts; mount < policy->mounts + policy->mount_count; mount++)
        if (mount->masks_secrets && (mount->origin == POLICY_ORIGIN_WORKSPACE || mount->origin == POLICY_ORIGIN_VOLUME))
            links_survey(&screen->links, mount);
}

static enum treatment choose_treatment(struct screen *screen, const struct screened_file *file)
{
    const struct stat *status = file->status;
    enum treatment treatment = treatment_of(file->folder_kind, file->folder, file->name);

    if ((file->folder_kind & FOLDER_USERS) && !screen->is_surveyed)
        survey(screen);
    if (treatment >= TREAT_WHOLE && file->directory >= 0)
        links_note(&screen->links, file->directory, file->name, status, treatment);
    if (treatment >= TREAT_WHOLE && treatment <= TREAT_SETTINGS)
        return treatment;
    enum treatment linked = links_find(&screen->links, file->folder, file->name, status);
    return linked != TREAT_NONE ? linked : treatment;
}

/* Whether a file whose name says nothing is read to see if it is a key. A listing reads only the likely ones. */
static bool may_be_a_key(const struct screened_file *file, enum screen_depth depth)
{
    const struct stat *status = file->status;
    bool is_private = !(status->st_mode & (S_IRWXG | S_IRWXO));
    bool is_account = status->st_size >= ACCOUNT_BYTES_MIN && status->st_size <= ACCOUNT_BYTES_MAX &&
                      slice_ends_with(slice_of(file->name, strlen(file->name)), ".json");

    if (status->st_size < KEY_FILE_MIN || status->st_size > (off_t)KEY_FILE_MAX ||
        (file->folder_kind & (FOLDER_LIBRARY | FOLDER_GIT)))
        return false;
    return is_private || is_account || (depth == SCREEN_CONTENT && (file->folder_kind & FOLDER_USERS));
}

static bool is_linked_credential(const struct screen *screen, const struct screened_file *file)
{
    const struct stat *status = file->status;

    return status->st_nlink > 1 && file->mount->masks_secrets &&
           policy_is_linked_credential(screen->policy, (struct policy_file){ status->st_dev, status->st_ino }) &&
           !is_shown_by_flag(screen, file);
}

struct verdict screen_judge(struct screen *screen, const struct screened_file *file, enum screen_depth depth)
{
    const struct stat *status = file->status;
    struct verdict verdict = { SCREEN_SHOWN };

    if (S_ISREG(status->st_mode) && is_linked_credential(screen, file))
        return (struct verdict){ SCREEN_HIDDEN };
    if (!file->folder_kind || !(S_ISREG(status->st_mode) || S_ISLNK(status->st_mode)) ||
        is_guests(screen, file->name, status))
        return verdict;
    enum treatment treatment = choose_treatment(screen, file);
    if (S_ISLNK(status->st_mode))
        return verdict;

    /* Two edits may have the same time stamp, so what is about to be read from a live tree is looked at again. */
    const struct finding *known = find_finding(screen, status);
    if (known && known->treatment == treatment && is_same_file_version(&known->version, status) &&
        (depth != SCREEN_CONTENT || !file->mount->live)) {
        verdict = known->verdict;
        if (make_exceptions(screen, file, &verdict))
            return verdict;
    } else if (treatment == TREAT_NONE && !may_be_a_key(file, depth)) {
        return verdict;
    }
    if (treatment == TREAT_ANY_SETTINGS && depth == SCREEN_LISTING && !file->mount->live)
        return (struct verdict){ SCREEN_UNREAD };

    AUTO_BUFFER struct buffer content = { 0 }, masked = { 0 };
    inspect(screen, file, treatment, &verdict, &content, &masked);
    return verdict;
}

int screen_read(struct screen *screen, const struct screened_file *file, struct verdict *verdict, struct buffer *shown)
{
    AUTO_BUFFER struct buffer content = { 0 }, masked = { 0 };
    int result = inspect(screen, file, MAX(choose_treatment(screen, file), TREAT_KEY_RING), verdict, &content, &masked);

    if (result < 0)
        return result;
    const struct buffer *text = verdict->outcome == SCREEN_MASKED ? &masked : &content;
    if (verdict->outcome != SCREEN_HIDDEN)
        buffer_append(shown, text->data, text->size);
    if (content.size > SECRET_TEXT_MAX)
        return -EFBIG;
    return shown->failed ? -ENOMEM : 0;
}
