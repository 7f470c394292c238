/* The refusals of one run, each kept once with a count, and their explanations. A zeroed list is empty. */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "launcher/record/refusal.h"
#include "support/json.h"

/* Its texts are free of secrets, and are stored after it. */
struct denial {
    struct hash_node node;
    struct list link;
    enum refusal_weight weight;
    const char *rule, *reason;
    const char *operation, *target, *process, *hint;
    uint64_t count;
    bool is_explained, may_be_own, hint_shows_secrets;
};

struct denials {
    struct hash_table table;
    struct list in_order;
    size_t counts[REFUSAL_ALWAYS + 1]; /* by weight; each is bounded */
    uint64_t left_out;
    size_t explained, own_count;
};

void denials_add(struct denials *denials, const struct refusal *refusal, const char *process,
                 const struct strings *secrets);

/* A guest has made `path`. If it had looked there for a cache or a lock of its own, it was refused nothing. */
void denials_withdraw(struct denials *denials, const char *path);

static inline bool denial_matters(const struct denial *denial, bool run_failed)
{
    return denial->weight >= (run_failed ? REFUSAL_IF_FAILED : REFUSAL_ALWAYS);
}

/*
 * A line for each that matters and has not been told, up to a bound: who asked for what, which rule said no, and the
 * flag that would allow it. `is_last` also counts the rest.
 */
void denials_explain(struct denials *denials, bool run_failed, bool is_last, struct strings *lines);

/* Those that matter, as --result gives them. */
json_t *denials_to_json(const struct denials *denials, bool run_failed);

void denials_free(struct denials *denials);
