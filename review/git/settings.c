#include "review/git/settings.h"

#include "policy/path_text.h"
#include "review/git/bytes.h"
#include "support/git_config.h"

struct search {
    const char *section, *key;
    struct buffer *value;
};

static void match(void *context, const struct git_setting *setting)
{
    const struct search *search = context;

    if (strcmp(setting->section, search->section) != 0 || strcmp(setting->key, search->key) != 0)
        return;
    buffer_truncate(search->value, 0);
    buffer_append_text(search->value, setting->value ?: "true");
}

void git_read_setting(struct git_dir *dir, enum git_side side, const char *section, const char *key,
                      struct buffer *value)
{
    AUTO_BUFFER struct buffer config = { 0 };

    buffer_truncate(value, 0);
    git_read(dir, side, "config", &config);
    git_fail(dir, git_config_parse(buffer_text(&config), match, &(struct search){ section, key, value }));
}

static bool is_set_to(struct git_dir *dir, enum git_side side, const char *section, const char *key, const char *wanted)
{
    AUTO_BUFFER struct buffer value = { 0 };

    git_read_setting(dir, side, section, key, &value);
    return wanted ? strcmp(buffer_text(&value), wanted) == 0 : value.size > 0;
}

struct git_format git_format_on(struct git_dir *repository, enum git_side side)
{
    return (struct git_format){
        is_set_to(repository, side, "extensions", "objectformat", "sha256") ? GIT_SHA256_BYTES : GIT_SHA1_BYTES,
        is_set_to(repository, side, "extensions", "refstorage", "reftable"),
        is_set_to(repository, side, "remote", "promisor", "true") ||
            is_set_to(repository, side, "extensions", "partialclone", NULL),
    };
}

struct git_format git_format_of(struct git_dir *repository)
{
    return git_format_on(repository, repository->is_on_host ? GIT_HOST : GIT_GUEST);
}

enum value_kind {
    ANY,
    PLACE,    /* a URL, a path or a remote's name, which starts no helper program */
    WORKTREE, /* of a submodule, within the workspace */
};

static const struct {
    const char *name; /* "*" stands for a subsection */
    enum value_kind kind;
    const char *values; /* if only some are harmless */
} harmless[] = {
    { "core.repositoryformatversion", ANY, "0|1" },
    { "core.bare", ANY, "false" },
    { "core.filemode" },
    { "core.symlinks" },
    { "core.ignorecase" },
    { "core.logallrefupdates" },
    { "core.precomposeunicode" },
    { "core.autocrlf" },
    { "core.eol" },
    { "core.worktree", WORKTREE },
    { "extensions.objectformat", ANY, "sha1|sha256" },
    { "extensions.refstorage", ANY, "files|reftable" },
    { "user.name" },
    { "user.email" },
    { "init.defaultbranch" },
    { "commit.gpgsign", ANY, "false" },
    { "pull.rebase", ANY, "true|false" },
    { "lfs.repositoryformatversion" },
    { "remote.*.url", PLACE },
    { "remote.*.pushurl", PLACE },
    { "remote.*.fetch" },
    { "remote.*.tagopt", ANY, "--tags|--no-tags" },
    { "remote.*.promisor" },
    { "remote.*.partialclonefilter" },
    { "branch.*.remote", PLACE },
    { "branch.*.merge" },
    { "branch.*.rebase", ANY, "true|false" },
    { "submodule.active" },
    { "submodule.*.active" },
    { "submodule.*.url", PLACE },
};

static bool is_plain_place(const char *value)
{
    static const char *const schemes[] = { "https://", "http://", "ssh://", "git://", "file://" };
    bool is_known = !strstr(value, "://");

    for (size_t index = 0; index < ARRAY_SIZE(schemes); index++)
        is_known |= after_prefix(value, schemes[index]) != NULL;
    return is_known && *value != '-' && !strstr(value, "::") && !strstr(value, "//-") && !strpbrk(value, "\r\n");
}

static bool is_harmless(const struct git_dir *dir, const struct git_setting *setting)
{
    AUTO_BUFFER struct buffer name = { 0 };
    const char *value = setting->value ?: "true";
    char top[PATH_MAX];

    buffer_format(&name, "%s.%s%s", setting->section, setting->subsection ? "*." : "", setting->key);
    for (size_t index = 0; index < ARRAY_SIZE(harmless); index++) {
        if (strcmp(harmless[index].name, buffer_text(&name)) != 0)
            continue;
        if (harmless[index].kind == WORKTREE)
            return dir->top && path_text_join(top, dir->location, value) && strcmp(top, dir->top) == 0;
        if (harmless[index].kind == PLACE)
            return is_plain_place(value);
        return !harmless[index].values || choice_index(harmless[index].values, value) >= 0;
    }
    return false;
}

struct sieve {
    const struct git_dir *dir;
    struct git_config kept;
    bool is_whole;
};

static void sift(void *context, const struct git_setting *setting)
{
    struct sieve *sieve = context;
    struct git_setting kept = *setting;
    AUTO_BUFFER struct buffer top = { 0 };

    if (!is_harmless(sieve->dir, setting)) {
        sieve->is_whole = false;
        return;
    }
    /* It is spelt anew, since the guest's path may lead through a link and out again. */
    if (strcmp(setting->key, "worktree") == 0) {
        git_relative_path(sieve->dir->location, sieve->dir->top, &top);
        kept.value = buffer_text(&top);
    }
    git_config_set(&sieve->kept, &kept, 0);
    sieve->kept.failed |= top.failed;
}

bool git_harmless_settings(struct git_dir *repository, struct buffer *config)
{
    AUTO_BUFFER struct buffer text = { 0 };
    struct sieve sieve = { repository, .is_whole = true };

    git_read(repository, GIT_GUEST, "config", &text);
    git_fail(repository, git_config_parse(buffer_text(&text), sift, &sieve));
    git_config_finish(&sieve.kept, config);
    git_fail(repository, config->failed ? -ENOMEM : 0);
    return sieve.is_whole;
}
