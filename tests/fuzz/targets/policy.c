/*
 * A policy file, and through it the value of every flag; and the same text as a seccomp profile. What comes of it is
 * packed for each confined process, which must get its own part and no more.
 */
#include <string.h>

#include "cli/options/invocation.h"
#include "policy/pack.h"
#include "settings/seccomp_profile.h"
#include "tests/fuzz/fuzz.h"

struct packed {
    const struct policy *policy;
    enum policy_reader reader;
};

static void pack(struct parcel *parcel, const void *config)
{
    struct packed *copy = PARCEL_COPY(parcel, (const struct packed *)config, 1);

    policy_pack(parcel, &copy->policy, copy->reader);
}

/* The receiver has none of our memory, so a pointer that is not NULL must lead into the parcel. */
static void require_copy(const struct parcel *parcel, const void *copy, const void *original, size_t size,
                         bool is_given)
{
    if (!is_given || !original || size == 0)
        REQUIRE(!copy);
    else
        REQUIRE((uintptr_t)copy - (uintptr_t)parcel->bytes.data < parcel->bytes.size && !memcmp(copy, original, size));
}

static void require_text(const struct parcel *parcel, const char *copy, const char *original, bool is_given)
{
    require_copy(parcel, copy, original, original ? strlen(original) + 1 : 0, is_given);
}

#define REQUIRE_ITEMS(items, count, is_given) \
    require_copy(&parcel, copy->items, policy->items, policy->count * sizeof *policy->items, is_given)

static void check_packed(const struct policy *policy, enum policy_reader reader)
{
    bool is_sentry = reader == POLICY_FOR_SENTRY, has_files = reader == POLICY_FOR_FILE_GOFER;
    CLEANUP(parcel_free) struct parcel parcel;

    REQUIRE(parcel_pack(&parcel, pack, &(struct packed){ policy, reader }) == 0);
    const struct policy *copy = ((const struct packed *)parcel_open(parcel.bytes.data))->policy;

    REQUIRE(copy->mount_count == policy->mount_count);
    for (size_t i = 0; i < policy->mount_count; i++) {
        const struct policy_mount *mount = &policy->mounts[i];

        require_text(&parcel, copy->mounts[i].guest_path, mount->guest_path, true);
        require_text(&parcel, copy->mounts[i].host_path, mount->host_path,
                     has_files || mount->kind == POLICY_MOUNT_SOCKET);
        require_text(&parcel, copy->mounts[i].text, mount->text, is_sentry);
    }
    REQUIRE(copy->hide_count == (has_files ? policy->hide_count : 0));
    for (size_t i = 0; i < copy->hide_count; i++)
        require_text(&parcel, copy->hides[i].pattern, policy->hides[i].pattern, true);
    REQUIRE(copy->show_count == (has_files ? policy->show_count : 0));
    for (size_t i = 0; i < copy->show_count; i++)
        require_text(&parcel, copy->shows[i], policy->shows[i], true);
    require_text(&parcel, copy->identity.hostname, policy->identity.hostname, is_sentry);
    require_copy(&parcel, copy->seccomp_program, policy->seccomp_program, policy->seccomp_program_size, is_sentry);
    REQUIRE_ITEMS(net.grants, net.grant_count, !has_files);
    REQUIRE_ITEMS(net.hosts, net.host_count, !has_files);
    REQUIRE_ITEMS(net.name_servers, net.name_server_count, reader == POLICY_FOR_NET_GOFER);
    REQUIRE_ITEMS(net.publications, net.publication_count, reader == POLICY_FOR_NET_GOFER);
}

void fuzz_set_up(void)
{
    scratch_write_text("folder/variables", "A=1\n");
}

void fuzz_one(const uint8_t *data, size_t size)
{
    struct error error = { "" };
    struct settings settings;

    scratch_write("policy", data, size);
    settings_init(&settings);
    if (settings_parse(&settings, (char *[]){ "--policy=policy", NULL }, &error) < 0)
        REQUIRE(strstr(error.message, "policy"));

    error.message[0] = '\0';
    REQUIRE(seccomp_profile_compile(&settings.policy, "policy", &error) == 0 || error.message[0]);

    /* As launcher/view/ would, but for their paths. */
    for (size_t i = 0; i < settings.hides.count; i++)
        REQUIRE(policy_add_hide(&settings.policy, POLICY_HIDE_FLAG, false, settings.hides.items[i]) == 0);
    for (size_t i = 0; i < settings.shows.count; i++)
        REQUIRE(policy_add_show(&settings.policy, settings.shows.items[i]) == 0);
    check_packed(&settings.policy, size % (POLICY_FOR_NET_GOFER + 1));
    settings_free(&settings);
}
