/*
 * What only agentsentry offers: egress by name, and an audit log. The runtime's arguments, which are the host
 * administrator's, set the bounds. An annotation, which anyone who starts a container can write, only narrows them.
 */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/oci/bundle.h"
#include "support/files.h"

#define RESOLV_CONF_MAX_BYTES (64 * KIB)
#define ANNOTATION_PREFIX "agentsentry."
#define ALLOW_NET_ANNOTATION ANNOTATION_PREFIX "allow-net"

/* Unlike the other security options, this one is about the host. */
static bool accepts_missing_layers(const struct given_flag *given)
{
    return strcmp(given->flag->name, "security-opt") == 0 && after_prefix(given->value, "outer-layers");
}

static int apply_runtime_options(struct settings *settings, const struct invocation *call, struct error *error)
{
    static const char *const usable[] = { "policy",  "allow-net", "add-host",     "dns",        "net-rate",
                                          "timeout", "platform",  "no-fast-path", "on-finding", NULL };

    if (invocation_apply(call, settings, error) < 0)
        return -1;
    for (size_t i = 0; i < settings->given_count; i++) {
        const char *name = settings->given[i].flag->name;
        if (!is_one_of(name, usable) && !accepts_missing_layers(&settings->given[i]))
            return error_set(error, "a container takes its %s from the engine; leave it out of the policy", name);
    }
    return 0;
}

static bool grant_includes(const struct net_grant *outer, const struct net_grant *inner)
{
    if (outer->port && outer->port != inner->port)
        return false;
    switch (inner->kind) {
    case NET_GRANT_NAME:
        return net_grant_covers_name(outer, inner->name, inner->port);
    case NET_GRANT_DOMAIN:
        return outer->kind == NET_GRANT_DOMAIN &&
               (strcmp(outer->name, inner->name) == 0 || net_grant_covers_name(outer, inner->name, inner->port));
    case NET_GRANT_BLOCK:
        return outer->kind == NET_GRANT_BLOCK && outer->prefix <= inner->prefix &&
               net_grant_covers_address(outer,
                                        &(struct net_endpoint){ .address = inner->address, .port = inner->port });
    default:
        return outer->kind == inner->kind;
    }
}

static bool is_within(const struct net_policy *bounds, const struct net_grant *grant)
{
    bool is_included = bounds->host_network;

    for (size_t i = 0; i < bounds->grant_count; i++)
        is_included |= grant_includes(&bounds->grants[i], grant);
    return is_included;
}

/* `list` has commas between its grants, and may be empty. */
static int narrow_network(struct net_policy *policy, const char *list, struct error *error)
{
    CLEANUP(net_policy_destroy) struct net_policy narrowed = { 0 };
    AUTO_FREE char *copy = mem_strdup(list);
    char *position;

    if (!copy)
        return error_set(error, "out of memory");
    for (const char *text = strtok_r(copy, ", ", &position); text; text = strtok_r(NULL, ", ", &position)) {
        const char *mistake = net_policy_add_grant(&narrowed, text);
        if (mistake)
            return error_set(error, "annotation " ALLOW_NET_ANNOTATION ": %s: %s", text, mistake);
        if (!is_within(policy, &narrowed.grants[narrowed.grant_count - 1]))
            return error_set(error,
                             "annotation " ALLOW_NET_ANNOTATION
                             " can only narrow, and the runtime's arguments do not grant %s",
                             text);
    }
    struct net_grant *wider = policy->grants;
    policy->grants = narrowed.grants;
    policy->grant_count = narrowed.grant_count;
    policy->host_network = false;
    narrowed.grants = wider;
    return 0;
}

static int apply_annotations(struct bundle *bundle, struct error *error)
{
    const char *key;
    json_t *value;

    json_object_foreach(json_object_get(bundle->config, "annotations"), key, value)
    {
        if (!after_prefix(key, ANNOTATION_PREFIX))
            continue;
        if (strcmp(key, ALLOW_NET_ANNOTATION) != 0 || !json_is_string(value))
            return error_set(error, "unknown annotation %s; ours is " ALLOW_NET_ANNOTATION ", with a string", key);
        if (narrow_network(&bundle->settings.policy.net, json_string_value(value), error) < 0)
            return -1;
    }
    return 0;
}

static int choose_audit_file(struct settings *settings, const struct invocation *call, struct error *error)
{
    const char *folder = call->audit_dir;
    char resolved[PATH_MAX];

    int result = make_folders(folder, 0700);
    if (result < 0 || !realpath(folder, resolved))
        return error_set_errno(error, result < 0 ? result : errno, "cannot use --audit-dir %s", folder);
    settings->audit_file = mem_format("%s/%s.jsonl", resolved, call->id);
    settings->policy.audit = true;
    if (!settings->audit_file || policy_add_hide(&settings->policy, POLICY_HIDE_OWN_FILE, false, resolved) < 0)
        return error_set(error, "out of memory");
    return 0;
}

int bundle_read_grants(struct bundle *bundle, const struct invocation *call, struct error *error)
{
    struct settings *settings = &bundle->settings;
    struct net_policy *net = &settings->policy.net;

    if (apply_runtime_options(settings, call, error) < 0)
        return -1;
    /* Standard error is the container's. */
    settings->quiet = true;
    net->container = true;
    net->host_network = net->grant_count == 0;
    if (call->audit_dir && choose_audit_file(settings, call, error) < 0)
        return -1;
    return apply_annotations(bundle, error);
}

/*
 * Only a file that the engine mounts counts: the image's own could point a granted name anywhere. It is read once,
 * since a guest can write to it.
 */
void bundle_read_name_servers(struct bundle *bundle)
{
    struct net_policy *net = &bundle->settings.policy.net;
    const struct policy_mount *mount = policy_mount_of(&bundle->settings.policy, RESOLV_CONF_PATH);
    AUTO_BUFFER struct buffer text = { 0 };

    if (net->host_network || mount->kind != POLICY_MOUNT_HOST || !mount->is_file ||
        read_whole_file(mount->host_path, RESOLV_CONF_MAX_BYTES, &text) < 0)
        return;
    net->resolv_conf = NEW(struct resolv_conf);
    if (net->resolv_conf)
        resolv_conf_parse(net->resolv_conf, buffer_text(&text), NULL, NULL);
}
