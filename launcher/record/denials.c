#include "launcher/record/denials.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "launcher/record/secrets.h"
#include "policy/path_text.h"
#include "support/say.h"

#define MOST_OF_A_WEIGHT 1000
#define MOST_EXPLAINED 20
#define LONGEST_SHOWN_TARGET 300

static struct denial *find(const struct denials *denials, const struct refusal *refusal, const char *target,
                           uint64_t hash)
{
    hash_for_each_match(denial, &denials->table, hash, struct denial, node)
        if (strcmp(denial->rule, refusal->rule) == 0 && strcmp(denial->target, target) == 0)
            return denial;
    return NULL;
}

static struct denial *denial_new(const struct refusal *refusal, const char *target, const char *process,
                                 const struct strings *secrets)
{
    AUTO_BUFFER struct buffer hint = { 0 };
    AUTO_BUFFER struct buffer name = { 0 };
    const char *texts[] = { refusal->operation, target, secrets_redact(secrets, process, &name),
                            secrets_redact(secrets, buffer_text(&refusal->hint), &hint) };
    size_t size = sizeof(struct denial);

    for (size_t index = 0; index < ARRAY_SIZE(texts); index++)
        size += strlen(texts[index]) + 1;

    struct denial *denial = mem_alloc(size);
    if (!denial)
        return NULL;
    *denial = (struct denial){
        .weight = refusal->weight,
        .rule = refusal->rule,
        .reason = refusal->reason,
        .may_be_own = refusal->may_be_own,
        .hint_shows_secrets = refusal->hint_shows_secrets,
    };

    const char **fields[] = { &denial->operation, &denial->target, &denial->process, &denial->hint };
    char *storage = (char *)(denial + 1);
    for (size_t index = 0; index < ARRAY_SIZE(texts); index++) {
        *fields[index] = storage;
        storage = stpcpy(storage, texts[index]) + 1;
    }
    return denial;
}

static void forget(struct denials *denials, struct denial *denial)
{
    denials->counts[denial->weight]--;
    denials->own_count -= denial->may_be_own;
    hash_remove(&denials->table, &denial->node);
    list_remove(&denial->link);
    mem_free(denial);
}

void denials_add(struct denials *denials, const struct refusal *refusal, const char *process,
                 const struct strings *secrets)
{
    if (refusal->weight < REFUSAL_IF_FAILED)
        return;

    AUTO_BUFFER struct buffer text = { 0 };
    const char *target = secrets_redact(secrets, buffer_text(&refusal->target), &text);
    uint64_t hash = hash_bytes(target, text.size, 0);
    struct denial *earlier = find(denials, refusal, target, hash);

    if (earlier && earlier->weight >= refusal->weight) {
        earlier->count++;
        return;
    }

    /* A real attempt takes the place of a mere glance at the same thing. */
    struct denial *denial =
        denials->counts[refusal->weight] < MOST_OF_A_WEIGHT ? denial_new(refusal, target, process, secrets) : NULL;
    if (!denial) {
        denials->left_out += refusal->weight == REFUSAL_ALWAYS;
        return;
    }
    if (earlier)
        forget(denials, earlier);
    denial->count = 1;
    denials->counts[denial->weight]++;
    denials->own_count += denial->may_be_own;
    hash_insert(&denials->table, &denial->node, hash);
    list_append(&denials->in_order, &denial->link);
}

void denials_withdraw(struct denials *denials, const char *path)
{
    if (!denials->own_count)
        return;
    list_for_each_safe(denial, &denials->in_order, struct denial, link)
        if (denial->may_be_own && path_text_beneath(denial->target, path))
            forget(denials, denial);
}

static const char *verb_for(const char *operation)
{
    static const char *const verbs[][2] = { { "connect", "connect to" }, { "exec", "run" }, { "stat", "look at" } };

    for (size_t index = 0; index < ARRAY_SIZE(verbs); index++)
        if (strcmp(operation, verbs[index][0]) == 0)
            return verbs[index][1];
    return operation;
}

static void denial_describe(const struct denial *denial, struct buffer *line)
{
    bool is_long = strlen(denial->target) > LONGEST_SHOWN_TARGET;

    buffer_format(line, "denied: %s tried to %s %.*s%s, but %s", denial->process, verb_for(denial->operation),
                  LONGEST_SHOWN_TARGET, denial->target, is_long ? "..." : "", denial->reason);
    if (*denial->hint && !is_long)
        buffer_format(line, "; %s with %s",
                      denial->hint_shows_secrets ? "allow it, and show the guest its secrets," : "allow it",
                      denial->hint);
}

void denials_explain(struct denials *denials, bool run_failed, bool is_last, struct strings *lines)
{
    uint64_t unsaid = denials->left_out;

    if (denials->explained == MOST_EXPLAINED && !is_last)
        return;
    list_for_each(denial, &denials->in_order, struct denial, link) {
        AUTO_BUFFER struct buffer line = { 0 };

        if (denial->is_explained || !denial_matters(denial, run_failed))
            continue;
        if (denials->explained == MOST_EXPLAINED) {
            unsaid++;
            continue;
        }
        denial_describe(denial, &line);
        strings_adopt(lines, buffer_take(&line));
        denial->is_explained = true;
        denials->explained++;
    }
    if (is_last && unsaid)
        strings_adopt(
            lines, mem_format("and %" PRIu64 " more refusal%s; --audit FILE records them all", unsaid, plural(unsaid)));
}

json_t *denials_to_json(const struct denials *denials, bool run_failed)
{
    json_t *list = json_array();

    list_for_each(denial, &denials->in_order, struct denial, link) {
        if (!denial_matters(denial, run_failed))
            continue;
        json_array_append_new(
            list, json_pack("{so so so ss so so* sI}", "operation", json_from_text(denial->operation), "target",
                            json_from_text(denial->target), "process", json_from_text(denial->process), "rule",
                            denial->rule, "hint", json_from_text(denial->hint), "hint_shows_secrets",
                            denial->hint_shows_secrets ? json_true() : NULL, "count", (json_int_t)denial->count));
    }
    return list;
}

void denials_free(struct denials *denials)
{
    list_for_each_safe(denial, &denials->in_order, struct denial, link)
        forget(denials, denial);
    hash_destroy(&denials->table);
}
