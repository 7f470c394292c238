#include "launcher/control/protocol.h"

#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

#define MOST_SECONDS 4e9
#define ALL_STREAMS 7

const char *const control_scopes[] = {
    [SIGNAL_SCOPE_PROCESS] = "process", [SIGNAL_SCOPE_GROUP] = "group",     [SIGNAL_SCOPE_SESSION] = "session",
    [SIGNAL_SCOPE_SANDBOX] = "sandbox", [SIGNAL_SCOPE_COMMAND] = "command", NULL,
};

static const char *const builtin_names[BUILTIN_COUNT] = { [BUILTIN_PACK] = "pack", [BUILTIN_UNPACK] = "unpack" };

/* Appends to `list`, and gives it back; or drops it and gives NULL. */
static json_t *append(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

/* Any bytes, whole: a string if they are UTF-8, or else an array of numbers. NULL gives null. */
json_t *control_text(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();

    if (value)
        return value;
    for (value = json_array(); *text; text++)
        value = append(value, json_integer((uint8_t)*text));
    return value;
}

/* For mem_free(). NULL if it is neither, or holds a NUL. */
char *control_read_text(const json_t *value)
{
    AUTO_BUFFER struct buffer text = { .failed = json_array_size(value) == 0 };

    if (json_is_string(value))
        return mem_strdup(json_string_value(value));
    for (size_t index = 0; index < json_array_size(value); index++) {
        json_int_t byte = json_integer_value(json_array_get(value, index));

        buffer_append_char(&text, (char)byte);
        text.failed |= byte < 1 || byte > UINT8_MAX;
    }
    return buffer_take(&text);
}

bool control_read_seconds(double seconds, uint64_t *nanoseconds)
{
    bool is_sound = seconds >= 0 && seconds <= MOST_SECONDS;

    *nanoseconds = is_sound ? (uint64_t)(seconds * NS_PER_SECOND + 0.5) : 0;
    return is_sound;
}

static json_t *texts_to_json(const char *const *texts)
{
    json_t *list = json_array();

    for (; texts && *texts; texts++)
        list = append(list, control_text(*texts));
    return list;
}

static json_t *identity_to_json(const struct policy_identity *identity)
{
    json_t *groups = json_array();

    for (size_t index = 0; index < identity->group_count; index++)
        groups = append(groups, json_integer(identity->groups[index]));
    return json_pack("{sI sI so si sI sI sI sI sb}", "uid", (json_int_t)identity->uid, "gid", (json_int_t)identity->gid,
                     "groups", groups, "umask", (int)identity->umask, "bounding", (json_int_t)identity->capabilities,
                     "permitted", ~(json_int_t)identity->withheld_capabilities, "inheritable",
                     (json_int_t)identity->inheritable_capabilities, "ambient",
                     (json_int_t)identity->ambient_capabilities, "no_new_privileges", identity->no_new_privileges);
}

static const char *const conflict_names[] = { [ON_CONFLICT_HOST] = "host", "held", "markers" };

json_t *spawn_to_json(const struct spawn *spawn)
{
    const struct command *command = &spawn->command;

    return json_pack("{so so so si so so sf sb sb sb ss* so* ss*}", "arguments", texts_to_json(command->arguments),
                     "environment", texts_to_json(command->environment), "directory", control_text(command->directory),
                     "terminal", (int)command->terminal_mask, "user", control_text(spawn->user), "identity",
                     command->has_identity ? identity_to_json(&command->identity) : json_null(), "timeout_seconds",
                     (double)spawn->timeout_ns / NS_PER_SECOND, "main", spawn->is_main, "detach", spawn->is_detached,
                     "orphans", spawn->takes_orphans, "builtin", builtin_names[command->builtin], "label",
                     spawn->label ? texts_to_json(spawn->label) : NULL, "on_conflict",
                     conflict_names[spawn->on_conflict]);
}

static bool is_given(const json_t *value)
{
    return value && !json_is_null(value);
}

static bool read_texts(struct strings *texts, const json_t *list)
{
    for (size_t index = 0; index < json_array_size(list); index++)
        strings_adopt(texts, control_read_text(json_array_get(list, index)));
    return !texts->failed && (!is_given(list) || json_is_array(list));
}

static bool read_text(struct spawn *spawn, const json_t *value, const char **text)
{
    if (!is_given(value))
        return true;
    strings_adopt(&spawn->texts, control_read_text(value));
    *text = spawn->texts.failed ? NULL : spawn->texts.items[spawn->texts.count - 1];
    return *text;
}

static bool read_id(const json_t *value, uint32_t *id)
{
    *id = (uint32_t)json_integer_value(value);
    return json_is_integer(value) && *id == json_integer_value(value) && *id != UINT32_MAX;
}

static bool read_identity(struct policy_identity *identity, json_t *given)
{
    json_int_t sets[4];
    json_t *uid, *gid, *groups;
    int mask, no_new_privileges;

    if (json_unpack(given, "{so so so si sI sI sI sI sb !}", "uid", &uid, "gid", &gid, "groups", &groups, "umask",
                    &mask, "bounding", &sets[0], "permitted", &sets[1], "inheritable", &sets[2], "ambient", &sets[3],
                    "no_new_privileges", &no_new_privileges) < 0 ||
        json_array_size(groups) > NGROUPS_MAX)
        return false;
    *identity = (struct policy_identity){
        .group_count = json_array_size(groups),
        .groups = mem_alloc_array(json_array_size(groups) + 1, sizeof(*identity->groups)),
        .umask = (uint32_t)mask,
        .capabilities = (uint64_t)sets[0],
        .withheld_capabilities = ~(uint64_t)sets[1],
        .inheritable_capabilities = (uint64_t)sets[2],
        .ambient_capabilities = (uint64_t)sets[3],
        .no_new_privileges = no_new_privileges,
    };

    bool is_sound = identity->groups && read_id(uid, &identity->uid) && read_id(gid, &identity->gid);
    for (size_t index = 0; is_sound && index < identity->group_count; index++)
        is_sound = read_id(json_array_get(groups, index), &identity->groups[index]);
    return is_sound;
}

static bool are_variables(const struct strings *list)
{
    for (size_t index = 0; index < list->count; index++)
        if (!strchr(list->items[index], '='))
            return false;
    return true;
}

int spawn_from_json(struct spawn *spawn, json_t *params, struct error *error)
{
    struct command *command = &spawn->command;
    json_t *arguments, *environment = NULL, *directory = NULL, *user = NULL, *identity = NULL, *label = NULL;
    int terminal = 0, is_main = false, is_detached = false, takes_orphans = false;
    const char *builtin = NULL, *on_conflict = NULL;
    double timeout = 0;
    json_error_t fault;

    *spawn = (struct spawn){ .command.directory = "" };
    if (json_unpack_ex(params, &fault, JSON_STRICT, "{so s?o s?o s?i s?o s?o s?F s?b s?b s?b s?s s?o s?s}", "arguments",
                       &arguments, "environment", &environment, "directory", &directory, "terminal", &terminal, "user",
                       &user, "identity", &identity, "timeout_seconds", &timeout, "main", &is_main, "detach",
                       &is_detached, "orphans", &takes_orphans, "builtin", &builtin, "label", &label, "on_conflict",
                       &on_conflict) < 0)
        return error_set(error, "%s", fault.text);
    spawn->on_conflict =
        on_conflict ? ON_CONFLICT_HOST + choice_index("host|held|markers", on_conflict) : ON_CONFLICT_STOP;
    if ((on_conflict && !spawn->on_conflict) || !read_texts(&spawn->label_words, label))
        return error_set(error, "`label` is a list of texts, and `on_conflict` is host, held or markers");
    spawn->label = strings_list(&spawn->label_words);
    if (!read_texts(&spawn->arguments, arguments) || spawn->arguments.count == 0)
        return error_set(error, "`arguments` is a list of one or more texts");
    if (!read_texts(&spawn->environment, environment) || !are_variables(&spawn->environment))
        return error_set(error, "`environment` is a list of NAME=VALUE");
    if (!read_text(spawn, directory, &command->directory) || !read_text(spawn, user, &spawn->user))
        return error_set(error, "`directory` and `user` are texts");
    if (terminal < 0 || terminal > ALL_STREAMS || !control_read_seconds(timeout, &spawn->timeout_ns))
        return error_set(error, "`terminal` or `timeout_seconds` is out of range");
    for (int kind = BUILTIN_NONE + 1; builtin && kind < BUILTIN_COUNT; kind++)
        if (strcmp(builtin, builtin_names[kind]) == 0)
            command->builtin = kind;
    if (builtin && (!command->builtin || spawn->arguments.count != 2 || is_main))
        return error_set(error, "`builtin` is pack or unpack, and takes a source and a target");
    command->has_identity = is_given(identity);
    if (command->has_identity && !read_identity(&command->identity, identity))
        return error_set(error, "`identity` lacks a member, or has a bad one");
    command->arguments = strings_list(&spawn->arguments);
    command->environment = strings_list(&spawn->environment);
    command->terminal_mask = (uint32_t)terminal;
    spawn->is_main = is_main;
    spawn->is_detached = is_detached;
    spawn->takes_orphans = takes_orphans;
    return 0;
}

void spawn_free(struct spawn *spawn)
{
    strings_free(&spawn->arguments);
    strings_free(&spawn->environment);
    strings_free(&spawn->label_words);
    strings_free(&spawn->texts);
    mem_free(spawn->command.identity.groups);
}
