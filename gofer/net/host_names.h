/* The host's /etc/hosts and /etc/resolv.conf, read once before the gofer is confined. */
#pragma once

#include "base/buffer.h"
#include "gofer/net/dial.h"

#define NAME_SERVERS_MAX 3
#define SEARCH_DOMAINS_MAX 6

struct host_names {
    struct buffer hosts; /* the text of /etc/hosts */
    struct net_endpoint servers[NAME_SERVERS_MAX];
    size_t server_count;
    char domains[SEARCH_DOMAINS_MAX][NET_NAME_SIZE];
    size_t domain_count;
    unsigned dots; /* a name with fewer is also tried under each domain */
};

/* A file that is missing or unreadable counts as empty. */
void host_names_load(struct host_names *names);
void host_names_parse_resolv_conf(struct host_names *names, const char *text);
void host_names_free(struct host_names *names);

/* Adds the addresses that /etc/hosts gives for the name. */
void host_names_find(const struct host_names *names, const char *name, struct address_list *list);
