#include "policy/net_resolv_conf.h"

#include <arpa/inet.h>
#include <limits.h>
#include <net/if.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

#define BLANKS " \t\r"
#define WORD_SIZE (NET_NAME_SIZE + 1)
#define FIELD(member) offsetof(struct resolv_conf, member)

static const struct {
    const char *prefix;
    size_t field;
    unsigned most; /* of the number that follows; 0 for a switch */
} known_options[] = {
    { "ndots:", FIELD(dots), RES_MAXNDOTS },
    { "timeout:", FIELD(timeout_seconds), RES_MAXRETRANS },
    { "attempts:", FIELD(attempts), RES_MAXRETRY },
    { "rotate", FIELD(rotates) },
    { "use-vc", FIELD(uses_tcp) },
    { "no-aaaa", FIELD(skips_aaaa) },
    { "no-tld-query", FIELD(skips_single_labels) },
    { "no_tld_query", FIELD(skips_single_labels) },
};

/* Copies the line's next word, or as much as fits, and moves past it. Only a whole line can be a comment. */
static bool next_word(const char **cursor, char word[WORD_SIZE])
{
    const char *start = *cursor + strspn(*cursor, BLANKS);
    size_t length = strcspn(start, BLANKS "\n");

    *cursor = start + length;
    *(char *)mempcpy(word, start, MIN(length, WORD_SIZE - 1)) = '\0';
    return length > 0;
}

static void read_server(struct resolv_conf *conf, const char *rest)
{
    char word[WORD_SIZE], *zone = word;
    struct net_address address;
    struct in_addr ipv4;

    next_word(&rest, word);
    const char *host = strsep(&zone, "%");
    if (inet_aton(host, &ipv4))
        address = net_address_from_ipv4(ntohl(ipv4.s_addr));
    else if (inet_pton(AF_INET6, host, address.bytes) != 1)
        return;
    if (conf->server_count == NAME_SERVERS_MAX)
        return;

    struct name_server *server = &conf->servers[conf->server_count++];
    server->endpoint.address = address;
    server->endpoint.port = NS_DEFAULTPORT;
    if (zone)
        server->zone = if_nametoindex(zone) ?: strtoul(zone, NULL, 10);
}

/* A later list replaces an earlier one. */
static void read_domains(struct resolv_conf *conf, const char *rest, size_t most)
{
    char word[WORD_SIZE];

    memset(conf->domains, 0, sizeof(conf->domains));
    for (conf->domain_count = 0; conf->domain_count < most && next_word(&rest, word);) {
        const char *name = word + (word[0] == '.');
        char domain[NET_NAME_SIZE] = "";

        if (!*name || net_name_normalize(name, strlen(name), domain))
            memcpy(conf->domains[conf->domain_count++], domain, sizeof(domain));
    }
}

static void read_options(struct resolv_conf *conf, const char *rest)
{
    char word[WORD_SIZE];

    while (next_word(&rest, word)) {
        for (size_t i = 0; i < ARRAY_SIZE(known_options); i++) {
            size_t length = strlen(known_options[i].prefix);
            unsigned most = known_options[i].most;

            if (strncmp(word, known_options[i].prefix, length) == 0)
                *(unsigned *)((char *)conf + known_options[i].field) =
                    most ? MIN(strtoul(word + length, NULL, 10), most) : 1;
        }
    }
}

static void read_line(struct resolv_conf *conf, const char *rest)
{
    char keyword[WORD_SIZE];

    /* A keyword counts only at the very start of a line, and with something after it. */
    if (strspn(rest, BLANKS) > 0 || !next_word(&rest, keyword) || strchr("\n", rest[strspn(rest, BLANKS)]))
        return;
    if (strcmp(keyword, "nameserver") == 0)
        read_server(conf, rest);
    else if (strcmp(keyword, "search") == 0)
        read_domains(conf, rest, SEARCH_DOMAINS_MAX);
    else if (strcmp(keyword, "domain") == 0)
        read_domains(conf, rest, 1);
    else if (strcmp(keyword, "options") == 0)
        read_options(conf, rest);
}

void resolv_conf_parse(struct resolv_conf *conf, const char *text, const char *domains, const char *options)
{
    char host[HOST_NAME_MAX + 1];

    memset(conf, 0, sizeof(*conf));
    conf->dots = 1;
    conf->timeout_seconds = RES_TIMEOUT;
    conf->attempts = RES_DFLRETRY;
    if (gethostname(host, sizeof(host)) == 0 && strchr(host, '.'))
        read_domains(conf, strchr(host, '.'), 1);

    for (const char *line = text; *line; line += strspn(line, "\n")) {
        read_line(conf, line);
        line += strcspn(line, "\n");
    }
    if (conf->server_count == 0)
        read_server(conf, "127.0.0.1");
    if (domains)
        read_domains(conf, domains, SEARCH_DOMAINS_MAX);
    if (options)
        read_options(conf, options);
}
