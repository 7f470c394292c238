#include "review/masking.h"

#include "base/host.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "review/copied.h"
#include "secrets/host_file.h"
#include "secrets/text/mask.h"
#include "state/guest_made.h"
#include "support/say.h"
#include "support/strings.h"

#define MOST_KEYS_NAMED 5

int masking_start(struct change_set *set)
{
    for (struct area *area = set->areas; area < set->areas + REVIEWED_AREAS; area++) {
        const struct policy_mount mount = {
            .kind = POLICY_MOUNT_HOST,
            .origin = area->which == HELD_AREA_GIT         ? POLICY_ORIGIN_GIT_DIRECTORY
                      : area->which == HELD_AREA_WORKSPACE ? POLICY_ORIGIN_WORKSPACE
                                                           : POLICY_ORIGIN_VOLUME,
            .guest_path = (char *)area->root,
            .host_path = (char *)area->root,
            .live = true,
            .masks_secrets = true,
        };
        area->mount_index = set->rules.mount_count;
        if (area->root && policy_add_mount(&set->rules, &mount) < 0)
            return -ENOMEM;
    }
    guest_made_recall(&set->rules);
    set->screen = screen_new(&set->rules);
    return set->screen ? 0 : -ENOMEM;
}

struct place {
    char folder[PATH_MAX];
    struct screened_file file;
};

/* False where no file holds secrets. */
static bool find_place(const struct change_set *set, const struct area *area, const char *path, struct place *place)
{
    const struct policy_mount *mount = &set->rules.mounts[area->mount_index];

    if (!path_text_join(place->folder, area->root, path) || !path_text_go_up(place->folder))
        return false;
    place->file = (struct screened_file){
        mount, place->folder, path_text_last_name(path), folder_kind_of(mount, place->folder), .directory = -1, .fd = -1
    };
    return place->file.folder_kind != 0;
}

struct verdict masking_judge(const struct change_set *set, struct area *area, const char *path,
                             const struct stat *status, int fd)
{
    struct place place;

    if (!find_place(set, area, path, &place) ||
        (fd < 0 && (place.file.directory = host_tree_parent(&area->host, path, &place.file.name)) < 0))
        return (struct verdict){ SCREEN_SHOWN };
    place.file.status = status;
    place.file.fd = fd;
    place.file.is_readable = fd >= 0;
    return screen_judge(set->screen, &place.file, SCREEN_CONTENT);
}

bool masking_has_settings_name(const struct change_set *set, const struct area *area, const char *path)
{
    struct place place;

    return find_place(set, area, path, &place) &&
           treatment_of(place.file.folder_kind, place.folder, place.file.name) >= TREAT_ENV;
}

/* The file behind a link such as `.env`, if it has a name of that kind. */
static int open_behind_link(const struct change_set *set, const struct change *change, struct stat *status)
{
    const char *name;

    if (!masking_has_settings_name(set, change->area, change->held->path))
        return -1;
    int folder = host_tree_parent(&change->area->host, change->held->path, &name);
    if (folder < 0 || fstatat(folder, name, status, 0) < 0 || !S_ISREG(status->st_mode))
        return -1;
    return host_file_open(folder, name, 0, status);
}

/* Returns how many secrets the host's text has, or an error if either text cannot be masked. */
static int compare_texts(const struct change_set *set, const struct change *change, struct slice host,
                         struct masking *masking)
{
    AUTO_BUFFER struct buffer held = { 0 };
    enum secret_syntax syntax = masking->syntax, own_syntax;
    bool is_file = S_ISREG(change_mode(change));
    int count = secrets_mask(host, syntax, &masking->before), result;

    if (count <= 0)
        return count;
    if ((result = is_file ? copied_read(set, change, &held, &own_syntax) : 0) < 0 ||
        (result = secrets_conceal(buffer_slice(&held), host, syntax, CONCEAL_UNCHANGED, &masking->stored)) < 0 ||
        (result = secrets_conceal(buffer_slice(&held), host, syntax, CONCEAL_ALL, &masking->after)) < 0)
        return result;

    /* A secret is restored only in its own file, and a link's is not the file that takes the link's place. */
    struct slice edited = S_ISLNK(change->host.st_mode) ? slice_of("", 0) : buffer_slice(&masking->stored);
    result = secrets_restore(edited, host, syntax, &masking->restored, &masking->altered);
    if (S_ISLNK(change->host.st_mode))
        buffer_free(&masking->before);
    if (!is_file || S_ISLNK(change->host.st_mode)) {
        buffer_free(&masking->stored);
        buffer_free(&masking->restored);
    }
    if (!is_file)
        buffer_free(&masking->after);
    return result < 0 ? result : count;
}

static int add_masking(const struct change_set *set, struct change *change, enum secret_syntax syntax, int host_file)
{
    AUTO_BUFFER struct buffer host = { 0 };
    struct masking *masking = NEW(struct masking);

    if (!masking)
        return -ENOMEM;
    masking->syntax = syntax;
    int result = syntax == SYNTAX_NONE || host_file < 0 ? -EACCES : read_open_file(host_file, SECRET_TEXT_MAX, &host);
    if (result == 0)
        result = compare_texts(set, change, buffer_slice(&host), masking);
    if (result <= 0) {
        masking_free(masking);
        masking = result < 0 ? NEW(struct masking) : NULL;
    }
    if (masking)
        masking->is_opaque = result < 0;
    change->masking = masking;
    return result == -ENOMEM || (result < 0 && !masking) ? -ENOMEM : 0;
}

static int examine_host(const struct change_set *set, struct change *change)
{
    struct stat status = change->host;
    AUTO_CLOSE int fd = S_ISLNK(status.st_mode) ? open_behind_link(set, change, &status) : -1;
    uint32_t masked_as = change->held->base.masked_as;

    /* A file that only has another mode or time stays as it is, secrets and all. */
    if (!S_ISREG(status.st_mode) || change_keeps_content(change) || change_meets_hidden_file(change))
        return 0;
    struct verdict verdict = masking_judge(set, change->area, change->held->path, &status, fd);
    /* The file may have been tracked since, or the guest may have come by a link that no survey finds. */
    if (masked_as && masked_as < SYNTAX_COUNT && (verdict.outcome <= SCREEN_CLEAN || masked_as < verdict.syntax))
        verdict = (struct verdict){ SCREEN_MASKED, masked_as };
    if (verdict.outcome <= SCREEN_CLEAN)
        return 0;
    if (fd < 0)
        fd = change_open_old(change);
    return add_masking(set, change, verdict.syntax, fd);
}

int masking_examine(const struct change_set *set, struct change *change)
{
    return examine_host(set, change) ?: copied_examine(set, change);
}

void masking_free(struct masking *masking)
{
    if (!masking)
        return;
    buffer_free(&masking->before);
    buffer_free(&masking->stored);
    buffer_free(&masking->after);
    buffer_free(&masking->restored);
    buffer_free(&masking->altered);
    buffer_free(&masking->aside);
    mem_free(masking);
}

bool change_has_host_secrets(const struct change *change)
{
    struct area *area = change->area;

    return S_ISREG(change->host.st_mode) && area->set->purpose != SET_FOR_HISTORY &&
           masking_judge(area->set, area, change->held->path, &change->host, -1).outcome > SCREEN_CLEAN;
}

bool change_alters_secrets(const struct change *change)
{
    return change_is_real(change) && change->masking && (change->masking->is_opaque || change->masking->altered.size);
}

bool change_drops_secrets(const struct change *change)
{
    return change_alters_secrets(change) && !change->masking->exposes && S_ISREG(change->host.st_mode);
}

bool change_lands_placeholders(const struct change_set *set, const struct change *change)
{
    AUTO_BUFFER struct buffer content = { 0 };

    if (!change_is_real(change) || !S_ISREG(change_mode(change)))
        return false;
    if (change->masking && change->masking->restored.data)
        return text_holds_placeholder(buffer_slice(&change->masking->restored));
    if (!masking_has_settings_name(set, change->area, change->held->path))
        return false;
    AUTO_CLOSE int fd = change_open_new(change);
    return fd >= 0 && read_open_file(fd, SECRET_TEXT_MAX, &content) == 0 &&
           text_holds_placeholder(buffer_slice(&content));
}

/* Names each once, without the marks of where in a line it stands. */
static void append_names(const struct buffer *keys, const char *marks, struct buffer *text)
{
    AUTO_STRINGS struct strings seen = { 0 };
    AUTO_BUFFER struct buffer name = { 0 };

    for (const char *at = buffer_text(keys); at < buffer_text(keys) + keys->size; at++) {
        for (buffer_truncate(&name, 0); *at; at++)
            if (!is_among(*at, marks) && (*at != ' ' || !name.size || !is_among(at[-1], marks)))
                buffer_append_char(&name, *at);
        const char *word = name.size ? buffer_text(&name) + (name.data[0] == ' ') : "one with no name";
        if (seen.count > MOST_KEYS_NAMED || strings_contain(&seen, word))
            continue;
        strings_add(&seen, word);
        buffer_format(text, "%s%s", seen.count > 1 ? ", " : "", seen.count > MOST_KEYS_NAMED ? "and more" : word);
    }
}

void masking_describe(const struct change *change, struct buffer *text)
{
    const struct masking *masking = change->masking;

    if (masking->exposes) {
        buffer_append_text(text, "make git track a file of secrets, which later runs would show (");
    } else if (masking->is_opaque || !masking->restored.data || S_ISLNK(change->host.st_mode)) {
        buffer_format(text, "%s %s", change->kind == CHANGE_DELETED ? "delete" : "replace",
                      S_ISLNK(change->host.st_mode) ? "a link to a file of secrets" : "a file of secrets");
        return;
    } else {
        buffer_append_text(text, change->conflict ? "drop a secret that the host's newer file has ("
                                                  : "change or remove a secret (");
    }
    append_names(&masking->altered, masking->exposes ? "" : "#;", text);
    buffer_append_char(text, ')');
}

static void note_guests_own(const struct change_set *set, const struct change *change, struct buffer *digests)
{
    AUTO_BUFFER struct buffer content = { 0 };
    struct place place;
    struct stat status;

    if (!find_place(set, change->area, change->held->path, &place))
        return;
    AUTO_CLOSE int fd = change_open_new(change);
    if (fd < 0 || host_fstat(fd, &status) < 0 ||
        masking_judge(set, change->area, change->held->path, &status, fd).outcome <= SCREEN_CLEAN ||
        read_open_file(fd, SECRET_TEXT_MAX, &content) < 0)
        return;
    uint64_t digest = screen_digest(buffer_slice(&content));
    buffer_append(digests, &digest, sizeof(digest));
}

void masking_after_apply(const struct change_set *set)
{
    AUTO_BUFFER struct buffer digests = { 0 }, path = { 0 };
    char cause[64];

    for_each_change(change, set) {
        if (!change->is_selected || change->is_gits || !change_is_real(change) || !S_ISREG(change_mode(change)))
            continue;
        if (change_lands_placeholders(set, change))
            say("%s has placeholders where secrets were: " PLACEHOLDERS_STAY, change_path(change, &path));
        /* A guest that has seen the user's secrets may have copied them, and borrowed content is the host's. */
        if (!change->masking && !set->may_hold_shown && !held_borrows(change->held))
            note_guests_own(set, change, &digests);
    }
    int result = guest_made_remember((const uint64_t *)digests.data, digests.size / sizeof(uint64_t));
    if (result < 0)
        say("later runs will mask the keys that this sandbox made, since they cannot be noted: %s",
            errno_text(result, cause));
}
