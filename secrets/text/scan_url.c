/* The secret parts of a URL: its password, a token that stands as its user or in its path, and some parameters. */
#include <ctype.h>

#include "secrets/text/scanner.h"

#define SCHEME_MAX 32

struct url {
    struct scanner *scanner;
    struct setting setting;
    bool is_suspect; /* whatever is not plain is secret */
};

static void add_part(struct url *url, struct slice part)
{
    if (slice_size(part))
        scanner_add(url->scanner, &url->setting, part);
}

static bool is_reference(const struct url *url, struct slice part)
{
    return slice_starts_with(part, "$") && value_is_no_credential(part) && !is_quoted_dollar(&url->setting, part);
}

/* People leave `@`, `/` and `#` in passwords unescaped, so the last `@` before any path or query of a host counts. */
static const char *find_at_sign(struct slice rest)
{
    const char *colon = skip_until(rest.start, rest.end, ":/?#"), *authority_end = colon;

    if (colon < rest.end && *colon == ':' && *rest.start != '[') {
        const char *after_port = skip_among(colon + 1, rest.end, DIGITS);
        bool is_port = after_port > colon + 1 && after_port - colon <= 6 &&
                       (after_port == rest.end || is_among(*after_port, "/?;,"));
        authority_end = is_port ? colon : skip_until(skip_until(colon, rest.end, "@"), rest.end, "?");
    }
    return memrchr(rest.start, '@', (size_t)(authority_end - rest.start));
}

/* Returns where the host starts. */
static const char *scan_user(struct url *url, struct slice rest)
{
    const char *at_sign = find_at_sign(rest);

    if (!at_sign)
        return rest.start;
    struct slice user = { rest.start, skip_until(rest.start, at_sign, ":") };
    struct slice password = { MIN(user.end + 1, at_sign), at_sign };
    if (slice_size(password) ? word_looks_random(user) : !is_reference(url, user) && !text_is_plain(user, false))
        add_part(url, user);
    if (!is_reference(url, password))
        add_part(url, password);
    return at_sign + 1;
}

static void scan_segments(struct url *url, struct slice path)
{
    struct slice previous = { path.start, path.start };
    bool is_in_hook = false;

    for (struct slice segment = previous; segment.end < path.end; previous = segment) {
        segment = (struct slice){ segment.end + 1, skip_until(segment.end + 1, path.end, "/") };
        bool is_conda_token = slice_equals(previous, slice_of("t", 1)) && word_looks_random(segment);
        bool is_odd = is_in_hook || (!is_reference(url, segment) && !text_is_plain(segment, false));
        if (word_is_token(segment) || is_conda_token || (url->is_suspect && is_odd))
            add_part(url, segment);
        is_in_hook |= slice_equals(segment, slice_of("webhooks", strlen("webhooks")));
    }
}

static void scan_parameters(struct url *url, struct slice query)
{
    for (const char *at = query.start; at < query.end;) {
        struct slice name = { at + 1, skip_until(at + 1, query.end, "=&;") };
        bool has_value = name.end < query.end && *name.end == '=';
        struct slice value = { has_value ? name.end + 1 : name.start, skip_until(name.end, query.end, "&;") };
        bool is_named = has_value && (key_is_credential(name) || key_may_be_credential(name) ||
                                      slice_equals(name, slice_of("sig", strlen("sig"))));
        if (!value_is_no_credential(value) &&
            (is_named || word_is_token(value) || (url->is_suspect && !text_is_plain(value, false))))
            add_part(url, value);
        at = value.end;
    }
}

static const char *find_end(const char *at, const char *line_end)
{
    for (; at < line_end && !is_among(*at, BLANKS LINE_ENDS "\"'<>"); at++) {
        /* A list of URLs. */
        struct slice next = slice_of(at, MIN((size_t)(line_end - at), strlen(",https://")));
        if (is_among(*at, ",|") && slice_find(next, "://"))
            break;
    }
    return at;
}

const char *scan_url(struct scanner *scanner, const struct setting *setting, struct slice line, const char *mark)
{
    struct slice whole = { mark, find_end(mark + strlen("://"), line.end) };

    while (whole.start > line.start && mark - whole.start < SCHEME_MAX && isalnum((uint8_t)whole.start[-1]))
        whole.start--;
    while (!setting && whole.end > mark + strlen("://") && is_among(whole.end[-1], ",;])}"))
        whole.end--;
    struct url url = { scanner, setting ? *setting : (struct setting){ .value = whole },
                       .is_suspect = setting != NULL };
    const char *host = scan_user(&url, (struct slice){ mark + strlen("://"), whole.end });
    const char *path = skip_until(host, whole.end, "/?;#"), *query = skip_until(path, whole.end, "?;#");
    const char *equals = skip_until(path, query, "=");

    /* npm writes a setting for one registry as "URL:name=value". */
    if (equals < query && memrchr(path, ':', (size_t)(equals - path)))
        query = memrchr(path, ':', (size_t)(equals - path));
    scan_segments(&url, (struct slice){ path, query });
    scan_parameters(&url, (struct slice){ query, whole.end });
    return whole.end;
}
