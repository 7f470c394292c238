/* How names are looked up: what a resolv.conf says, read as glibc reads it. */
#pragma once

#include "policy/net_address.h"

#define RESOLV_CONF_PATH "/etc/resolv.conf"
#define NAME_SERVERS_MAX 3
/* As many as Kubernetes allows. */
#define SEARCH_DOMAINS_MAX 32

struct name_server {
    struct net_endpoint endpoint;
    uint32_t zone; /* the interface of a link-local address, or 0 */
};

/* Plain data, whose unused bytes are zero. */
struct resolv_conf {
    struct name_server servers[NAME_SERVERS_MAX];
    size_t server_count;                             /* at least 1 */
    char domains[SEARCH_DOMAINS_MAX][NET_NAME_SIZE]; /* normalised; the root is empty */
    size_t domain_count;

    /* The options. A switch is 0 or 1. */
    unsigned dots; /* a name with fewer is tried under the domains first, and one with as many, last */
    unsigned timeout_seconds, attempts;
    unsigned rotates, uses_tcp, skips_aaaa, skips_single_labels;
};

/*
 * `domains` and `options` are the values of LOCALDOMAIN and RES_OPTIONS, and may be NULL. It asks the host for its name
 * and for interfaces' numbers, so a confined process cannot call it.
 */
void resolv_conf_parse(struct resolv_conf *conf, const char *text, const char *domains, const char *options);
