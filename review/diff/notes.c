#include "review/diff/notes.h"

#include <linux/limits.h>

#include "base/host.h"
#include "base/memory.h"
#include "review/attributes.h"
#include "review/diff/moves.h"
#include "review/diff/readable.h"
#include "review/diff/versions.h"
#include "review/masking.h"
#include "review/risk/risk.h"
#include "support/say.h"
#include "support/strings.h"

void note(FILE *out, const char *format, ...)
{
    AUTO_BUFFER struct buffer raw = { 0 }, text = { 0 };
    va_list arguments;

    va_start(arguments, format);
    buffer_vformat(&raw, format, arguments);
    va_end(arguments);
    append_readable(&text, buffer_slice(&raw));
    const char *line = raw.failed || text.failed ? "out of memory" : buffer_text(&text);
    if (out)
        fprintf(out, "# %s\n", line);
    else
        say("%s", line);
}

/* What a program makes under the user's umask, which a guest has too, unless that lets everybody write. */
static bool is_usual(mode_t mode, bool is_in_git)
{
    static mode_t open_bits;
    mode_t bits = mode & ALLPERMS, full = S_ISDIR(mode) || (mode & S_IXUSR) ? 0777 : 0666;

    if (!open_bits) {
        mode_t mask = umask(0);
        umask(mask);
        open_bits = 0775 & ~mask;
    }
    if (is_in_git)
        return !(bits & ~(open_bits | 0755));
    return bits == (full & 0755) || bits == (full & open_bits);
}

static bool keeps_its_type(const struct change *change)
{
    return change->kind != CHANGE_ADDED && (change->host.st_mode & S_IFMT) == (change_mode(change) & S_IFMT);
}

/* A change to a mode that git cannot record, or something new with an unusual one. */
static bool has_notable_mode(const struct change *change)
{
    mode_t old = change->host.st_mode, new = change_mode(change);

    if (!change_is_real(change) || !new || S_ISLNK(new))
        return false;
    if (change_moved_from(change) && change->moved->host.st_mode == new)
        return false;
    if (change_moved_from(change) && change->moved->host.st_mode != git_mode(change->moved->host.st_mode))
        return true;
    if (!keeps_its_type(change))
        return !is_usual(new, change->git_path);
    return old != new && (old != git_mode(old) || new != git_mode(new));
}

static void note_mode(FILE *out, const struct change *change, const char *path)
{
    mode_t old = change->host.st_mode, new = change_mode(change);
    const char *slash = S_ISDIR(new) ? "/" : "", *warning = new &S_IWOTH ? ", which lets everybody write" : "";

    if (keeps_its_type(change))
        note(out, "mode of %s%s: from %03o to %03o%s", path, slash, old & ALLPERMS, new &ALLPERMS, warning);
    else
        note(out, "mode of %s%s: %03o%s", path, slash, new &ALLPERMS, warning);
}

struct attribute_notes {
    FILE *out;
    const char *path;
};

static int note_attribute(void *context, const struct held_xattr *attribute)
{
    const struct attribute_notes *notes = context;
    AUTO_BUFFER struct buffer value = { 0 };

    if (attribute->value)
        append_readable(&value, slice_of((const char *)attribute->value, attribute->size));
    note(notes->out, "attribute of %s: %s%s%s", notes->path, attribute->name, attribute->value ? "=" : " is removed",
         buffer_text(&value));
    return 0;
}

static void note_attributes(FILE *out, const struct change *change, const char *path)
{
    bool may_differ = held_is_present(change->held) && (change->held->xattrs_size || change->alters_attributes);
    AUTO_CLOSE int fd = may_differ && change->kind != CHANGE_ADDED ? change_open_old(change) : -1;

    if (may_differ)
        attributes_compare(change, fd, note_attribute, &(struct attribute_notes){ out, path });
}

/* A placeholder looks the same whether or not its secret will come back, so a patch cannot say this. */
static void note_secrets(FILE *out, const struct change_set *set, const struct change *change, const char *path)
{
    AUTO_BUFFER struct buffer harm = { 0 };

    if (change_alters_secrets(change)) {
        masking_describe(change, &harm);
        note(out, "lands only if named: %s, which would %s%s", path, buffer_text(&harm),
             change_drops_secrets(change) ? "; the secret will not be carried over" : "");
    } else if (change_lands_placeholders(set, change)) {
        note(out, "%s will land with placeholders: " PLACEHOLDERS_STAY, path);
    }
}

void note_details(FILE *out, const struct change_set *set, const struct change *change)
{
    AUTO_BUFFER struct buffer path = { 0 };

    if (change->kind == CHANGE_NONE)
        return;
    change_path(change, &path);
    if (has_notable_mode(change))
        note_mode(out, change, buffer_text(&path));
    if (S_ISREG(change_mode(change)) || S_ISDIR(change_mode(change)))
        note_attributes(out, change, buffer_text(&path));
    note_secrets(out, set, change, buffer_text(&path));
}

void note_warnings(FILE *out, const struct change *change)
{
    AUTO_BUFFER struct buffer path = { 0 };

    if (change->conflict)
        note(out, "conflict: %s: %s", change_path(change, &path), change->conflict);
    if (change->risk)
        note(out, "would %s: %s (%s)", risk_effect(change), change_path(change, &path), change->risk);
}

static int note_if_start_up(void *out, const struct held_entry *entry)
{
    const char *what = held_is_present(entry) && !held_is_folder(entry)
                           ? risky_names_match_at_top(entry->path, entry->link_text)
                           : NULL;

    if (what)
        note(out, "changed in the sandbox's $HOME, which later runs get and which never lands: ~/%s (%s)", entry->path,
             what);
    return 0;
}

void note_home(FILE *out, const struct change_set *set)
{
    if (area_for_each_held(&set->home, "", note_if_start_up, out) < 0)
        note(out, "cannot list what has changed in the sandbox's $HOME: out of memory");
}
