/*
 * Myers's greedy search, over the lines that occur in both texts. A search that needs too many edits settles for the
 * path that has come furthest, and a new one starts from there.
 */
#include "review/line_diff.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

#define MOST_EDITS 512

/* All the lines with one content. */
struct line_class {
    struct hash_node in_table;
    const struct line *sample;
    bool occurs_in[2];
};

struct token {
    const struct line_class *class;
    struct line *line;
};

/* What is still to be compared of one text. */
struct side {
    struct token *tokens;
    int count;
};

int lines_split(struct lines *lines, const char *text, size_t size)
{
    const char *end = text + size;
    size_t most = 1;

    for (const char *at = text; (at = memchr(at, '\n', end - at)); at++)
        most++;
    *lines = (struct lines){ .items = mem_alloc_array(most, sizeof(struct line)) };
    if (!lines->items)
        return -ENOMEM;
    while (text < end) {
        const char *newline = memchr(text, '\n', end - text), *next = newline ? newline + 1 : end;
        lines->items[lines->count++] = (struct line){ text, (uint32_t)(next - text), false };
        text = next;
    }
    return 0;
}

int lines_split_evenly(struct lines *lines, const char *records, size_t size, uint32_t each)
{
    *lines = (struct lines){ .items = mem_alloc_array(size / each + 1, sizeof(struct line)) };
    if (!lines->items)
        return -ENOMEM;
    for (; lines->count < size / each; lines->count++)
        lines->items[lines->count] = (struct line){ records + lines->count * each, each, false };
    return 0;
}

void lines_free(struct lines *lines)
{
    mem_free(lines->items);
    *lines = (struct lines){ 0 };
}

/* Row `edits` of the table has, for each diagonal x - y, the furthest x that so many edits reach, or -1. */
static int *furthest(int *table, int edits, int diagonal)
{
    return &table[edits * (edits + 1) / 2 + (diagonal + edits) / 2];
}

/* Where the best path arrives on a diagonal by its last edit, or -1; and whether that edit was a deletion. */
static int arrive(int *table, const struct side sides[2], int edits, int diagonal, bool *by_deletion)
{
    int deleted = diagonal > -edits ? *furthest(table, edits - 1, diagonal - 1) : -1;
    int inserted = diagonal < edits ? *furthest(table, edits - 1, diagonal + 1) : -1;

    deleted = deleted >= 0 && deleted < sides[0].count ? deleted + 1 : -1;
    inserted = inserted - diagonal <= sides[1].count ? inserted : -1;
    *by_deletion = deleted > inserted;
    return MAX(deleted, inserted);
}

static int follow_matches(const struct side sides[2], int x, int diagonal)
{
    while (x >= 0 && x < sides[0].count && x - diagonal < sides[1].count &&
           sides[0].tokens[x].class == sides[1].tokens[x - diagonal].class)
        x++;
    return x;
}

/* Fills one row, and returns the diagonal that has come furthest. */
static int extend(int *table, const struct side sides[2], int edits)
{
    int best = 0, best_distance = -1;

    for (int diagonal = -edits; diagonal <= edits; diagonal += 2) {
        bool by_deletion;
        int x = follow_matches(sides, edits ? arrive(table, sides, edits, diagonal, &by_deletion) : 0, diagonal);
        *furthest(table, edits, diagonal) = x;
        if (x >= 0 && 2 * x - diagonal > best_distance) {
            best_distance = 2 * x - diagonal;
            best = diagonal;
        }
    }
    return best;
}

/* Marks the edits of one search, and takes what it covered off both sides. */
static void search(int *table, struct side sides[2])
{
    int edits = -1, diagonal, x;

    do {
        diagonal = extend(table, sides, ++edits);
        x = *furthest(table, edits, diagonal);
    } while (edits < MOST_EDITS && (x < sides[0].count || x - diagonal < sides[1].count));

    const int covered[2] = { x, x - diagonal };
    for (; edits > 0; edits--) {
        bool by_deletion;
        x = arrive(table, sides, edits, diagonal, &by_deletion);
        (by_deletion ? sides[0].tokens[x - 1] : sides[1].tokens[x - diagonal - 1]).line->is_changed = true;
        diagonal += by_deletion ? -1 : 1;
    }
    for (int side = 0; side < 2; side++) {
        sides[side].tokens += covered[side];
        sides[side].count -= covered[side];
    }
}

static struct line_class *classify(struct hash_table *table, struct line_class *spare, const struct line *line)
{
    uint64_t hash = hash_bytes(line->start, line->size, (uintptr_t)table);

    hash_for_each_match(class, table, hash, struct line_class, in_table)
        if (class->sample->size == line->size && memcmp(class->sample->start, line->start, line->size) == 0)
            return class;
    spare->sample = line;
    hash_insert(table, &spare->in_table, hash);
    return spare;
}

/* A line that the other text lacks has changed for certain, and is kept out of the search. */
static struct side keep_common(struct token *tokens, size_t count)
{
    struct side side = { tokens, 0 };

    for (size_t index = 0; index < count; index++) {
        if (tokens[index].class->occurs_in[0] && tokens[index].class->occurs_in[1])
            tokens[side.count++] = tokens[index];
        else
            tokens[index].line->is_changed = true;
    }
    return side;
}

int lines_compare(struct lines *old, struct lines *new)
{
    size_t total = old->count + new->count, rows = MIN(total, MOST_EDITS) + 1;
    AUTO_FREE struct line_class *classes = mem_alloc_array(total + 1, sizeof(*classes));
    AUTO_FREE struct token *tokens = mem_alloc_array(total + 1, sizeof(*tokens));
    AUTO_FREE int *table = mem_alloc_raw(rows * (rows + 1) / 2 * sizeof(int));
    CLEANUP(hash_destroy) struct hash_table known = { 0 };

    if (!classes || !tokens || !table)
        return -ENOMEM;
    for (size_t index = 0; index < total; index++) {
        bool is_new = index >= old->count;
        struct line *line = is_new ? &new->items[index - old->count] : &old->items[index];
        struct line_class *class = classify(&known, &classes[index], line);
        class->occurs_in[is_new] = true;
        tokens[index] = (struct token){ class, line };
    }

    struct side sides[2] = { keep_common(tokens, old->count), keep_common(tokens + old->count, new->count) };
    while (sides[0].count || sides[1].count)
        search(table, sides);
    return 0;
}

/* The number of unchanged lines from `at` on, up to `most`. */
static size_t count_common(const struct lines *old, const struct lines *new, struct line_pair at, size_t most)
{
    size_t count = 0;

    while (count < most && at.old + count < old->count && !line_is_changed(old, at.old + count) &&
           !line_is_changed(new, at.new + count))
        count++;
    return count;
}

static struct line_pair advance(struct line_pair at, size_t lines)
{
    return (struct line_pair){ at.old + lines, at.new + lines };
}

bool hunk_find_next(const struct lines *old, const struct lines *new, size_t widest_gap, struct hunk *hunk)
{
    struct line_pair at = advance(hunk->end, count_common(old, new, hunk->end, SIZE_MAX));

    hunk->start = hunk->end = at;
    while (line_is_changed(old, at.old) || line_is_changed(new, at.new)) {
        while (line_is_changed(old, at.old))
            at.old++;
        while (line_is_changed(new, at.new))
            at.new ++;
        hunk->end = at;
        at = advance(at, count_common(old, new, at, widest_gap));
    }
    return hunk->end.old > hunk->start.old || hunk->end.new > hunk->start.new;
}

struct hunk hunk_with_context(const struct lines *old, const struct lines *new, struct hunk hunk)
{
    struct line_pair *start = &hunk.start;

    for (size_t count = 0; count < HUNK_CONTEXT && start->old && start->new && !line_is_changed(old, start->old - 1) &&
                           !line_is_changed(new, start->new - 1);
         count++)
        *start = (struct line_pair){ start->old - 1, start->new - 1 };
    hunk.end = advance(hunk.end, count_common(old, new, hunk.end, HUNK_CONTEXT));
    return hunk;
}
