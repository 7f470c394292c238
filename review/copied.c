#include "review/copied.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "base/listing.h"
#include "base/memory.h"
#include "policy/path_text.h"
#include "review/apply/kept.h"
#include "review/masking.h"
#include "secrets/text/judge.h"
#include "secrets/text/mask.h"
#include "store/sweep.h"
#include "support/files.h"
#include "support/strings.h"

/* A file in it is named after an entry's `aside`, and holds an enum secret_syntax in one byte, and then the text. */
#define FOLDER_NAME "copied"
/* All that is left of a file that cannot be masked, such as a private key. */
#define STAND_IN PLACEHOLDER_PREFIX "file\n"

static bool find_aside(const struct change_set *set, const struct change *change, char path[static PATH_MAX])
{
    return change->held->aside &&
           snprintf(path, PATH_MAX, "%s/" FOLDER_NAME "/%" PRIx64, set->state->folder, change->held->aside) < PATH_MAX;
}

int copied_read(const struct change_set *set, const struct change *change, struct buffer *text,
                enum secret_syntax *syntax)
{
    AUTO_BUFFER struct buffer held = { 0 }, aside = { 0 }, altered = { 0 };
    AUTO_CLOSE int fd = change_open_new(change);
    char path[PATH_MAX];
    int result = fd < 0 ? fd : read_open_file(fd, SECRET_TEXT_MAX, &held);

    if (result == 0 && set->may_hold_shown && find_aside(set, change, path))
        result = read_whole_file(path, SECRET_TEXT_MAX + 1, &aside);
    if (result < 0 && (fd < 0 || result != -ENOENT))
        return result;
    struct slice real = buffer_slice(&held);
    bool has_aside = aside.size && (uint8_t)aside.data[0] < SYNTAX_COUNT &&
                     (aside.data[0] != SYNTAX_NONE || slice_equals(real, slice_of(STAND_IN, strlen(STAND_IN))));
    if (has_aside) {
        *syntax = (uint8_t)aside.data[0];
        real = slice_of(aside.data + 1, aside.size - 1);
    }
    if (has_aside && *syntax != SYNTAX_NONE)
        return secrets_restore(buffer_slice(&held), real, *syntax, text, &altered) ?: 1;
    buffer_append(text, real.start, slice_size(real));
    return text->failed ? -ENOMEM : has_aside;
}

/* Returns how many secrets the text had. */
static int mask_in_place(struct buffer *text, enum secret_syntax syntax)
{
    struct buffer masked = { 0 };
    int count = syntax == SYNTAX_NONE ? -E2BIG : secrets_mask(buffer_slice(text), syntax, &masked);

    if (count == -E2BIG) {
        buffer_append_text(&masked, STAND_IN);
        count = masked.failed ? -ENOMEM : 1;
    }
    buffer_free(text);
    *text = masked;
    return count;
}

static void fill_if_unset(struct buffer *buffer, const struct buffer *text)
{
    if (!buffer->data)
        buffer_append(buffer, buffer_text(text), text->size);
}

/* The host's file holds nothing that a guest may not see, but a line that has not changed must look unchanged. */
static int start_masking(struct change *change, enum secret_syntax syntax)
{
    if (!(change->masking = NEW(struct masking)))
        return -ENOMEM;
    if (!S_ISREG(change->host.st_mode))
        return 0;
    AUTO_CLOSE int fd = change_open_old(change);
    int result = fd < 0 ? fd : read_open_file(fd, SECRET_TEXT_MAX, &change->masking->before);
    if (result == 0 && syntax != SYNTAX_NONE)
        result = mask_in_place(&change->masking->before, syntax);
    change->masking->is_opaque = result < 0;
    return result == -ENOMEM ? result : 0;
}

static int add_own_secrets(struct change *change, const struct buffer *text, enum secret_syntax syntax)
{
    AUTO_BUFFER struct buffer stored = { 0 };
    /* The host's own secrets have been taken out of that already. */
    const struct buffer *own = change->masking && change->masking->stored.data ? &change->masking->stored : text;

    fill_if_unset(&stored, own);
    int result = stored.failed ? -ENOMEM : mask_in_place(&stored, syntax);
    if (result <= 0 || (!change->masking && (result = start_masking(change, syntax)) < 0))
        return result;

    struct masking *masking = change->masking;
    buffer_append_char(&masking->aside, (char)syntax);
    buffer_append(&masking->aside, own->data, own->size);
    buffer_free(&masking->stored);
    fill_if_unset(&masking->stored, &stored);
    fill_if_unset(&masking->restored, text);
    fill_if_unset(&masking->after, text);
    if (masking->aside.failed || masking->stored.failed || masking->restored.failed || masking->after.failed)
        return -ENOMEM;
    return mask_in_place(&masking->after, syntax);
}

static struct verdict judge_held(const struct change_set *set, const struct change *change)
{
    AUTO_CLOSE int fd = change_open_new(change);
    struct stat status;

    if (change->masking && change->masking->syntax)
        return (struct verdict){ SCREEN_MASKED, change->masking->syntax };
    if (fd < 0 || host_fstat(fd, &status) < 0)
        return (struct verdict){ SCREEN_SHOWN };
    return masking_judge(set, change->area, change->held->path, &status, fd);
}

int copied_examine(const struct change_set *set, struct change *change)
{
    AUTO_BUFFER struct buffer text = { 0 };
    char path[PATH_MAX];

    if (!set->may_hold_shown || !S_ISREG(change_mode(change)))
        return 0;
    struct verdict verdict = set->may_hold_unmasked ? judge_held(set, change) : (struct verdict){ SCREEN_SHOWN };
    if (verdict.outcome <= SCREEN_CLEAN && (!find_aside(set, change, path) || access(path, F_OK) < 0))
        return 0;
    int result = copied_read(set, change, &text, &verdict.syntax);
    if (result > 0 || (result == 0 && verdict.outcome > SCREEN_CLEAN))
        result = add_own_secrets(change, &text, verdict.syntax);
    return result == -ENOMEM ? result : 0;
}

int copied_set_aside(const struct change_set *set, struct change *change)
{
    const struct buffer *aside = &change->masking->aside;
    char path[PATH_MAX];

    change->held->aside = 0;
    if (!aside->size)
        return 0;
    host_random(&change->held->aside, sizeof change->held->aside);
    change->held->aside |= 1;
    return find_aside(set, change, path) ? kept_write(path, buffer_slice(aside)) : -ENAMETOOLONG;
}

static void note_aside(void *needed, const struct held_entry *held)
{
    char name[2 * sizeof held->aside + 1];

    if (held->aside)
        strings_set_variable(needed, name, (size_t)snprintf(name, sizeof name, "%" PRIx64, held->aside), "");
}

void copied_prune(struct holdings *holdings, uint32_t first_kept)
{
    AUTO_STRINGS struct strings needed = { 0 };
    char path[PATH_MAX];
    AUTO_LISTING DIR *folder = path_text_join(path, holdings->state.folder, FOLDER_NAME) ? opendir(path) : NULL;

    if (!folder || held_for_each_kept(&holdings->store, first_kept, note_aside, &needed) < 0)
        return;
    for (const struct dirent *entry; !needed.failed && (entry = listing_next(folder));)
        if (!strings_get_variable(&needed, entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
}
