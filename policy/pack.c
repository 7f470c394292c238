#include "policy/pack.h"

void net_policy_pack(struct parcel *parcel, struct net_policy *net)
{
    PARCEL_FOLLOW(parcel, net->grants, net->grant_count);
    PARCEL_FOLLOW(parcel, net->hosts, net->host_count);
    PARCEL_FOLLOW(parcel, net->name_servers, net->name_server_count);
    PARCEL_FOLLOW(parcel, net->resolv_conf, 1);
    PARCEL_FOLLOW(parcel, net->publications, net->publication_count);
}

static void pack_mount(struct parcel *parcel, struct policy_mount *mount, enum policy_reader reader)
{
    bool has_sockets = mount->kind == POLICY_MOUNT_SOCKET || mount->shares_sockets;

    if (reader != POLICY_FOR_FILE_GOFER && !has_sockets)
        mount->host_path = NULL;
    if (reader != POLICY_FOR_SENTRY)
        mount->text = NULL;
    parcel_follow_text(parcel, &mount->guest_path);
    parcel_follow_text(parcel, &mount->host_path);
    parcel_follow_text(parcel, &mount->text);
}

static void withhold(struct policy *policy, enum policy_reader reader)
{
    policy->hide_index = policy->show_index = (struct glob_set){ 0 };
    if (reader != POLICY_FOR_SENTRY) {
        policy->identity = (struct policy_identity){ 0 };
        policy->restriction_count = policy->seccomp_program_size = 0;
    }
    if (reader == POLICY_FOR_FILE_GOFER) {
        policy->net = (struct net_policy){ 0 };
    } else {
        policy->hide_count = policy->show_count = policy->linked_credential_count = policy->guest_content_count = 0;
        policy->spill_directory = NULL;
    }
    if (reader != POLICY_FOR_NET_GOFER) {
        policy->net.name_server_count = policy->net.publication_count = 0;
        policy->net.resolv_conf = NULL;
    }
}

void policy_pack(struct parcel *parcel, const struct policy **pointer, enum policy_reader reader)
{
    struct policy *policy = PARCEL_FOLLOW(parcel, *pointer, 1);

    if (!policy)
        return;
    withhold(policy, reader);

    struct policy_mount *mounts = PARCEL_FOLLOW(parcel, policy->mounts, policy->mount_count);
    for (size_t i = 0; mounts && i < policy->mount_count; i++)
        pack_mount(parcel, &mounts[i], reader);
    struct policy_restriction *restrictions = PARCEL_FOLLOW(parcel, policy->restrictions, policy->restriction_count);
    for (size_t i = 0; restrictions && i < policy->restriction_count; i++)
        parcel_follow_text(parcel, &restrictions[i].guest_path);
    struct policy_hide *hides = PARCEL_FOLLOW(parcel, policy->hides, policy->hide_count);
    for (size_t i = 0; hides && i < policy->hide_count; i++)
        parcel_follow_text(parcel, &hides[i].pattern);
    char **shows = PARCEL_FOLLOW(parcel, policy->shows, policy->show_count);
    for (size_t i = 0; shows && i < policy->show_count; i++)
        parcel_follow_text(parcel, &shows[i]);

    PARCEL_FOLLOW(parcel, policy->linked_credentials, policy->linked_credential_count);
    PARCEL_FOLLOW(parcel, policy->guest_contents, policy->guest_content_count);
    PARCEL_FOLLOW(parcel, policy->identity.groups, policy->identity.group_count);
    parcel_follow_text(parcel, &policy->identity.hostname);
    parcel_follow_text(parcel, &policy->spill_directory);
    parcel_link(parcel, &policy->seccomp_program,
                parcel_copy(parcel, policy->seccomp_program, policy->seccomp_program_size));
    net_policy_pack(parcel, &policy->net);
}

int policy_index(struct policy *policy)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < policy->hide_count; i++)
        result = glob_set_add(&policy->hide_index, policy->hides[i].pattern, policy->hides[i].is_glob, i);
    for (size_t i = 0; result == 0 && i < policy->show_count; i++)
        result = glob_set_add(&policy->show_index, policy->shows[i], true, i);
    return result;
}
