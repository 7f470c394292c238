/* Asks the name servers: those of --dns, or else the host's. */
#pragma once

#include "gofer/net/dns_message.h"

struct dns_exchange {
    struct dns_question question;
    enum dns_verdict verdict; /* DNS_ANSWERED, DNS_NO_SUCH_NAME, or anything else for "no server knew" */
    uint8_t response[NET_PAYLOAD_MAX];
    size_t size;
};

void dns_exchange_init(struct dns_exchange *exchange, const char *name, uint16_t type);

/* Asks all the questions at once. Returns 0, whatever the verdicts, or -ECANCELED. */
MUST_USE int dns_ask(struct job *job, struct dns_exchange *exchanges, size_t count);
