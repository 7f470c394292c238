/* The queries that the gofer sends to name servers, and their responses, which it does not trust. */
#pragma once

#include <arpa/nameser.h>

#include "gofer/net/dial.h"

struct dns_question {
    uint8_t bytes[NS_HFIXEDSZ + NS_MAXCDNAME + NS_QFIXEDSZ];
    size_t size;
};

enum dns_verdict {
    DNS_UNRELATED, /* no response to this question */
    DNS_TRUNCATED,
    DNS_FAILED,  /* SERVFAIL */
    DNS_REFUSED, /* any other error, or a mere referral */
    DNS_NO_SUCH_NAME,
    DNS_ANSWERED, /* perhaps with no record */
};

void dns_question_init(struct dns_question *question, uint16_t id, const char *name, uint16_t type);
enum dns_verdict dns_judge(const struct dns_question *question, const uint8_t *response, size_t size);
/* Of a response that has been judged. */
bool dns_has_answers(const uint8_t *response);

/*
 * Adds the addresses in an answered question's response, and lowers `*seconds_to_live` to what its records allow.
 * Stops at the first malformed record.
 */
void dns_collect_addresses(const struct dns_question *question, const uint8_t *response, size_t size,
                           struct address_list *list, uint32_t *seconds_to_live);
