/* Setters for --cap-add, --cap-drop and --security-opt. */
#include <string.h>

#include "base/memory.h"
#include "policy/capability.h"
#include "settings/setters.h"
#include "support/spelling.h"

int add_capability(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    uint64_t *set = field_of(settings, flag);

    if (strcasecmp(value, "ALL") == 0) {
        *set |= CAPABILITIES_ALL;
        return 0;
    }

    struct spelling spelling = { .word = strncasecmp(value, "CAP_", 4) == 0 ? value + 4 : value };
    for (int capability = 0; capability < CAPABILITY_COUNT; capability++) {
        const char *known = capability_name(capability) + 4;

        if (strcasecmp(spelling.word, known) == 0) {
            *set |= UINT64_C(1) << capability;
            return 0;
        }
        spelling_consider(&spelling, known);
    }
    if (spelling.best)
        return error_set(error, "no such capability; did you mean %s?", spelling.best);
    return error_set(error, "no such capability; write one from capabilities(7), such as CHOWN, or ALL");
}

const char *seccomp_profile_of(const char *security_option)
{
    const char *rest = after_prefix(security_option, "seccomp");

    return rest && (*rest == '=' || *rest == ':') ? rest + 1 : NULL;
}

int add_security_option(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    size_t length = strcspn(value, "=:");
    const char *argument = value[length] ? value + length + 1 : NULL;
    const char *profile = seccomp_profile_of(value);
    char path[PATH_MAX];

    if (after_prefix(value, "no-new-privileges") == value + length &&
        (!argument || strcmp(argument, "true") == 0 || strcmp(argument, "false") == 0)) {
        settings->policy.identity.no_new_privileges = !argument || strcmp(argument, "true") == 0;
        return 0;
    }
    if (after_prefix(value, "outer-layers") == value + length && argument && strcmp(argument, "none") == 0) {
        settings->policy.may_lack_layers = true;
        return 0;
    }
    if (!profile)
        return error_set(error, "the options are no-new-privileges, seccomp=FILE and outer-layers=none");
    mem_free(TAKE(settings->seccomp_profile));
    if (strcmp(profile, "unconfined") == 0)
        return 0;
    return settings_host_path(settings, profile, path, error) < 0 ? -1
                                                                  : store_text(&settings->seccomp_profile, path, error);
}
