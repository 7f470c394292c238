#include "secrets/names.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>

#include "policy/path_text.h"

/* A pattern is in lower case, and has `*` at its start, its end, both, or once within. The first that matches decides.
 */
struct rule {
    const char *pattern;
    size_t length;
    enum treatment treatment;
    const char *folder; /* how the path of its folder must end, or NULL */
};

#define RULE(text, ...)                     \
    {                                       \
        text, sizeof(text) - 1, __VA_ARGS__ \
    }

static const struct rule variable_files[] = {
    RULE(".env", TREAT_ENV),      RULE(".env.*", TREAT_ENV),    RULE(".env-*", TREAT_ENV),
    RULE(".env_*", TREAT_ENV),    RULE(".envrc*", TREAT_ENV),   RULE(".dev.vars*", TREAT_ENV),
    RULE(".flaskenv", TREAT_ENV), RULE(".renviron", TREAT_ENV), RULE(".secrets", TREAT_ENV),
};

static const struct rule rules[] = {
    RULE("*.env", TREAT_ENV),
    RULE("*.env.*", TREAT_ENV),
    RULE("env.local", TREAT_ENV),
    RULE("secrets.sh", TREAT_ENV),
    RULE(".django", TREAT_ENV),
    RULE(".postgres", TREAT_ENV),

    RULE("secrets.y*ml", TREAT_SECRETS),
    RULE("secrets.json", TREAT_SECRETS),
    RULE("secrets.toml", TREAT_SECRETS),
    RULE("secrets.ini", TREAT_SECRETS),
    RULE("secrets.properties", TREAT_SECRETS),
    RULE(".secrets.*", TREAT_SECRETS),
    RULE("secret*.tfvars", TREAT_SECRETS),
    RULE("auth.json", TREAT_SECRETS),
    RULE("local.settings.json", TREAT_SECRETS),
    RULE("config", TREAT_SECRETS, ".bundle"),
    RULE("state", TREAT_SECRETS, "conda-meta"),

    RULE("*npmrc", TREAT_SETTINGS),
    RULE(".yarnrc*", TREAT_SETTINGS),
    RULE("*bunfig.toml", TREAT_SETTINGS),
    RULE(".pypirc", TREAT_SETTINGS),
    RULE("pip.conf", TREAT_SETTINGS),
    RULE("pip.ini", TREAT_SETTINGS),
    RULE("uv.toml", TREAT_SETTINGS),
    RULE("auth.toml", TREAT_SETTINGS),
    RULE("*condarc", TREAT_SETTINGS),
    RULE(".mambarc", TREAT_SETTINGS),
    RULE("urls*", TREAT_LOG, "/pkgs"),
    RULE("history", TREAT_LOG, "conda-meta"),
    RULE("*gemrc", TREAT_SETTINGS),
    RULE("config*", TREAT_SETTINGS, ".cargo"),
    RULE("credentials*", TREAT_SETTINGS, ".cargo"),
    RULE("nuget.config", TREAT_SETTINGS),
    RULE("settings.xml", TREAT_SETTINGS),
    RULE("gradle.properties", TREAT_SETTINGS),
    RULE("local.properties", TREAT_SETTINGS),
    RULE("key*.properties", TREAT_SETTINGS),
    RULE("sentry.properties", TREAT_SETTINGS),
    RULE(".sentryclirc", TREAT_SETTINGS),
    RULE("*netrc", TREAT_SETTINGS),
    RULE(".curlrc", TREAT_SETTINGS),
    RULE(".wgetrc", TREAT_SETTINGS),
    RULE(".git-credentials", TREAT_SETTINGS),
    RULE(".gitconfig*", TREAT_SETTINGS),
    RULE(".lfsconfig", TREAT_SETTINGS),
    RULE("config", TREAT_SETTINGS, ".git"),
    RULE("config", TREAT_SETTINGS, ".bare"),
    RULE("hgrc", TREAT_SETTINGS, ".hg"),
    RULE(".my.cnf", TREAT_SETTINGS),
    RULE(".s3cfg", TREAT_SETTINGS),
    RULE(".boto", TREAT_SETTINGS),
    RULE(".dockercfg", TREAT_SETTINGS),
    RULE("config.json", TREAT_SETTINGS, ".docker"),
    RULE("config", TREAT_SETTINGS, ".kube"),
    RULE("kubeconfig", TREAT_SETTINGS),
    RULE("kubeconfig.y*ml", TREAT_SETTINGS),
    RULE("*.kubeconfig", TREAT_SETTINGS),
    RULE("credentials", TREAT_ANY_SETTINGS),
    RULE("*credentials.json", TREAT_SETTINGS),
    RULE("credentials.y*ml", TREAT_SETTINGS),
    RULE("client_secret*.json", TREAT_SETTINGS),
    RULE("token.json", TREAT_ANY_SETTINGS),
    RULE(".terraformrc", TREAT_SETTINGS),
    RULE("*.tfvars", TREAT_SETTINGS),
    RULE("*.tfvars.json", TREAT_SETTINGS),
    RULE("*.tfstate", TREAT_SETTINGS),
    RULE("*mcp.json", TREAT_SETTINGS),
    RULE("mcp_config.json", TREAT_SETTINGS),
    RULE("*mcp_settings.json", TREAT_SETTINGS),
    RULE(".claude.json", TREAT_SETTINGS),
    RULE("claude_desktop_config.json", TREAT_SETTINGS),
    RULE("settings.json", TREAT_SETTINGS, ".claude"),
    RULE("settings.json", TREAT_SETTINGS, ".gemini"),
    RULE("config.toml", TREAT_SETTINGS, ".codex"),
    RULE(".aider.conf.yml", TREAT_SETTINGS),
    RULE("settings.local.*", TREAT_SETTINGS),
    RULE("config.local.*", TREAT_SETTINGS),
    RULE("*.local.toml", TREAT_SETTINGS),
    RULE("*.local.json", TREAT_SETTINGS),
    RULE("*.local.yml", TREAT_SETTINGS),
    RULE("*.local.yaml", TREAT_SETTINGS),
    RULE("appsettings.*.json", TREAT_SETTINGS),
    RULE("launchsettings.json", TREAT_SETTINGS),
    RULE("application-local.*", TREAT_SETTINGS),
    RULE("application-secret*", TREAT_SETTINGS),
    RULE("local_settings.py", TREAT_SETTINGS),
    RULE("wp-config.php", TREAT_SETTINGS),
    RULE("database.yml", TREAT_SETTINGS),
    RULE("*compose.override.yml", TREAT_SETTINGS),
    RULE("*compose.override.yaml", TREAT_SETTINGS),
    RULE("activate", TREAT_ANY_SETTINGS, "/bin"),
    RULE("activate.*sh", TREAT_ANY_SETTINGS, "/bin"),
    RULE("postactivate", TREAT_ANY_SETTINGS, "/bin"),

    RULE("*truststore.*", TREAT_KEY_NAME),
    RULE("debug.keystore", TREAT_NONE),
    RULE("*.p12", TREAT_WHOLE),
    RULE("*.pfx", TREAT_WHOLE),
    RULE("*.jks", TREAT_WHOLE),
    RULE("*.keystore", TREAT_WHOLE),
    RULE("*.kdbx", TREAT_WHOLE),
    RULE(".pgpass", TREAT_WHOLE),
    RULE(".htpasswd", TREAT_WHOLE),
    RULE(".vault-token", TREAT_WHOLE),
    RULE(".vault*pass", TREAT_WHOLE),

    RULE("*.pem", TREAT_KEY_RING),
    RULE("*.key", TREAT_KEY_RING),
    RULE("*.crt", TREAT_KEY_RING),
    RULE("*.ovpn", TREAT_KEY_RING),
    RULE("*.asc", TREAT_KEY_NAME),
    RULE("*.der", TREAT_KEY_NAME),
    RULE("*.p8", TREAT_KEY_NAME),
    RULE("*.ppk", TREAT_KEY_NAME),
    RULE("id_*", TREAT_KEY_NAME),
    RULE("*_rsa", TREAT_KEY_NAME),
    RULE("*_ed25519", TREAT_KEY_NAME),
    RULE("*key", TREAT_KEY_NAME),
};

/* Tables in /etc that programs read at every start, and that have no place for a secret. */
static const char public_tables[] =
    "/ld.so.cache/ld.so.conf/localtime/nsswitch.conf/openssl.cnf/services/protocols/"
    "mime.types/locale.alias/locale.gen/os-release/gai.conf/login.defs/magic/passwd/group/";

/* Folders that a package manager fills. */
static const char package_folders[] = "/node_modules/site-packages/dist-packages/bower_components/";
static const char *const package_stores[] = { "/pkg/mod", "/registry/src", "/vendor/bundle", "/nix/store",
                                              "/gnu/store" };
static const char library_folders[] = "/lib/lib32/lib64/libexec/share/include/src/test/tests/testdata/doc/man/";

static const struct rule samples[] = { RULE(".example"), RULE(".sample"), RULE(".template"), RULE(".dist"),
                                       RULE(".tpl"),     RULE(".schema"), RULE(".defaults") };
static const struct rule programs[] = { RULE(".js"), RULE(".mjs"), RULE(".cjs"), RULE(".ts"), RULE(".map"),
                                        RULE(".py"), RULE(".pyc"), RULE(".go"),  RULE(".rs"), RULE(".md") };
static const struct rule backups[] = { RULE("~"),     RULE(".bak"),    RULE(".backup"), RULE(".old"), RULE(".orig"),
                                       RULE(".save"), RULE(".copy"),   RULE(".tmp"),    RULE("#"),    RULE("_bak"),
                                       RULE("-bak"),  RULE("_backup"), RULE("-backup"), RULE("_old"), RULE("-old") };

static bool is_listed(struct slice name, const char *list)
{
    for (const char *at = list + 1; (at = memmem(at, strlen(at), name.start, slice_size(name))); at++)
        if (at[-1] == '/' && at[slice_size(name)] == '/')
            return true;
    return false;
}

/* Some filesystems ignore case, and there a guest chooses the spelling. */
static bool has_ending(struct slice name, const char *wanted)
{
    return slice_size(name) >= strlen(wanted) && strncasecmp(name.end - strlen(wanted), wanted, strlen(wanted)) == 0;
}

static unsigned enter_folder(unsigned kind, const char *path, struct slice name)
{
    for (size_t index = 0; index < ARRAY_SIZE(package_stores); index++)
        if (slice_ends_with((struct slice){ path, name.end }, package_stores[index]))
            return 0;
    if ((kind & FOLDER_GIT) && slice_ends_with((struct slice){ path, name.start }, "/modules/"))
        return kind;
    if (is_listed(name, package_folders) ||
        ((kind & FOLDER_GIT) && !(kind & FOLDER_GIT_LOGS) && is_listed(name, "/objects/refs/")))
        return 0;
    if (slice_is_word(name, ".git"))
        return kind | FOLDER_GIT;
    if (kind & FOLDER_GIT)
        return kind | (slice_is_word(name, "logs") ? FOLDER_GIT_LOGS : 0);
    if (kind & (FOLDER_USERS | FOLDER_ETC))
        return kind;
    /* An environment or a version may have any name. */
    if (slice_ends_with((struct slice){ path, name.start }, "/envs/"))
        return kind;
    if (slice_is_word(name, "etc") || slice_is_word(name, "conf"))
        return (kind & ~(unsigned)FOLDER_LIBRARY) | FOLDER_ETC;
    return kind | (is_listed(name, library_folders) ? FOLDER_LIBRARY : 0);
}

unsigned folder_kind_of(const struct policy_mount *mount, const char *folder)
{
    bool is_users = mount->origin != POLICY_ORIGIN_SYSTEM && mount->origin != POLICY_ORIGIN_TOOLCHAIN;
    unsigned kind = mount->masks_secrets ? FOLDER_SCREENED : 0;
    const char *inside = path_text_beneath(folder, mount->host_path);

    if (kind && is_users)
        kind |= FOLDER_USERS | (mount->origin == POLICY_ORIGIN_GIT_DIRECTORY ? FOLDER_GIT : 0);
    /* What lies above a tree says nothing of it, but for the system's, whose whole path does. */
    const char *at = folder + strlen(folder);
    if (mount->origin == POLICY_ORIGIN_SYSTEM)
        at = folder;
    else if (!is_users || strcmp(path_text_last_name(mount->host_path), ".git") == 0)
        at = inside ? folder + (path_text_last_name(mount->host_path) - mount->host_path) : path_text_last_name(folder);
    else if (inside)
        at = inside;
    while (kind && *(at += *at == '/')) {
        struct slice name = { at, strchrnul(at, '/') };
        kind = enter_folder(kind, folder, name);
        at = name.end;
    }
    return kind;
}

static bool matches(const struct rule *rule, struct slice name)
{
    const char *pattern = rule->pattern, *last = pattern + rule->length - 1;

    if ((*pattern != '*' && *pattern != *name.start) || (*last != '*' && *last != name.end[-1]) ||
        slice_size(name) + 2 < rule->length)
        return false;
    if (*pattern == '*' && *last == '*')
        return memmem(name.start, slice_size(name), pattern + 1, rule->length - 2) != NULL;
    const char *star = strchr(pattern, '*');
    if (!star)
        return slice_is_word(name, pattern);
    return slice_size(name) + 1 >= rule->length && memcmp(name.start, pattern, (size_t)(star - pattern)) == 0 &&
           slice_ends_with(name, star + 1);
}

static bool applies(const struct rule *rule, const char *folder, struct slice name)
{
    return matches(rule, name) && (!rule->folder || has_ending(slice_of(folder, strlen(folder)), rule->folder));
}

static const struct rule *find_variable_rule(const char *folder, struct slice name)
{
    for (const struct rule *rule = variable_files; rule < variable_files + ARRAY_SIZE(variable_files); rule++)
        if (applies(rule, folder, name))
            return rule;
    return NULL;
}

#define RULE_WORDS ((ARRAY_SIZE(rules) + 63) / 64)

/* Every listed file is tried against the rules. A bit for each says which a name's first and last byte leave. */
static struct {
    bool is_made;
    uint64_t by_first[UINT8_MAX + 1][RULE_WORDS], by_last[UINT8_MAX + 1][RULE_WORDS];
} rule_index;

static void index_rules(void)
{
    for (size_t number = 0; number < ARRAY_SIZE(rules); number++) {
        const struct rule *rule = &rules[number];
        uint64_t bit = UINT64_C(1) << number % 64;

        rule_index.by_first[(uint8_t)rule->pattern[0]][number / 64] |= bit;
        rule_index.by_last[(uint8_t)rule->pattern[rule->length - 1]][number / 64] |= bit;
    }
    rule_index.is_made = true;
}

static const struct rule *find_rule(const char *folder, struct slice name)
{
    if (!rule_index.is_made)
        index_rules();
    for (size_t word = 0; word < RULE_WORDS; word++) {
        uint64_t left = (rule_index.by_first[(uint8_t)*name.start][word] | rule_index.by_first['*'][word]) &
                        (rule_index.by_last[(uint8_t)name.end[-1]][word] | rule_index.by_last['*'][word]);
        for (; left; left &= left - 1) {
            const struct rule *rule = &rules[word * 64 + (size_t)__builtin_ctzll(left)];
            if (applies(rule, folder, name))
                return rule;
        }
    }
    return NULL;
}

/* The length of the one of `endings` with which the name ends, or 0. */
static size_t find_ending(struct slice name, const struct rule *endings, size_t count)
{
    for (const struct rule *ending = endings; ending < endings + count; ending++)
        if (slice_size(name) > ending->length && name.end[-1] == ending->pattern[ending->length - 1] &&
            slice_ends_with(name, ending->pattern))
            return ending->length;
    return 0;
}

static enum treatment treat_by_name(unsigned kind, const char *folder, struct slice name)
{
    const struct rule *rule = *name.start == '.' ? find_variable_rule(folder, name) : NULL;
    bool is_dot_env = rule != NULL;

    if (!rule && !(kind & FOLDER_LIBRARY))
        rule = find_rule(folder, name);
    if (!rule || (rule->treatment >= TREAT_ENV && find_ending(name, samples, ARRAY_SIZE(samples))) ||
        (rule->treatment == TREAT_ENV && find_ending(name, programs, ARRAY_SIZE(programs))))
        return TREAT_NONE;
    /* A toolchain needs its variables, as in go.env. */
    return rule->treatment == TREAT_ENV && !is_dot_env && !(kind & FOLDER_USERS) ? TREAT_SETTINGS : rule->treatment;
}

/* Drops what a file manager puts before a copy's extension: " (1)", " copy 2", " - copy". */
static struct slice without_copy_mark(char *name, size_t length)
{
    if (!memchr(name, ' ', length) && !memchr(name, '(', length))
        return slice_of(name, length);
    char *end = name + length, *mark = name + (skip_until(name, end, " (") - name);
    const char *after = mark;

    for (const char *last = NULL; after != last;) {
        last = after = skip_among(after, end, " -" DIGITS);
        if (slice_starts_with((struct slice){ after, end }, "copy"))
            after += strlen("copy");
        else if (after < end && *after == '(')
            after = MIN(skip_until(after, end, ")") + 1, end);
    }
    if (mark == name || (after < end && *after != '.'))
        return slice_of(name, length);
    memmove(mark, after, (size_t)(end - after));
    return (struct slice){ name, mark + (end - after) };
}

/* Drops what editors and people put round a backup's name: "#name#", "name.bak~", and if asked, "name.2024-01-31". */
static struct slice without_backup_marks(struct slice name, bool drops_numbers)
{
    name.start += slice_size(name) > 1 && *name.start == '#';
    for (size_t size = 1; size; name.end -= size) {
        size = find_ending(name, backups, ARRAY_SIZE(backups));
        if (!size)
            size = drops_numbers && slice_size(name) > 1 && is_among(name.end[-1], DIGITS ".-_");
    }
    return name;
}

enum treatment treatment_of(unsigned folder_kind, const char *folder, const char *name)
{
    char lower[NAME_MAX];
    size_t length = 0;

    if (!(folder_kind & FOLDER_SCREENED) || !*name || ((folder_kind & FOLDER_LIBRARY) && *name != '.'))
        return TREAT_NONE;
    for (; length < sizeof(lower) && name[length]; length++)
        lower[length] = (char)(name[length] >= 'A' && name[length] <= 'Z' ? name[length] - 'A' + 'a' : name[length]);
    struct slice stem = without_backup_marks(without_copy_mark(lower, length), false);

    if ((folder_kind & FOLDER_GIT_LOGS) || ((folder_kind & FOLDER_GIT) && slice_is_word(stem, "fetch_head")))
        return TREAT_LOG;
    if ((folder_kind & FOLDER_GIT) && (slice_is_word(stem, "config") || slice_starts_with(stem, "config.")))
        return TREAT_SETTINGS;
    if ((folder_kind & FOLDER_GIT) && slice_find(stem, "credentials"))
        return TREAT_ANY_SETTINGS;
    enum treatment treatment = treat_by_name(folder_kind, folder, stem);
    if (treatment == TREAT_NONE && isdigit((uint8_t)stem.end[-1]))
        treatment = treat_by_name(folder_kind, folder, without_backup_marks(stem, true));
    if (treatment == TREAT_NONE && (folder_kind & FOLDER_ETC) && !is_listed(stem, public_tables))
        return TREAT_ANY_SETTINGS;
    return treatment;
}

enum secret_syntax treatment_syntax(enum treatment treatment)
{
    static const enum secret_syntax syntaxes[] = {
        [TREAT_ENV] = SYNTAX_ENV,           [TREAT_SECRETS] = SYNTAX_SECRETS,
        [TREAT_SETTINGS] = SYNTAX_SETTINGS, [TREAT_ANY_SETTINGS] = SYNTAX_SETTINGS,
        [TREAT_LOG] = SYNTAX_LOG,
    };

    return syntaxes[treatment];
}
