#include "review/diff/folding.h"

#include "base/memory.h"
#include "review/diff/notes.h"
#include "support/say.h"

#define MOST_NAMED 3

/* What is folded into one folder. */
struct tally {
    size_t counts[CHANGE_DELETED + 1], total;
    uint64_t bytes;
    const struct change *first[MOST_NAMED];
    const struct change *unit; /* the topmost folder, this one or above, that is folded whole */
    bool has_unfolded;
};

/* A folder that ignores all that it holds, as a virtual environment does, reads best as one line too. */
static bool is_folded_whole(const struct change *change, const struct tally *tally)
{
    bool is_folder = S_ISDIR(change_mode(change) ?: change->host.st_mode);
    return is_folder && !tally->has_unfolded && (change->is_ignored || change->kind >= CHANGE_ADDED);
}

/* There is a tally for each change, and after those one for the top of each area. */
static struct tally *tally_of(const struct change_set *set, struct tally *tallies, const struct change *change)
{
    const struct change *folder = tallies[change - set->changes].unit ?: change->parent;
    return &tallies[folder ? (size_t)(folder - set->changes) : set->count + (change->area - set->areas)];
}

static void count_folded(const struct change_set *set, struct tally *tallies)
{
    for (size_t index = set->count; index-- > 0;) {
        const struct change *change = &set->changes[index];
        tallies[index].has_unfolded |= change_is_listed(change) && !change->is_folded;
        if (change->parent)
            tallies[change->parent - set->changes].has_unfolded |= tallies[index].has_unfolded;
    }
    for_each_change(change, set) {
        struct tally *own = &tallies[change - set->changes];
        own->unit = change->parent ? tallies[change->parent - set->changes].unit : NULL;
        if (!own->unit && is_folded_whole(change, own))
            own->unit = change;
        if (!change->is_selected || !change_is_listed(change) || !change->is_folded)
            continue;
        struct tally *tally = tally_of(set, tallies, change);
        if (tally->total < MOST_NAMED)
            tally->first[tally->total] = change;
        tally->total++;
        tally->counts[change->kind]++;
        tally->bytes += S_ISREG(change_mode(change)) ? change->held->node.size : 0;
    }
}

static void describe_place(const struct tally *tally, struct buffer *line)
{
    AUTO_BUFFER struct buffer path = { 0 };
    const struct change *first = tally->first[0];

    if (tally->unit)
        buffer_format(line, "%s/", change_path(tally->unit, &path));
    else if (tally->total > MOST_NAMED && first->parent)
        buffer_format(line, "files in %s/", change_path(first->parent, &path));
    else if (tally->total > MOST_NAMED)
        buffer_format(line, "files in %s", *first->area->prefix ? first->area->prefix : "./");
    for (size_t index = 0; !tally->unit && tally->total <= MOST_NAMED && index < tally->total; index++)
        buffer_format(line, "%s%s", index ? ", " : "", change_path(tally->first[index], &path));
}

static void note_tally(FILE *out, const struct tally *tally)
{
    AUTO_BUFFER struct buffer line = { 0 };
    const char *separator = " (";

    describe_place(tally, &line);
    for (enum change_kind kind = CHANGE_ADDED; kind <= CHANGE_DELETED; kind++) {
        if (!tally->counts[kind])
            continue;
        buffer_format(&line, "%s%zu %s", separator, tally->counts[kind],
                      change_kind_name(&(struct change){ .kind = kind }));
        separator = ", ";
    }
    if (tally->bytes >= KIB)
        buffer_format(&line, "; %.1f %s", (double)tally->bytes / (double)(tally->bytes >= MIB ? MIB : KIB),
                      tally->bytes >= MIB ? "MiB" : "KiB");
    else if (tally->bytes)
        buffer_format(&line, "; %u byte%s", (unsigned)tally->bytes, plural(tally->bytes));
    note(out, "ignored: %s)", buffer_text(&line));
}

int folding_note(FILE *out, const struct change_set *set)
{
    bool has_folded = false;

    for_each_change(change, set)
        has_folded |= change->is_selected && change_is_listed(change) && change->is_folded;
    if (!has_folded)
        return 0;
    AUTO_FREE struct tally *tallies = mem_alloc_array(set->count + REVIEWED_AREAS, sizeof(*tallies));
    if (!tallies)
        return -ENOMEM;
    count_folded(set, tallies);
    for (size_t index = 0; index < set->count + REVIEWED_AREAS; index++)
        if (tallies[index].total)
            note_tally(out, &tallies[index]);
    note(out, "what git ignores stays held: name it, or give --all, to have `diff` show it and `apply` land it");
    return 0;
}
