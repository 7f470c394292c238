/* Setters for the options whose value is one word, amount or path. */
#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "settings/setters.h"
#include "state/state.h"
#include "support/units.h"

#define LONGEST_HOSTNAME 64
#define LEAST_MEMORY MIB
#define LEAST_MILLICPUS 10
#define MOST_TASKS (4 * MIB)

int store_text(char **field, const char *text, struct error *error)
{
    mem_free(*field);
    *field = mem_strdup(text);
    return *field ? 0 : error_set(error, "out of memory");
}

/* The index of `value` among the flag's choices, or -1 with `error` filled in. */
static int read_choice(const struct flag *flag, const char *value, struct error *error)
{
    int index = choice_index(flag->value_name, value);

    return index < 0 ? error_set(error, "write one of %s", flag->value_name) : index;
}

int set_switch(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    *(bool *)field_of(settings, flag) = strcmp(value, "true") == 0;
    return 0;
}

int set_inverse_switch(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    *(bool *)field_of(settings, flag) = strcmp(value, "true") != 0;
    return 0;
}

int set_host_path(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    char path[PATH_MAX];

    if (settings_host_path(settings, value, path, error) < 0)
        return -1;
    return store_text(field_of(settings, flag), path, error);
}

int set_size(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    return parse_size(value, field_of(settings, flag), error);
}

int set_memory(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    uint64_t *bytes = &settings->policy.limits.memory_bytes;

    if (parse_size(value, bytes, error) < 0)
        return -1;
    return *bytes && *bytes < LEAST_MEMORY ? error_set(error, "the least is 1m; a number with no unit is bytes") : 0;
}

int set_duration(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    return parse_duration(value, field_of(settings, flag), error);
}

int set_workspace_mode(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    int index = read_choice(flag, value, error);

    settings->workspace_mode = WORKSPACE_HOLD + MAX(index, 0);
    return MIN(index, 0);
}

int set_on_conflict(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    int index = read_choice(flag, value, error);

    settings->on_conflict = index < 0 ? ON_CONFLICT_STOP : ON_CONFLICT_HOST + index;
    return MIN(index, 0);
}

int set_name(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    return state_check_name(value, error) < 0 ? -1 : store_text(&settings->name, value, error);
}

int set_directory(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    return *value ? store_text(&settings->directory, value, error) : error_set(error, "the path is empty");
}

int set_user(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    const char *colon = strchr(value, ':');

    if (!*value || colon == value || (colon && (!colon[1] || strchr(colon + 1, ':'))))
        return error_set(error, "write UID, UID:GID, or their names");
    return store_text(&settings->user, value, error);
}

int set_hostname(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    size_t length = 0;

    while (isalnum((unsigned char)value[length]) || (value[length] && strchr("-._", value[length])))
        length++;
    if (!length || value[length] || length > LONGEST_HOSTNAME)
        return error_set(error, "a host name has 1 to %d letters, digits, '-', '_' and '.'", LONGEST_HOSTNAME);
    return store_text(&settings->policy.identity.hostname, value, error);
}

int set_platform(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    settings->policy.platform = strcmp(value, "ptrace") == 0 ? POLICY_PLATFORM_PTRACE : POLICY_PLATFORM_NOTIFY;
    return read_choice(flag, value, error) < 0 ? -1 : 0;
}

int set_on_finding(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    settings->policy.testbed.kills_on_finding = strcmp(value, "kill") == 0;
    return read_choice(flag, value, error) < 0 ? -1 : 0;
}

int set_cpus(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    uint64_t *millicpus = &settings->policy.limits.millicpus;

    if (parse_thousandths(value, millicpus, error) < 0)
        return -1;
    return *millicpus && *millicpus < LEAST_MILLICPUS ? error_set(error, "the least is 0.01") : 0;
}

int set_task_limit(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    bool is_unlimited = strcmp(value, "-1") == 0;

    return parse_count(is_unlimited ? "0" : value, MOST_TASKS, &settings->policy.limits.tasks, error);
}

static int parse_ulimit_value(const char *text, uint64_t *value, struct error *error)
{
    *value = UINT64_MAX;
    if (strcmp(text, "-1") == 0 || strcmp(text, "unlimited") == 0 || parse_size(text, value, error) == 0)
        return 0;
    return error_set(error, "a limit is a number, or unlimited");
}

int add_ulimit(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    /* In the order of their numbers. */
    static const char names[] = "cpu|fsize|data|stack|core|rss|nproc|nofile|memlock|as|locks|sigpending|msgqueue|nice|"
                                "rtprio|rttime";
    int resource = choice_index(names, strsep(&value, "="));
    const char *soft = strsep(&value, ":");
    struct policy_ulimit limit = { .is_set = true };

    if (resource < 0 || !soft)
        return error_set(error, "write NAME=SOFT[:HARD], with a name such as nofile, nproc, fsize, cpu, stack or core");
    if (parse_ulimit_value(soft, &limit.soft, error) < 0 || parse_ulimit_value(value ?: soft, &limit.hard, error) < 0)
        return -1;
    if (limit.soft > limit.hard)
        return error_set(error, "the soft limit is above the hard one");
    settings->policy.limits.ulimits[resource] = limit;
    return 0;
}

int set_net(struct settings *settings, const struct flag *flag, char *value, struct error *error)
{
    const char *complaint = flag->read_net(&settings->policy.net, value);

    return complaint ? error_set(error, "%s", complaint) : 0;
}
