#include "review/merge.h"

#include "review/line_diff.h"

/* One side's edits, and the next of them that is not merged yet. */
struct side {
    struct lines base, own;
    struct hunk edit;
    bool has_edit;
    long shift; /* a line's number in `own` less that in the base, past the edits that are merged */
};

static void side_free(struct side *side)
{
    lines_free(&side->base);
    lines_free(&side->own);
}

static int side_begin(struct side *side, struct slice base, struct slice own)
{
    if (lines_split(&side->base, base.start, slice_size(base)) < 0 ||
        lines_split(&side->own, own.start, slice_size(own)) < 0 || lines_compare(&side->base, &side->own) < 0)
        return -ENOMEM;
    side->has_edit = hunk_find_next(&side->base, &side->own, 0, &side->edit);
    return 0;
}

/* Returns the end of the edit, in the base. */
static size_t take_edit(struct side *side)
{
    size_t end = side->edit.end.old;

    side->shift = (long)side->edit.end.new - (long)end;
    side->has_edit = hunk_find_next(&side->base, &side->own, 0, &side->edit);
    return end;
}

static struct slice slice_of_lines(const struct lines *lines, size_t start, size_t end)
{
    if (start >= end)
        return slice_of("", 0);
    const struct line *last = &lines->items[end - 1];
    return slice_of(lines->items[start].start, (size_t)(last->start + last->size - lines->items[start].start));
}

static bool ends_in_mid_line(const struct buffer *text)
{
    return text->size && text->data[text->size - 1] != '\n';
}

static void append_marked(struct buffer *merged, struct slice text, const char *marker)
{
    buffer_append(merged, text.start, slice_size(text));
    if (ends_in_mid_line(merged))
        buffer_append_char(merged, '\n');
    buffer_append_text(merged, marker);
}

/* Whether the side's next edit meets the lines from `start` to `end`. Two insertions at one place do. */
static bool meets(const struct side *side, size_t start, size_t end)
{
    const struct hunk *edit = &side->edit;

    return side->has_edit && (edit->start.old < end || (start == end && edit->end.old == end));
}

static struct side *side_with_next_edit(struct side sides[static 2])
{
    const struct hunk *first = &sides[0].edit, *second = &sides[1].edit;

    if (!sides[0].has_edit || !sides[1].has_edit)
        return &sides[sides[1].has_edit];
    return &sides[first->start.old != second->start.old ? second->start.old < first->start.old
                                                        : second->end.old < first->end.old];
}

/* Merges the edits that meet the next one. Returns whether they conflict. */
static bool merge_region(struct side sides[static 2], size_t *done, struct buffer *merged)
{
    struct side *first = side_with_next_edit(sides);
    const size_t start = first->edit.start.old;
    const size_t starts[] = { start + sides[0].shift, start + sides[1].shift };
    struct slice unchanged = slice_of_lines(&first->base, *done, start), texts[2];
    bool edits[2] = { first == sides, first != sides };
    size_t end = take_edit(first);

    for (int side; meets(&sides[side = 0], start, end) || meets(&sides[side = 1], start, end);) {
        size_t reach = take_edit(&sides[side]);
        end = MAX(end, reach);
        edits[side] = true;
    }
    for (int side = 0; side < 2; side++)
        texts[side] = slice_of_lines(&sides[side].own, starts[side], end + sides[side].shift);
    buffer_append(merged, unchanged.start, slice_size(unchanged));
    *done = end;
    /* Lines cannot follow one that the other side has made the last, with no newline. */
    if (!ends_in_mid_line(merged) && (!edits[0] || !edits[1] || slice_equals(texts[0], texts[1]))) {
        buffer_append(merged, texts[edits[1]].start, slice_size(texts[edits[1]]));
        return false;
    }
    append_marked(merged, slice_of("", 0), "<<<<<<< held\n");
    append_marked(merged, texts[0], "=======\n");
    append_marked(merged, texts[1], ">>>>>>> host\n");
    return true;
}

int merge_texts(struct slice base, struct slice held, struct slice host, struct buffer *merged)
{
    struct side sides[2] = { 0 };
    int result = side_begin(&sides[0], base, held) ?: side_begin(&sides[1], base, host);
    size_t done = 0;

    while (result >= 0 && (sides[0].has_edit || sides[1].has_edit))
        result += merge_region(sides, &done, merged);
    if (result >= 0) {
        struct slice rest = slice_of_lines(&sides[0].base, done, sides[0].base.count);
        buffer_append(merged, rest.start, slice_size(rest));
    }
    side_free(&sides[0]);
    side_free(&sides[1]);
    return merged->failed ? -ENOMEM : result;
}
