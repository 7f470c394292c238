/* The launcher's HTTPS_PROXY, HTTP_PROXY and NO_PROXY, in either case. */
#pragma once

#include "base/error.h"
#include "policy/net.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443
#define PROXY_AUTHORIZATION_SIZE 2048

struct proxy {
    bool is_set;
    char name[NET_NAME_SIZE]; /* empty if the proxy is given by address */
    struct net_endpoint endpoint;
    char authorization[PROXY_AUTHORIZATION_SIZE]; /* a whole header line, or empty */
};

struct proxy_settings {
    struct proxy secure, plain;
    struct net_policy exceptions; /* NO_PROXY, as grants; `host_network` stands for "*" */
};

MUST_USE int proxy_settings_load(struct proxy_settings *settings, struct error *error);
/* Returns NULL, or a phrase that says what is wrong, and never quotes the URL. */
const char *proxy_parse(struct proxy *proxy, const char *url);
/* Entries that are not understood are skipped, as other programs do. */
void proxy_settings_add_exceptions(struct proxy_settings *settings, const char *list);

/* The proxy for TCP to `name`, or to the endpoint's address if that is empty; or NULL to go directly. */
const struct proxy *proxy_for(const struct proxy_settings *settings, const char *name,
                              const struct net_endpoint *endpoint);
