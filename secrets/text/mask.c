#include "secrets/text/mask.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/hash.h"
#include "base/memory.h"
#include "secrets/text/judge.h"

#define PLACEHOLDER_DIGITS 8

/* Copies a text, with other bytes for some of its parts, which come in order. */
struct rewriter {
    struct slice rest;
    struct buffer *out;
};

static void skip_part(struct rewriter *rewriter, struct slice part)
{
    buffer_append(rewriter->out, rewriter->rest.start, (size_t)(part.start - rewriter->rest.start));
    rewriter->rest.start = part.end;
}

static void put_placeholder(struct rewriter *rewriter, const struct secret *secret)
{
    const char *quote = secret->is_literal ? "\"" : "";

    skip_part(rewriter, secret->part);
    buffer_format(rewriter->out, "%s" PLACEHOLDER_PREFIX "%0*" PRIx32 "%s", quote, PLACEHOLDER_DIGITS,
                  (uint32_t)hash_integer(secret->key_hash + secret->ordinal), quote);
}

static int finish(struct rewriter *rewriter)
{
    skip_part(rewriter, slice_of(rewriter->rest.end, 0));
    return rewriter->out->failed ? -ENOMEM : 0;
}

static bool is_real(const struct secret *secret)
{
    bool is_placeholder = slice_starts_with(secret->part, PLACEHOLDER_PREFIX) &&
                          slice_size(secret->part) == strlen(PLACEHOLDER_PREFIX) + PLACEHOLDER_DIGITS;
    return slice_size(secret->part) && !is_placeholder;
}

bool text_holds_placeholder(struct slice text)
{
    return slice_find(text, PLACEHOLDER_PREFIX) != NULL;
}

static int mask_list(const struct secret_list *list, struct buffer *masked)
{
    struct rewriter rewriter = { list->text, masked };
    int count = 0;

    for (size_t index = 0; index < list->count; index++) {
        if (is_real(&list->items[index])) {
            put_placeholder(&rewriter, &list->items[index]);
            count++;
        }
    }
    return finish(&rewriter) < 0 ? -ENOMEM : count;
}

int secrets_mask(struct slice original, enum secret_syntax syntax, struct buffer *masked)
{
    AUTO_SECRETS struct secret_list list = { 0 };
    int result = secret_scan(&list, original, syntax);

    return result < 0 ? result : mask_list(&list, masked);
}

/* Whether a secret means the same within any quotes, and without. */
static bool needs_no_quotes(struct slice part)
{
    while (part.start < part.end && (isalnum((uint8_t)*part.start) || is_among(*part.start, "_-.+/=")))
        part.start++;
    return part.start == part.end;
}

static bool has_same_value(const struct secret *copy, const struct secret *model)
{
    return copy && model && slice_equals(copy->value, model->value) && slice_equals(copy->part, model->part) &&
           copy->part.start - copy->value.start == model->part.start - model->value.start;
}

/* Whether `copy` is `original` in another text. */
static bool is_same_setting(const struct secret *copy, const struct secret *original)
{
    return has_same_value(copy, original) && copy->is_literal == original->is_literal &&
           (copy->quote == original->quote || needs_no_quotes(original->part));
}

/*
 * The quote in which a secret comes back. A tool that rewrites a document quotes each string as its content needs, and
 * it saw only the placeholder. So a number loses the quotes that it was lent, and a string that needs its own gets
 * them.
 */
static char restored_quote(const struct secret *copy, const struct secret *original, enum secret_syntax syntax)
{
    bool needs_own =
        is_among(original->quote, QUOTES) && (!needs_no_quotes(original->part) || text_is_literal(original->part));
    bool may_change = !syntax_is_env(syntax) && slice_size(copy->part) == slice_size(copy->value) &&
                      (!copy->quote || is_among(copy->quote, QUOTES));

    return (char)(may_change && (original->is_literal || needs_own) ? original->quote : copy->quote);
}

int secrets_conceal(struct slice edited, struct slice original, enum secret_syntax syntax, enum conceal_mode mode,
                    struct buffer *concealed)
{
    AUTO_SECRETS struct secret_list copies = { 0 }, originals = { 0 };
    struct rewriter rewriter = { edited, concealed };
    int result = secret_scan(&originals, original, syntax);

    if (result < 0 || (result = secret_scan(&copies, edited, syntax)) < 0)
        return result;
    for (size_t index = 0; index < copies.count; index++) {
        const struct secret *copy = &copies.items[index];
        const struct secret *real = is_real(copy) ? secret_find(&originals, &copies, copy, copy->ordinal) : NULL;

        if (real && (mode == CONCEAL_ALL ? slice_equals(copy->part, real->part) : is_same_setting(copy, real)))
            put_placeholder(&rewriter, copy);
    }
    return finish(&rewriter);
}

struct restoration {
    enum secret_syntax syntax;
    struct secret_list originals, masked, copies, restored;
    const struct secret **sources; /* by copy: the original whose secret it is to get, or NULL */
    bool *is_kept;                 /* by original */
};

static void restoration_free(struct restoration *work)
{
    secret_list_free(&work->originals);
    secret_list_free(&work->masked);
    secret_list_free(&work->copies);
    secret_list_free(&work->restored);
    mem_free(work->sources);
    mem_free(work->is_kept);
}

static const struct secret *counterpart(const struct secret_list *list, const struct restoration *work,
                                        const struct secret *original, uint32_t further)
{
    return secret_find(list, &work->originals, original, original->ordinal + further);
}

static void choose_sources(struct restoration *work)
{
    for (size_t index = 0; index < work->originals.count; index++) {
        const struct secret *original = &work->originals.items[index];
        const struct secret *copy = is_real(original) ? counterpart(&work->copies, work, original, 0) : NULL;

        if (has_same_value(copy, counterpart(&work->masked, work, original, 0)) &&
            (restored_quote(copy, original, work->syntax) == original->quote || needs_no_quotes(original->part)))
            work->sources[copy - work->copies.items] = original;
    }
}

static void put_secret(struct rewriter *rewriter, const struct secret *copy, struct slice real, char quote)
{
    bool drops_quotes = copy->quote && quote != copy->quote, adds_quotes = quote && quote != copy->quote;

    skip_part(rewriter, (struct slice){ copy->part.start - drops_quotes, copy->part.end + drops_quotes });
    buffer_append(rewriter->out, &quote, adds_quotes);
    buffer_append(rewriter->out, real.start, slice_size(real));
    buffer_append(rewriter->out, &quote, adds_quotes);
}

static int write_restored(struct restoration *work, struct buffer *restored)
{
    struct rewriter rewriter = { work->copies.text, restored };

    buffer_truncate(restored, 0);
    for (size_t index = 0; index < work->copies.count; index++) {
        const struct secret *copy = &work->copies.items[index], *original = work->sources[index];
        if (original)
            put_secret(&rewriter, copy, original->part, restored_quote(copy, original, work->syntax));
    }
    secret_list_free(&work->restored);
    return finish(&rewriter) < 0 ? -ENOMEM : secret_scan(&work->restored, buffer_slice(restored), work->syntax);
}

/* A quote in a secret could pair with one of the guest's, so that a later run would not know it for a secret. */
static bool would_all_be_masked_again(const struct restoration *work)
{
    for (size_t index = 0; index < work->copies.count; index++) {
        const struct secret *original = work->sources[index];
        if (original && !is_same_setting(counterpart(&work->restored, work, original, 0), original))
            return false;
    }
    return true;
}

static void list_altered(struct restoration *work, struct buffer *altered)
{
    for (size_t index = 0; index < work->copies.count; index++)
        if (work->sources[index])
            work->is_kept[work->sources[index] - work->originals.items] = true;
    for (size_t index = 0; index < work->originals.count; index++) {
        const struct secret *original = &work->originals.items[index];
        bool is_overridden = syntax_is_env(work->syntax) && is_real(original) &&
                             counterpart(&work->copies, work, original, 1) &&
                             !counterpart(&work->originals, work, original, 1);

        if (is_real(original) && (!work->is_kept[index] || is_overridden)) {
            const char *key = secret_key(&work->originals, original);
            buffer_append(altered, key, strlen(key) + 1);
        }
    }
}

int secrets_restore(struct slice edited, struct slice original, enum secret_syntax syntax, struct buffer *restored,
                    struct buffer *altered)
{
    CLEANUP(restoration_free) struct restoration work = { syntax };
    AUTO_BUFFER struct buffer masked = { 0 }, text = { 0 };
    int result;

    if ((result = secret_scan(&work.originals, original, syntax)) < 0 ||
        (result = mask_list(&work.originals, &masked)) < 0)
        return result;
    if (slice_equals(edited, buffer_slice(&masked))) {
        buffer_append(restored, original.start, slice_size(original));
        return restored->failed ? -ENOMEM : 0;
    }
    if ((result = secret_scan(&work.masked, buffer_slice(&masked), syntax)) < 0 ||
        (result = secret_scan(&work.copies, edited, syntax)) < 0)
        return result;
    work.sources = mem_alloc_array(work.copies.count + 1, sizeof(const struct secret *));
    work.is_kept = mem_alloc_array(work.originals.count + 1, sizeof(*work.is_kept));
    if (!work.sources || !work.is_kept)
        return -ENOMEM;

    choose_sources(&work);
    if ((result = write_restored(&work, &text)) < 0)
        return result;
    if (would_all_be_masked_again(&work)) {
        buffer_append(restored, text.data, text.size);
    } else {
        memset(work.sources, 0, work.copies.count * sizeof(const struct secret *));
        buffer_append(restored, edited.start, slice_size(edited));
    }
    list_altered(&work, altered);
    return restored->failed || altered->failed ? -ENOMEM : 0;
}
