#include "review/history/running.h"

#include "support/say.h"

static int settle_all(struct holdings *holdings, struct alteration *alteration, const struct strings *names,
                      struct error *error)
{
    if (!names->count)
        return 0;
    held_store_unlock(&holdings->store);
    for (size_t index = 0; index < names->count; index++)
        if (alteration->request->settle(names->items[index], &alteration->busy, error) < 0)
            return -1;
    return holdings_lock(holdings, error);
}

int running_alter(const struct sandbox_state *state, const struct review_request *request, store_alterer *alter)
{
    struct holdings holdings;
    struct alteration alteration = { request, state };
    AUTO_STRINGS struct strings names = { 0 };
    struct error error, ignored;
    int status = holdings_open(&holdings, state, false, &error);

    if (status == 0) {
        alteration.known_events = holdings.store.count;
        holdings_count_runs(&holdings, &names);
        status = settle_all(&holdings, &alteration, &names, &error);
    }
    bool is_settled = status == 0;
    if (status == 0 && (names.failed || alteration.busy.failed))
        status = error_set(&error, "out of memory");
    if (status == 0 && holdings.store.layers >= 0)
        status = holdings_begin(&holdings, (struct held_about){ 0 }, NULL, &error);
    if (status == 0)
        status = alter(&holdings, &alteration, &error);
    holdings_close(&holdings);
    /* One that refuses has a command in flight, and takes the new view when that ends. */
    for (size_t index = 0; is_settled && index < names.count; index++)
        request->settle(names.items[index], &alteration.busy, &ignored);
    strings_free(&alteration.busy);
    return status < 0 ? say_failure(&error) : status;
}

int running_check_draft(const struct alteration *alteration, const struct held_draft *draft, struct error *error)
{
    for (size_t index = 0; index < alteration->busy.count; index++) {
        const struct draft_item *item = draft_find(draft, alteration->busy.items[index]);

        if (item && !item->is_idle)
            return error_set(error,
                             "%s%s is open for writing in the running sandbox; end the program that has it, or "
                             "`agentsentry stop %s`",
                             item->key[0] == HELD_AREA_HOME ? "~/" : "", item->entry.path, alteration->named->name);
    }
    return 0;
}
