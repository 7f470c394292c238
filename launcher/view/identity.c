/*
 * Who the guest is. Accounts are read from the files that the guest itself will see, and not through the C library,
 * which would load modules and ask network services at every start.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "launcher/view/builder.h"
#include "policy/capability.h"
#include "policy/path_text.h"
#include "support/files.h"
#include "support/units.h"

#define LARGEST_ACCOUNT_FILE (16 * MIB)
#define DEFAULT_HOSTNAME "sandbox"
#define FALLBACK_USER_NAME "sandbox"

/* A line of /etc/passwd or /etc/group. */
struct account {
    char name[256];
    uint32_t id;
    uint32_t gid; /* of a user */
};

static bool read_accounts(const struct settings *settings, const char *file, struct buffer *content)
{
    const char *root = settings->rootfs ? settings->rootfs : "/";
    char path[PATH_MAX];
    struct stat status;

    return path_text_join(path, root, file) && lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           read_whole_file(path, LARGEST_ACCOUNT_FILE, content) == 0;
}

/* Looks for `name`, or if that is NULL for account->id. */
static bool find_account(const struct settings *settings, const char *file, const char *name, struct account *account)
{
    AUTO_BUFFER struct buffer content = { 0 };
    char *text = read_accounts(settings, file, &content) ? content.data : NULL;

    for (char *line; (line = next_line(&text));) {
        const char *fields[4] = { 0 };

        for (size_t index = 0; index < ARRAY_SIZE(fields); index++)
            fields[index] = strsep(&line, ":");
        if (!fields[3] || !isdigit((unsigned char)*fields[2]))
            continue;

        uint32_t id = (uint32_t)strtoul(fields[2], NULL, 10);
        if (name ? strcmp(fields[0], name) == 0 : id == account->id) {
            snprintf(account->name, sizeof(account->name), "%s", fields[0]);
            account->id = id;
            account->gid = (uint32_t)strtoul(fields[3], NULL, 10);
            return true;
        }
    }
    return false;
}

/* A number need not be listed. Returns whether the account is, or -1. */
static int look_up(const struct settings *settings, const char *file, const char *word, struct account *account,
                   struct error *error)
{
    uint64_t id;

    if (!isdigit((unsigned char)*word) && *word != '-')
        return find_account(settings, file, word, account)
                   ? 1
                   : error_set(error, "/%s has no %s; give a number", file, word);
    if (parse_count(word, UINT32_MAX - 1, &id, error) < 0)
        return -1;
    account->id = (uint32_t)id;
    return find_account(settings, file, NULL, account);
}

/* `text` is as -u takes it. Returns as look_up() does. */
static int look_up_user(const struct settings *settings, const char *text, struct account *user, struct error *error)
{
    AUTO_FREE char *copy = mem_strdup(text);
    if (!copy)
        return error_set(error, "out of memory");

    char *group_word = copy;
    int listed = look_up(settings, "etc/passwd", strsep(&group_word, ":"), user, error);
    struct account group = { .id = user->gid };

    if (listed < 0 || (group_word && look_up(settings, "etc/group", group_word, &group, error) < 0))
        return error_prefix(error, "bad -u %s", text);
    user->gid = group.id;
    return listed;
}

int plan_find_user(const struct settings *settings, const char *text, struct policy_identity *identity,
                   struct error *error)
{
    struct account user = { 0 };

    if (look_up_user(settings, text, &user, error) < 0)
        return -1;
    *identity = settings->policy.identity;
    identity->uid = user.id;
    identity->gid = user.gid;
    identity->group_count = 0;
    return 0;
}

static void take_caller(struct view_builder *builder, struct account *user)
{
    struct policy_identity *identity = &builder->policy->identity;
    const char *name = getenv("USER");

    user->id = identity->host_uid;
    builder->user_is_listed = find_account(builder->settings, "etc/passwd", NULL, user);
    if (!builder->user_is_listed && name && !strpbrk(name, ":\n") && strcmp(name, "root") != 0)
        snprintf(user->name, sizeof(user->name), "%s", name);
    user->gid = identity->host_gid;

    int count = getgroups(0, NULL);
    if (count <= 0)
        return;
    identity->groups = mem_alloc_array(count, sizeof(*identity->groups));
    builder->failed |= !identity->groups;
    count = identity->groups ? getgroups(count, identity->groups) : 0;
    identity->group_count = MAX(count, 0);
}

int view_choose_identity(struct view_builder *builder, struct error *error)
{
    struct policy_identity *identity = &builder->policy->identity;
    struct account user = { 0 };

    identity->host_uid = geteuid();
    identity->host_gid = getegid();

    int listed = builder->settings->user ? look_up_user(builder->settings, builder->settings->user, &user, error) : 0;
    if (listed < 0)
        return -1;
    builder->user_is_listed = listed;
    if (!builder->settings->user)
        take_caller(builder, &user);
    identity->uid = user.id;
    identity->gid = user.gid;
    snprintf(builder->user_name, sizeof(builder->user_name), "%s", user.name[0] ? user.name : FALLBACK_USER_NAME);

    identity->umask = umask(0);
    umask(identity->umask);
    identity->capabilities = capabilities_after(identity->added_capabilities, builder->settings->dropped_capabilities);
    identity->added_capabilities &= identity->capabilities;
    if (!identity->hostname && !(identity->hostname = mem_strdup(DEFAULT_HOSTNAME)))
        return error_set(error, "out of memory");
    return 0;
}

/* A caller whom only a directory service knows gets a line in /etc/passwd, since ssh, git and Python insist on one. */
void view_add_account(struct view_builder *builder)
{
    const struct policy_identity *identity = &builder->policy->identity;
    AUTO_BUFFER struct buffer accounts = { 0 };

    if (builder->user_is_listed || builder->settings->user ||
        !read_accounts(builder->settings, "etc/passwd", &accounts))
        return;
    if (accounts.size && accounts.data[accounts.size - 1] != '\n')
        buffer_append_char(&accounts, '\n');
    buffer_format(&accounts, "%s:x:%u:%u::%s:/bin/sh\n", builder->user_name, identity->uid, identity->gid,
                  builder->plan->home);
    builder->failed |= accounts.failed;
    view_add_file(builder, "/etc/passwd", buffer_text(&accounts), false);
}

static void add_stand_in(struct view_builder *builder, char *path, const char *text, uint32_t mode)
{
    if (access(path, F_OK) == 0)
        view_add(builder, (struct policy_mount){
                              .kind = POLICY_MOUNT_FILE, .guest_path = path, .text = (char *)text, .mode = mode });
}

/*
 * Scripts say sudo and su even when they are root already, and those need two files that are the host's secrets. A
 * guest root gets its own, in which no account has a password.
 */
void view_add_root_files(struct view_builder *builder)
{
    AUTO_BUFFER struct buffer accounts = { 0 };
    AUTO_BUFFER struct buffer shadow = { 0 };

    if (builder->policy->identity.uid != 0 || builder->settings->rootfs)
        return;
    char *text = read_accounts(builder->settings, "etc/passwd", &accounts) ? accounts.data : NULL;
    for (char *line; (line = next_line(&text));) {
        if (strchr(line, ':'))
            buffer_format(&shadow, "%s:*:::::::\n", strsep(&line, ":"));
    }
    builder->failed |= shadow.failed;
    add_stand_in(builder, "/etc/shadow", buffer_text(&shadow), 0600);
    add_stand_in(builder, "/etc/sudoers", "root ALL=(ALL:ALL) ALL\n@includedir /etc/sudoers.d\n", 0440);
}
