#include "launcher/record/account.h"

#include "launcher/record/limits.h"

void account_take(struct account *account, const struct reported_event *reported, const struct refusal *refusal,
                  const struct strings *secrets)
{
    const struct event *event = &reported->event;

    if (event->kind == EVENT_DENIED || event->kind == EVENT_UNIMPLEMENTED)
        denials_add(&account->denials, refusal, reported->process, secrets);
    else if (event->kind == EVENT_WRITE || event->kind == EVENT_RENAME)
        denials_withdraw(&account->denials, event->kind == EVENT_WRITE ? event->target : event->detail);
    else if (event->kind == EVENT_MASKED)
        masked_files_add(&account->masked, event->target);
    else if (event->kind == EVENT_VANISHING)
        vanishing_take(&account->vanishing, event, secrets);
    else if (event->kind == EVENT_LIMIT)
        account->limits_hit |= 1U << event->number;
}

void account_explain(struct account *account, const struct policy *policy, enum account_stage stage,
                     struct strings *lines)
{
    masked_files_explain(&account->masked, policy, lines);
    denials_explain(&account->denials, stage == ACCOUNT_FAILED, stage != ACCOUNT_SO_FAR, lines);
    findings_explain(&account->findings, lines);
    if (stage != ACCOUNT_SO_FAR)
        limits_explain(account->limits_hit, &policy->limits, lines);
}

json_t *account_to_json(const struct account *account, bool has_failed)
{
    json_t *findings = account->findings.list;

    return json_pack("{so so so so so}", "denials", denials_to_json(&account->denials, has_failed), "limits",
                     limits_to_json(account->limits_hit), "findings", findings ? json_incref(findings) : json_array(),
                     "masked", json_from_texts(strings_list(&account->masked.paths)), "not_kept",
                     vanishing_to_json(&account->vanishing));
}

void account_free(struct account *account)
{
    denials_free(&account->denials);
    strings_free(&account->masked.paths);
    vanishing_free(&account->vanishing);
    json_decref(TAKE(account->findings.list));
}
