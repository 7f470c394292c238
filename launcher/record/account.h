/* What there is to tell of a sandbox, or of one command in it: refusals, masked files, limits, findings, and
 * changes that will vanish. */
#pragma once

#include "launcher/record/denials.h"
#include "launcher/record/findings.h"
#include "launcher/record/masked_files.h"
#include "launcher/record/vanishing.h"

/* Zeroed, it is empty. */
struct account {
    struct denials denials;
    struct masked_files masked;
    struct findings findings;
    struct vanishing vanishing;
    unsigned limits_hit; /* bits by enum limit_kind */
};

/* `refusal` is the judgement on an event that is one. */
void account_take(struct account *account, const struct reported_event *reported, const struct refusal *refusal,
                  const struct strings *secrets);

enum account_stage {
    ACCOUNT_SO_FAR, /* only what matters however it ends */
    ACCOUNT_SUCCEEDED,
    ACCOUNT_FAILED,
};

/* Adds a line for each thing that has not been told yet. They may hold any bytes. */
void account_explain(struct account *account, const struct policy *policy, enum account_stage stage,
                     struct strings *lines);

/* The lists of a result: denials, limits, findings, masked and not_kept. */
json_t *account_to_json(const struct account *account, bool has_failed);

void account_free(struct account *account);
