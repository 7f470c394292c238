/* Asks the name servers, those of --dns or else of resolv.conf, in glibc's order and with its patience. */
#pragma once

#include "base/buffer.h"
#include "gofer/net/dns_message.h"
#include "policy/net_resolv_conf.h"

struct dns_exchange {
    struct dns_question question;
    enum dns_verdict verdict; /* unless it is DNS_ANSWERED or DNS_NO_SUCH_NAME, no server knew */
    struct buffer response;
};

/* Questions that are asked side by side. The first matters most. */
struct dns_inquiry {
    struct dns_exchange exchanges[2];
    size_t count;
};

void dns_inquiry_add(struct dns_inquiry *inquiry, const char *name, uint16_t type);
void dns_inquiry_free(struct dns_inquiry *inquiry);

/* Returns 0, whatever the verdicts, -ENOMEM or -ECANCELED. */
MUST_USE int dns_ask(struct job *job, const struct resolv_conf *conf, struct dns_inquiry *inquiry);
