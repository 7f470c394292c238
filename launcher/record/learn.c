#include "launcher/record/learn.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "policy/path_text.h"
#include "settings/policy_file.h"
#include "settings/table.h"

#define MOST_NETWORK_TARGETS 4096

/* What the run itself decides, and what belongs to one run rather than to a policy. Any other setting is kept. */
static const char *const not_carried_over[] = {
    "workspace-mode", "read-only", "volume", "network",     "allow-net", "publish", "env",        "name",   "rm",
    "result",         "audit",     "quiet",  "interactive", "tty",       "trace",   "trace-file", "inject", NULL,
};

static void note_path(struct learner *learner, const struct policy *policy, const char *path, bool is_write)
{
    const struct policy_mount *mount = policy_mount_of(policy, path);
    char normal[PATH_MAX];

    if (!learner->uses) {
        learner->uses = mem_alloc_array(policy->mount_count, sizeof(*learner->uses));
        learner->use_count = learner->uses ? policy->mount_count : 0;
    }
    learner->failed |= !learner->uses;
    if (!mount || !learner->uses || !path_text_join(normal, "/", path) || !path_text_beneath(normal, mount->guest_path))
        return;

    struct mount_use *use = &learner->uses[mount - policy->mounts];
    use->is_used = true;
    use->is_written |= is_write;
    /* A write needs its folder, and the next run will not use quite the same files, so the unit is a folder. */
    if (strcmp(normal, mount->guest_path) != 0)
        path_text_go_up(normal);
    if (!use->common_path)
        learner->failed |= !(use->common_path = mem_strdup(normal));
    while (use->common_path && !path_text_beneath(normal, use->common_path))
        path_text_go_up(use->common_path);
}

static void note_text(struct learner *learner, json_t **set, const char *text)
{
    if (!*set)
        *set = json_object();
    if (json_object_size(*set) < MOST_NETWORK_TARGETS)
        json_object_set_new(*set, text, json_null());
    learner->failed |= !*set;
}

void learner_take(struct learner *learner, const struct settings *settings, const struct event *event)
{
    const struct policy *policy = &settings->policy;

    if (event->kind == EVENT_OPEN || event->kind == EVENT_EXEC)
        note_path(learner, policy, event->target, false);
    else if (event->kind == EVENT_WRITE || event->kind == EVENT_UNLINK || event->kind == EVENT_RENAME)
        note_path(learner, policy, event->target, true);
    else if (event->kind == EVENT_CONNECT && strcmp(event->detail, "unix") == 0)
        note_path(learner, policy, event->target, true);
    else if (event->kind == EVENT_CONNECT)
        note_text(learner, &learner->connected, event->target);
    else if (event->kind == EVENT_LISTEN && strrchr(event->target, ':'))
        note_text(learner, &learner->listened, strrchr(event->target, ':') + 1);
    if (event->kind == EVENT_RENAME)
        note_path(learner, policy, event->detail, true);
}

/* Until finish_lists(), a list is an object, which keeps each text once and in order. */
static void add_to_list(json_t *policy, const char *key, const char *text)
{
    json_object_set_new_nocheck(json_ensure_member(policy, key, json_object), text, json_from_text(text));
}

static void finish_lists(json_t *policy)
{
    for (void *entry = json_object_iter(policy); entry; entry = json_object_iter_next(policy, entry)) {
        json_t *set = json_object_iter_value(entry);
        json_t *list = json_is_object(set) ? json_array() : NULL;

        if (!list)
            continue;
        for (void *member = json_object_iter(set); member; member = json_object_iter_next(set, member))
            json_array_append(list, json_object_iter_value(member));
        json_object_iter_set_new(policy, entry, list);
    }
}

/* The guest may have made the folder that it used, so this goes up until the host has it, and by no link. */
static void add_volume(json_t *policy, const struct policy_mount *mount, const struct mount_use *use)
{
    AUTO_BUFFER struct buffer text = { 0 };
    char guest_path[PATH_MAX], host_path[PATH_MAX], real[PATH_MAX];

    strcpy(guest_path, use->common_path && !use->is_written ? use->common_path : mount->guest_path);
    while (path_text_join(host_path, mount->host_path, path_text_beneath(guest_path, mount->guest_path)) &&
           strcmp(guest_path, mount->guest_path) != 0 &&
           (!realpath(host_path, real) || strcmp(real, host_path) != 0 || strchr(guest_path, ':')))
        path_text_go_up(guest_path);
    buffer_format(&text, "%s:%s:%s", host_path, guest_path, use->is_written ? "rw" : "ro");
    add_to_list(policy, "volume", buffer_text(&text));
}

static void add_files(json_t *policy, const struct learner *learner, const struct settings *settings)
{
    bool wrote_workspace = false, wrote_root = false;

    for (size_t index = 0; index < learner->use_count; index++) {
        const struct policy_mount *mount = &settings->policy.mounts[index];
        const struct mount_use *use = &learner->uses[index];
        bool is_host = mount->kind == POLICY_MOUNT_HOST || mount->kind == POLICY_MOUNT_SOCKET;

        if (mount->origin == POLICY_ORIGIN_WORKSPACE || mount->origin == POLICY_ORIGIN_GIT_DIRECTORY)
            wrote_workspace |= use->is_written;
        else if (mount->origin == POLICY_ORIGIN_VOLUME && is_host && use->is_used)
            add_volume(policy, mount, use);
        else if (mount->origin < POLICY_ORIGIN_HOME && (is_host || index == 0 || mount->kind == POLICY_MOUNT_FILE))
            wrote_root |= use->is_written;
    }

    const char *mode = settings->workspace_mode == WORKSPACE_WRITE ? "write" : "hold";
    if (!wrote_workspace)
        mode = settings->workspace_mode == WORKSPACE_NONE ? "none" : "read";
    json_object_set_new(policy, "workspace_mode", json_string(mode));
    json_object_set_new(policy, "read_only", json_boolean(!wrote_root));
}

/* A guest chose the text, so it must be one exact host, and one that this run was granted. */
static bool was_granted(const struct net_policy *net, const char *target)
{
    struct net_grant grant;

    if (net_grant_parse(target, &grant) || grant.kind == NET_GRANT_DOMAIN || strchr(target, '/'))
        return false;
    return grant.kind != NET_GRANT_NAME || net_policy_allows_name(net, grant.name, grant.port);
}

/* A name that resolves inward works only beside a grant of its address, which the guest never sees. */
static void keep_address_grants(json_t *policy, const struct settings *settings)
{
    for (size_t index = 0; index < settings->given_count; index++) {
        const struct given_flag *given = &settings->given[index];
        struct net_grant grant;

        if (strcmp(given->flag->name, "allow-net") == 0 && !net_grant_parse(given->value, &grant) &&
            grant.kind == NET_GRANT_BLOCK &&
            !net_policy_allows_resolved(&(struct net_policy){ 0 }, "",
                                        &(struct net_endpoint){ .address = grant.address }))
            add_to_list(policy, "allow_net", given->value);
    }
}

static void add_network(json_t *policy, const struct learner *learner, const struct settings *settings)
{
    bool used_a_name = false;
    struct net_grant grant;

    for (void *entry = json_object_iter(learner->connected); entry;
         entry = json_object_iter_next(learner->connected, entry)) {
        const char *target = json_object_iter_key(entry);

        if (!was_granted(&settings->policy.net, target))
            continue;
        add_to_list(policy, "allow_net", target);
        used_a_name |= !net_grant_parse(target, &grant) && grant.kind == NET_GRANT_NAME;
    }
    if (used_a_name)
        keep_address_grants(policy, settings);
}

static bool is_listened_on(const struct learner *learner, const char *publication)
{
    const char *port = strrchr(publication, ':') ? strrchr(publication, ':') + 1 : publication;

    return json_object_getn(learner->listened, port, strcspn(port, "/"));
}

static void carry_over(json_t *policy, const struct learner *learner, const struct given_flag *given)
{
    const struct flag *flag = given->flag;
    char key[LONGEST_POLICY_KEY];

    policy_file_key(flag, key);
    if (strcmp(flag->name, "env") == 0) {
        AUTO_FREE char *name = mem_strndup(given->value, strcspn(given->value, "="));

        /* The value may be a secret, so the policy takes it from whoever runs it. */
        add_to_list(policy, key, name ? name : "");
    } else if (strcmp(flag->name, "publish") == 0 && is_listened_on(learner, given->value)) {
        add_to_list(policy, key, given->value);
    } else if (flag->flag_only || is_one_of(flag->name, not_carried_over)) {
        return;
    } else if (flag->type == FLAG_LIST) {
        add_to_list(policy, key, given->value);
    } else {
        json_object_set_new(policy, key,
                            flag->type == FLAG_SWITCH ? json_boolean(strcmp(given->value, "true") == 0)
                                                      : json_from_text(given->value));
    }
}

json_t *learner_policy(const struct learner *learner, const struct settings *settings, json_t *refused)
{
    AUTO_JSON json_t *policy = json_pack("{si}", "version", POLICY_FILE_VERSION);

    add_files(policy, learner, settings);
    add_network(policy, learner, settings);
    for (size_t index = 0; index < settings->given_count; index++)
        carry_over(policy, learner, &settings->given[index]);
    finish_lists(policy);
    return json_object_set_new(policy, "refused", refused) < 0 || learner->failed ? NULL : TAKE(policy);
}

void learner_free(struct learner *learner)
{
    for (size_t index = 0; index < learner->use_count; index++)
        mem_free(learner->uses[index].common_path);
    mem_free(learner->uses);
    json_decref(learner->connected);
    json_decref(learner->listened);
    *learner = (struct learner){ 0 };
}
