#include "gofer/net/proxy_settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CREDENTIALS_MAX 1400

static size_t percent_decode(const char *text, size_t length, uint8_t *decoded)
{
    size_t size = 0;

    for (size_t i = 0; i < length; i++) {
        if (text[i] == '%' && i + 2 < length && isxdigit((uint8_t)text[i + 1]) && isxdigit((uint8_t)text[i + 2])) {
            decoded[size++] = strtoul((char[]){ text[i + 1], text[i + 2], '\0' }, NULL, 16);
            i += 2;
        } else {
            decoded[size++] = text[i];
        }
    }
    return size;
}

/* `bytes` is padded with zeros to a multiple of three. Returns the end of the text. */
static char *base64_encode(const uint8_t *bytes, size_t size, char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t i = 0; i < size; i += 3) {
        uint32_t group = bytes[i] << 16 | bytes[i + 1] << 8 | bytes[i + 2];
        for (size_t digit = 0; digit < 4; digit++)
            *text++ = i + digit <= size ? digits[group >> (18 - 6 * digit) & 63] : '=';
    }
    return text;
}

static void set_credentials(struct proxy *proxy, const char *text, size_t length)
{
    uint8_t decoded[CREDENTIALS_MAX + 4] = { 0 };
    size_t size = percent_decode(text, length, decoded);

    if (!memchr(text, ':', length))
        decoded[size++] = ':';
    char *end = base64_encode(decoded, size, stpcpy(proxy->authorization, "Proxy-Authorization: Basic "));
    memcpy(end, "\r\n", sizeof("\r\n"));
}

const char *proxy_parse(struct proxy *proxy, const char *url)
{
    static const char scheme[] = "http://";
    char host[NET_TARGET_TEXT_SIZE];
    struct net_grant parsed;

    *proxy = (struct proxy){ .is_set = true };
    if (strncasecmp(url, scheme, strlen(scheme)) == 0)
        url += strlen(scheme);
    else if (strstr(url, "://"))
        return "only http:// proxies are supported";

    const char *at = strrchr(url, '@');
    if (at && at - url > CREDENTIALS_MAX)
        return "the user name and password are too long";
    if (at) {
        set_credentials(proxy, url, at - url);
        url = at + 1;
    }
    snprintf(host, sizeof(host), "%.*s", (int)strcspn(url, "/"), url);
    if (net_grant_parse(host, &parsed) || parsed.kind == NET_GRANT_DOMAIN)
        return "expected http://[USER:PASSWORD@]HOST[:PORT]";
    memcpy(proxy->name, parsed.name, sizeof(proxy->name));
    proxy->endpoint = (struct net_endpoint){ parsed.address, parsed.port ? parsed.port : HTTP_PORT };
    return NULL;
}

/* "example.com", ".example.com" and "*.example.com" each stand for the name and all beneath it. */
void proxy_settings_add_exceptions(struct proxy_settings *settings, const char *list)
{
    char wildcard[NET_TARGET_TEXT_SIZE + 2];

    for (list += strspn(list, ", "); *list; list += strspn(list, ", ")) {
        int length = strcspn(list, ", "), skipped = strspn(list, "*.");

        settings->exceptions.host_network |= length == 1 && list[0] == '*';
        snprintf(wildcard, sizeof(wildcard), "*.%.*s", length - skipped, list + skipped);
        net_policy_add_grant(&settings->exceptions, wildcard);
        net_policy_add_grant(&settings->exceptions, wildcard + 2);
        list += length;
    }
}

static const char *variable(const char *lower, const char *upper)
{
    const char *value = getenv(lower);

    if (!value || !*value)
        value = getenv(upper);
    return value ? value : "";
}

static int load_proxy(struct proxy *proxy, const char *lower, const char *upper, struct error *error)
{
    const char *url = variable(lower, upper);
    const char *problem = *url ? proxy_parse(proxy, url) : NULL;

    return problem ? error_set(error, "cannot use %s: %s; correct it, or unset it to go directly", upper, problem) : 0;
}

int proxy_settings_load(struct proxy_settings *settings, struct error *error)
{
    proxy_settings_add_exceptions(settings, variable("no_proxy", "NO_PROXY"));
    if (load_proxy(&settings->secure, "https_proxy", "HTTPS_PROXY", error) < 0)
        return -1;
    return load_proxy(&settings->plain, "http_proxy", "HTTP_PROXY", error);
}

const struct proxy *proxy_for(const struct proxy_settings *settings, const char *name,
                              const struct net_endpoint *endpoint)
{
    bool is_plain = endpoint->port == HTTP_PORT || (endpoint->port != HTTPS_PORT && !settings->secure.is_set);
    const struct proxy *proxy = is_plain ? &settings->plain : &settings->secure;
    enum net_scope scope = net_address_scope(&endpoint->address);

    if (!proxy->is_set)
        return NULL;
    if (*name)
        return net_policy_allows_name(&settings->exceptions, name, endpoint->port) ? NULL : proxy;
    if (scope == NET_SCOPE_LOOPBACK || scope == NET_SCOPE_LINK_LOCAL)
        return NULL;
    return net_policy_allows_address(&settings->exceptions, endpoint) ? NULL : proxy;
}
