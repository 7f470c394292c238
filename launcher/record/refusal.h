/* Turns the sentry's bare report of a refusal into words, and judges whether it is worth a person's attention. */
#pragma once

#include "base/buffer.h"
#include "gofer/protocol/launcher.h"
#include "launcher/record/host_ports.h"
#include "settings/settings.h"

enum refusal_weight {
    REFUSAL_NONE,      /* the host would have said no as well */
    REFUSAL_ROUTINE,   /* probing that programs do all the time: for the audit log alone */
    REFUSAL_IF_FAILED, /* mostly probing: explained only if the run fails */
    REFUSAL_ALWAYS,
};

struct refusal {
    enum refusal_weight weight;
    const char *operation; /* borrowed from the event, or constant */
    const char *rule;      /* a constant name, which scripts may rely on */
    const char *reason;    /* a constant phrase */
    bool may_be_own;       /* a path that programs look for, and make if it is missing */
    struct buffer target;
    struct buffer hint;      /* the flag that would allow it, or empty */
    bool hint_shows_secrets; /* although it is a -v, which does not say so as --show does */
};

/* For EVENT_DENIED and EVENT_UNIMPLEMENTED. `home` is the guest's. Call refusal_free() afterwards. */
void refusal_judge(struct refusal *refusal, const struct reported_event *reported, const struct settings *settings,
                   const char *home, struct host_ports *host_ports);
void refusal_free(struct refusal *refusal);

/* Appends the --show flag that covers this file of the guest's and no other. Appends nothing if it is not the host's.
 */
void refusal_hint_show(struct buffer *hint, const struct policy *policy, const char *guest_path);
