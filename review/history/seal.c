#include "review/history/seal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "review/compare.h"
#include "review/copied.h"
#include "review/git/git.h"
#include "review/history/amend.h"
#include "review/history/combine.h"
#include "review/history/prune.h"
#include "review/history/sqlite.h"
#include "review/history/steps.h"
#include "review/masking.h"
#include "review/merge.h"
#include "store/tree.h"
#include "support/say.h"

#define MOST_PATHS_NAMED 5

struct sealing {
    struct held_run *run;
    struct held_draft *draft;
    const struct seal_request *request; /* NULL for a preview */
    struct buffer numbers;              /* of the layer's files that its journal names */
    size_t damaged, replaced;
    size_t lost; /* of `damaged`, those that no entry tells of */
    bool is_synced;
};

static void note_file(struct sealing *sealing, const struct held_blob *blob)
{
    if (blob->number && blob->layer == sealing->run->layer)
        buffer_append(&sealing->numbers, &blob->number, sizeof blob->number);
}

/* Fills in the size and the hash of a file in the open layer. */
static int measure(const struct sealing *sealing, struct held_blob *blob, struct stat *status)
{
    AUTO_CLOSE int fd = (int)host_result(openat(sealing->run->folder, held_blob_name(blob->layer, blob->number).text,
                                                O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    int result = fd < 0 ? fd : host_fstat(fd, status);

    return result ?: blob_hash_file(fd, blob->size = (uint64_t)status->st_size, &blob->hash);
}

/* What only the run's view had must become the layer's own. Any other content must be sealed already. */
static int adopt_blob(struct sealing *sealing, struct held_blob *blob)
{
    if (!blob->number || blob->layer == sealing->run->layer)
        return 0;
    if (!blob->hash)
        return -EBADMSG;
    if ((uint32_t)blob->layer || !sealing->request)
        return 0;
    AUTO_CLOSE int fd = open_blob(sealing->run->store, blob, true);
    return fd < 0 ? fd : held_run_add_file(sealing->run, fd, blob);
}

static int measure_content(struct sealing *sealing, struct held_entry *entry)
{
    struct stat status = { 0 };

    if (entry->content.layer != sealing->run->layer)
        return adopt_blob(sealing, &entry->content);
    note_file(sealing, &entry->content);
    int result = measure(sealing, &entry->content, &status);
    bool is_writing = entry->node.flags & JOURNAL_NODE_WRITING;

    /* A run that keeps nothing has its content in memory, and one that goes on may have removed the file. */
    if (!sealing->request && sealing->run->is_alive) {
        entry->node.flags = JOURNAL_NODE_WRITING;
        entry->node.size = entry->content.size;
        return 0;
    }
    entry->node.flags = 0;
    if (result == 0 && is_writing)
        entry->node.mtime = entry->node.ctime = timespec_to_ns(status.st_mtim);
    if (result == 0 && !is_writing && entry->content.size != entry->node.size)
        return -EBADMSG;
    entry->node.size = entry->content.size;
    return result;
}

static int measure_item(struct sealing *sealing, struct draft_item *item)
{
    struct held_entry *entry = &item->entry;
    struct stat status = { 0 };

    note_file(sealing, &entry->original);
    int result = entry->original.layer == sealing->run->layer && entry->original.number
                     ? measure(sealing, &entry->original, &status)
                     : adopt_blob(sealing, &entry->original);
    if (result == -ENOENT || result == -EBADMSG)
        entry->original = (struct held_blob){ 0 };
    else if (result < 0)
        return result;
    if (!held_is_file(entry))
        entry->node.flags = 0;
    result = held_is_file(entry) ? measure_content(sealing, entry) : 0;
    entry->node.flags &= sealing->request ? 0 : JOURNAL_NODE_WRITING;
    if (result != -ENOENT && result != -EBADMSG)
        return result;
    /* No content has this hash, so the file is reported wherever it is used. */
    entry->content.hash = 1;
    sealing->damaged++;
    return 0;
}

static void note_path(const struct sealing *sealing, size_t count, const char *format, const struct draft_item *item)
{
    if (sealing->request && count <= MOST_PATHS_NAMED)
        strings_adopt(sealing->request->notes,
                      mem_format("%s%s %s", item->key[0] == HELD_AREA_HOME ? "~/" : "", item->entry.path, format));
}

static int gather_item(struct sealing *sealing, struct draft_item *item)
{
    int result = measure_item(sealing, item);

    if (result == 0)
        result = combine_item(sealing->run, sealing->draft, item, sealing->request != NULL);
    if (result == COMBINED_BY_REPLACING && item->key[0] != HELD_AREA_HOME && !strstr(item->key, "/.git/logs/"))
        note_path(sealing, ++sealing->replaced,
                  "was changed by another run meanwhile, in a way that does not merge; this one's version is held, and "
                  "`agentsentry undo` brings the other back",
                  item);
    const struct held_entry before = held_view_find(sealing->draft->view, item->key);
    if (held_is_file(&item->entry))
        item->entry.aside = before.aside;
    /* Its old name may need a hash now. */
    if (sealing->request && held_borrows(&before))
        draft_fetch(sealing->draft, before.source);
    return MIN(result, 0);
}

static void mark_busy_files(const struct sealing *sealing)
{
    for (size_t index = 0; sealing->request && index < sealing->request->busy_count; index++) {
        struct draft_item *item = draft_find(sealing->draft, sealing->request->busy[index].key);
        if (item)
            *(sealing->request->busy[index].is_only_read ? &item->is_read : &item->is_busy) = true;
    }
}

static int gather(struct sealing *sealing, int journal)
{
    CLEANUP(journal_tree_free) struct journal_tree tree = { 0 };
    struct held_draft *draft = sealing->draft;
    long faults = journal_tree_load(&tree, journal);
    long more =
        faults < 0 ? faults : journal_tree_flatten(&tree, sealing->run->layer, (char)sealing->run->about.area, draft);
    int result = (int)MIN(more, 0);

    sealing->lost = sealing->damaged = (size_t)MAX(faults + more, 0);
    sealing->is_synced = tree.is_synced;
    if (tree.too_deep && sealing->request)
        strings_adopt(sealing->request->notes, mem_format("what lies too deep to be held, in paths of over %d bytes, "
                                                          "is left out; its content is still in the sandbox's folder",
                                                          HELD_KEY_MAX - 2));
    mark_busy_files(sealing);
    for (size_t index = 0, count = draft->count; result == 0 && index < count; index++)
        result = gather_item(sealing, draft->items[index]);
    return result ?: draft->failed || sealing->numbers.failed ? -ENOMEM : 0;
}

int seal_preview(struct held_run *run, struct held_draft *draft)
{
    AUTO_CLOSE int journal = held_run_open_journal(run);
    AUTO_DRAFT struct held_draft own = { draft->view };
    struct sealing sealing = { run, &own };
    int result = journal == -ENOENT ? 0 : journal < 0 ? journal : gather(&sealing, journal);

    buffer_free(&sealing.numbers);
    for (size_t index = 0; result == 0 && index < own.count; index++)
        draft_put_copy(draft, &own.items[index]->entry);
    return result ?: draft->failed ? -ENOMEM : 0;
}

/* No layer holds a secret that a run was shown. A file's other names are masked with it. */
static int mask_content(struct change_set *set, struct change *change)
{
    struct held_entry *held = change->held;
    const struct held_blob real = held->content;
    const struct masking *masking = change->masking;
    int result = copied_set_aside(set, change)
                     ?: held_run_add_bytes(set->run, masking->stored.data, masking->stored.size, &held->content);

    held->node.size = held->content.size;
    for (size_t index = 0; result == 0 && held->links > 1 && index < set->draft.count; index++) {
        struct held_entry *other = &set->draft.items[index]->entry;
        if (other->content.layer == real.layer && other->content.number == real.number) {
            other->content = held->content;
            other->node.size = held->node.size;
        }
    }
    return result;
}

static bool is_worth_keeping(const struct change *change)
{
    AUTO_BUFFER struct buffer text = { 0 };

    return change->git_path || (read_blob(&change->area->set->holdings->store, &change->held->original, &text) == 0 &&
                                is_mergeable_text(buffer_slice(&text)));
}

/* A moved file's content is the host's whatever that becomes, so its old name needs no hash. */
static bool lends_content(const struct change *change)
{
    if (change->held->kind != HELD_DELETED)
        return change_keeps_content(change);
    for (const struct change *other = change->tied; other && other != change; other = other->tied)
        if (held_borrows(other->held) && strcmp(other->held->source, change->held->key) == 0)
            return true;
    return false;
}

static int settle_base(const struct change_set *set, struct change *change)
{
    struct held_entry *held = change->held;

    /* The sentry's copy is of what the guest was shown. */
    if (set->may_hold_unmasked || (held->original.number && !is_worth_keeping(change)))
        held->original.number = held->original.layer = 0;
    if (set->may_hold_unmasked)
        held->original.hash = 0;
    if (held->original.hash || !held_version_matches(&held->base, &change->host) || lends_content(change))
        return 0;
    return amend_take_base(change, held);
}

/* An earlier step only moved or touched the host's file, and now nothing has its content any more. */
static int hash_old_base(struct change *change, struct draft_item *item)
{
    const struct held_entry *held = change->held;

    if (!held_has_base(held) || !S_ISREG(held->base.mode) || held->original.hash || item->has_new_base ||
        !held_version_matches(&held->base, &change->host) || lends_content(change))
        return 0;
    item->is_idle = false;
    return amend_take_base(change, change->held);
}

/* Content that the host has already would only hide the host's later edits from the next run. */
static void settle_unchanged(struct change *change)
{
    struct held_entry *held = change->held;
    const struct held_version *base = &held->base;
    bool has_same_content = held->content.hash && held->content.hash == held->original.hash && !change->masking;

    if (held->kind != HELD_MODIFIED)
        return;
    if (held_is_file(held) && S_ISREG(base->mode) && has_same_content && held->links == 1 &&
        S_ISREG(change->host.st_mode)) {
        held->content = (struct held_blob){ 0 };
        held->source = held->key;
        /* The host has only touched it, and that was before the guest did. */
        if (change->kind == CHANGE_NONE && !change->is_merged && base->mode == change->host.st_mode)
            held->base = held_version_of(&change->host);
    }
    bool is_same = change_keeps_content(change)
                       ? held->node.mode == base->mode && (held->node.mtime == base->mtime || change->git_path)
                       : change->kind <= CHANGE_TOUCHED && held->links <= 1 &&
                             held_version_matches(base, &change->host) && !change->host_has_moved;
    is_same &= !change->alters_attributes;
    if (is_same && held_is_folder(held))
        held->kind = HELD_UNCHANGED;
    else if (is_same)
        *held = held_nothing(held->key);
}

/* Both sides had deleted it, so the guest's file is simply a new one. */
static void forget_spent_base(struct change *change, const struct draft_item *item)
{
    const struct held_entry nothing = held_nothing(item->key);

    if (change->held->kind != HELD_MODIFIED || change->host.st_mode || change->is_unreachable || item->has_new_base ||
        (item->seen && held_is_present(item->seen)))
        return;
    held_take_base(change->held, &nothing);
    change->conflict = NULL;
}

static int settle_changes(struct change_set *set, bool has_ended)
{
    for_each_change(change, set) {
        struct draft_item *item = container_of(change->held, struct draft_item, entry);
        bool is_idle = item->is_idle;
        int result = hash_old_base(change, item);

        if (result < 0)
            return result;
        if (is_idle)
            continue;
        forget_spent_base(change, item);
        if (set->may_hold_unmasked && change->masking && change->masking->stored.data && !change->is_merged &&
            !held_borrows(change->held))
            result = mask_content(set, change);
        if (result == 0 && item->has_new_base && held_has_base(change->held))
            result = settle_base(set, change);
        if (result < 0)
            return result;
    }
    int settled = git_settle(set, has_ended) ?: sqlite_settle(set);
    if (settled < 0)
        return settled;
    for_each_change(change, set) {
        const struct draft_item *item = container_of(change->held, struct draft_item, entry);
        /* A guest that has it open must see later writes, so its node stays what the layer has. */
        if (!item->is_idle && !item->is_busy && !item->is_read)
            settle_unchanged(change);
    }
    return 0;
}

/* A folder's times alone make no step, and nor do those of a file that is mapped. */
static bool says_the_same(const struct draft_item *item, const struct held_entry *before)
{
    const struct held_entry *after = &item->entry;
    bool times_count = !S_ISDIR(after->node.mode) && !item->is_busy;

    if (after->kind != before->kind)
        return (after->kind == HELD_UNCHANGED && before->kind == HELD_NOTHING) ||
               (!item->key[1] && held_is_folder(after));
    return after->node.mode == before->node.mode && after->base.mode == before->base.mode &&
           after->node.uid == before->node.uid && after->node.gid == before->node.gid &&
           after->links == before->links && (S_ISDIR(after->node.mode) || after->node.id == before->node.id) &&
           (!times_count || after->node.mtime == before->node.mtime) && after->content.hash == before->content.hash &&
           strcmp(after->source ?: "", before->source ?: "") == 0 && after->original.hash == before->original.hash &&
           after->xattrs_size == before->xattrs_size &&
           (!after->xattrs_size || memcmp(after->xattrs, before->xattrs, after->xattrs_size) == 0);
}

static bool has_news(struct held_draft *draft)
{
    bool has_any = false;

    for (size_t index = 0; index < draft->count; index++) {
        struct draft_item *item = draft->items[index];
        const struct held_entry before = held_view_find(draft->view, item->key);
        bool is_same = item->is_idle || says_the_same(item, &before);

        item->is_idle |= is_same && !held_is_folder(&item->entry) && item->entry.links <= 1;
        has_any |= !is_same;
    }
    return has_any;
}

static int compare_numbers(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t));
}

/* Leaves in `numbers` only the files that no entry needs. */
static void find_spare_files(struct sealing *sealing)
{
    AUTO_BUFFER struct buffer named = sealing->numbers;

    sealing->numbers = (struct buffer){ 0 };
    for (size_t index = 0; index < sealing->draft->count; index++) {
        const struct draft_item *item = sealing->draft->items[index];
        if (!item->is_idle) {
            note_file(sealing, &item->entry.content);
            note_file(sealing, &item->entry.original);
        }
    }
    AUTO_BUFFER struct buffer needed = sealing->numbers;
    sealing->numbers = (struct buffer){ 0 };
    if (needed.size)
        qsort(needed.data, needed.size / sizeof(uint64_t), sizeof(uint64_t), compare_numbers);
    for (size_t at = 0; !needed.failed && at < named.size; at += sizeof(uint64_t))
        if (!bsearch(named.data + at, buffer_text(&needed), needed.size / sizeof(uint64_t), sizeof(uint64_t),
                     compare_numbers))
            buffer_append(&sealing->numbers, named.data + at, sizeof(uint64_t));
}

static int add_step(struct sealing *sealing, struct change_set *set)
{
    const struct seal_request *request = sealing->request;
    struct held_run *run = sealing->run;
    const uint64_t layer = run->layer;
    const char *own_words = memchr(buffer_text(&run->words), 0, run->words.size);
    AUTO_BUFFER struct buffer words = { 0 };

    if (own_words && !request->words)
        buffer_append(&words, own_words + 1, run->words.size - (size_t)(own_words + 1 - run->words.data));
    struct held_event event = { .kind = HELD_EVENT_STEP,
                                .changes = steps_count_changes(&set->draft) - steps_count_unlisted(set) };
    event.lost_records = (uint32_t)MIN(sealing->lost, UINT32_MAX);
    if (request->summary)
        steps_summarise(set, request->summary);
    find_spare_files(sealing);
    int result =
        holdings_seal(run, &set->draft, event, request->words ?: &words, sealing->is_synced || run->about.area);
    for (size_t at = 0; result == 0 && at < sealing->numbers.size; at += sizeof(uint64_t))
        unlinkat(run->store->layers, held_blob_name(layer, *(const uint64_t *)(sealing->numbers.data + at)).text, 0);
    return result;
}

static int seal_journal(struct holdings *holdings, struct sealing *sealing, int journal)
{
    AUTO_CHANGE_SET struct change_set set = { 0 };
    const struct seal_request *request = sealing->request;
    struct error error;

    change_set_begin(&set, holdings, SET_FOR_SEAL);
    set.run = sealing->run;
    set.amendments = sealing->draft = &set.draft;
    set.may_hold_unmasked = sealing->run->about.flags & HELD_RUN_SHOWS;
    int result = gather(sealing, journal);
    if (result < 0)
        return result;
    if (change_set_examine(&set, &error) < 0) {
        strings_add(request->notes, error.message);
        return -EAGAIN;
    }
    if ((result = settle_changes(&set, !request->keys) ?: draft_sort(&set.draft)) < 0)
        return result;
    for (size_t index = 0; request->keys && index < set.draft.count; index++)
        draft_fetch(request->keys, set.draft.items[index]->key);
    /* After a kill, the command that seals it goes on to holdings_say_damage(). */
    if (sealing->damaged && (sealing->run == &holdings->own || !sealing->lost))
        strings_adopt(request->notes,
                      mem_format("sandbox %s is damaged: %zu of the records and files that a run left "
                                 "cannot be read, and the rest are whole; their content is still in %s/" HELD_LAYERS,
                                 holdings->state.name, sealing->damaged, holdings->state.folder));
    if (request->keys && request->keys->failed)
        return -ENOMEM;
    if (has_news(&set.draft) || sealing->damaged)
        return add_step(sealing, &set);
    held_run_skip(sealing->run);
    return 0;
}

/* A small log that is open must not keep a removal from being sealed, which is what frees the disk. */
static uint64_t most_to_carry(void)
{
    uint64_t room = room_above_reserve();

    return MAX(room, MIB);
}

int seal_layer(struct holdings *holdings, struct held_run *run, const struct seal_request *request)
{
    AUTO_CLOSE int journal = held_run_open_journal(run);
    struct sealing sealing = { run, .request = request };
    size_t carried = 0;
    int result = 0;

    if (journal < 0)
        return journal == -ENOENT ? 0 : journal;
    for (const struct busy_file *file = request->busy; result == 0 && carried < request->busy_count; file++, carried++)
        result = file->number ? held_run_carry(run, file->number, file->is_named, most_to_carry()) : 0;
    if (result == 0)
        result = seal_journal(holdings, &sealing, journal);
    while (result < 0 && carried-- > 0)
        if (request->busy[carried].number)
            held_run_carry_back(run, request->busy[carried].number);
    buffer_free(&sealing.numbers);
    return result ?: 1;
}
