#include "gofer/net/dns_message.h"

#include <ctype.h>
#include <string.h>

/* In the header's third and fourth bytes. */
#define FLAG_RESPONSE 0x80
#define FLAG_AUTHORITATIVE 0x04
#define FLAG_TRUNCATED 0x02
#define FLAG_RECURSION_DESIRED 0x01
#define FLAG_RECURSION_AVAILABLE 0x80
#define CODE_MASK 0x0f

static uint32_t read_big_endian(struct wire_reader *reader, size_t size)
{
    uint32_t value = 0;

    while (size-- > 0)
        value = value << 8 | read_u8(reader);
    return value;
}

static void skip(struct wire_reader *reader, size_t size)
{
    reader->failed |= size > reader->size - reader->position;
    if (!reader->failed)
        reader->position += size;
}

/* A pointer ends a name, so skipping never follows one. */
static void skip_name(struct wire_reader *reader)
{
    uint8_t length;

    while ((length = read_u8(reader)) != 0) {
        skip(reader, length > NS_MAXLABEL ? 1 : length);
        if (length > NS_MAXLABEL)
            return;
    }
}

void dns_question_init(struct dns_question *question, uint16_t id, const char *name, uint16_t type)
{
    const uint8_t ending[NS_QFIXEDSZ] = { type >> 8, type, 0, ns_c_in };

    *question = (struct dns_question){ .bytes = { id >> 8, id, FLAG_RECURSION_DESIRED, 0, 0, 1 } };
    question->size = NS_HFIXEDSZ + net_name_to_labels(name, question->bytes + NS_HFIXEDSZ);
    memcpy(question->bytes + question->size, ending, sizeof(ending));
    question->size += sizeof(ending);
}

bool dns_has_answers(const uint8_t *response)
{
    return response[3 * NS_INT16SZ] || response[3 * NS_INT16SZ + 1];
}

enum dns_verdict dns_judge(const struct dns_question *question, const uint8_t *response, size_t size)
{
    if (size < question->size || memcmp(response, question->bytes, NS_INT16SZ) != 0 || !(response[2] & FLAG_RESPONSE))
        return DNS_UNRELATED;
    for (size_t i = NS_HFIXEDSZ; i < question->size; i++)
        if (tolower(response[i]) != tolower(question->bytes[i]))
            return DNS_UNRELATED;
    if (response[2] & FLAG_TRUNCATED)
        return DNS_TRUNCATED;
    if ((response[3] & CODE_MASK) == ns_r_nxdomain)
        return DNS_NO_SUCH_NAME;
    if ((response[3] & CODE_MASK) != ns_r_noerror)
        return (response[3] & CODE_MASK) == ns_r_servfail ? DNS_FAILED : DNS_REFUSED;
    /* An empty answer means something only from a server that holds the zone, or has asked one that does. */
    return dns_has_answers(response) || response[2] & FLAG_AUTHORITATIVE || response[3] & FLAG_RECURSION_AVAILABLE
               ? DNS_ANSWERED
               : DNS_REFUSED;
}

void dns_collect_addresses(const struct dns_question *question, const uint8_t *response, size_t size,
                           struct address_list *list, uint32_t *seconds_to_live)
{
    struct wire_reader reader = wire_reader_on(response, size);

    skip(&reader, 3 * NS_INT16SZ);
    uint32_t count = read_big_endian(&reader, NS_INT16SZ);
    skip(&reader, question->size - 4 * NS_INT16SZ);
    for (; count > 0 && !reader.failed; count--) {
        struct net_address address = net_address_any(true);

        skip_name(&reader);
        uint32_t type = read_big_endian(&reader, NS_INT16SZ);
        uint32_t class = read_big_endian(&reader, NS_INT16SZ);
        uint32_t seconds = read_big_endian(&reader, NS_INT32SZ);
        uint32_t length = read_big_endian(&reader, NS_INT16SZ);
        bool is_address = (type == ns_t_a && length == NS_INADDRSZ) || (type == ns_t_aaaa && length == NS_IN6ADDRSZ);
        if (!is_address || class != ns_c_in) {
            skip(&reader, length);
            continue;
        }
        read_fixed(&reader, address.bytes + sizeof(address.bytes) - length, length);
        if (!reader.failed) {
            address_list_add(list, &address);
            *seconds_to_live = MIN(*seconds_to_live, seconds);
        }
    }
}
